"""How far ahead a score looks. Labels, evaluation, the simulator's true risk and pages all mean this span."""

from moodwatch.times import DAY_US

HORIZON_DAYS = 7
HORIZON_US = HORIZON_DAYS * DAY_US
