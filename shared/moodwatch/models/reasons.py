"""What changed this week, in words that a clinician can check against the patient."""

from collections.abc import Iterable
from operator import attrgetter

import numpy as np
from more_itertools import map_reduce

from moodwatch.features import ADDED_MEASURES, MEASURE_COLUMN, MEASURES, Week, Wording, recent_shifts

MAX_REASONS = 4
_NOTABLE_SHIFT = 1.5
_NOTABLE_DAY_Z = 1.0

_ADDED = [measure.name for measure in ADDED_MEASURES]
# Of equal departures the first is told, so the measures that say the same thing stand together.
_BY_WORDING = map_reduce(MEASURES, attrgetter("wording"), attrgetter("name"))
_BUILT_IN = [
    name for wording, names in _BY_WORDING.items() for name in names if wording and name not in _ADDED
]


def explain(week: Week, among: Iterable[str] = _BUILT_IN) -> tuple[str, ...]:
    """The largest departures from the patient's baseline among the named measures, largest first.

    Measures that another package adds follow where there is room, so they never displace a reason.
    """
    shifts = np.nan_to_num(recent_shifts(week))

    def notable(names: Iterable[str]) -> list[int]:
        columns = [column for name in names if abs(shifts[column := MEASURE_COLUMN[name]]) >= _NOTABLE_SHIFT]
        return sorted(columns, key=lambda column: -abs(shifts[column]))

    reasons: dict[Wording, str] = {}
    for column in notable(among) + notable(_ADDED):
        measure, z = MEASURES[column], week.daily_z[:, column]
        unusual = z[z * np.sign(shifts[column]) >= _NOTABLE_DAY_Z]
        # Two devices may report the same thing, which is said once.
        if len(unusual) and measure.wording and measure.wording not in reasons:
            change = unusual.mean() * week.baseline.sd[column]
            change = np.expm1(change) if measure.logarithmic else change
            reasons[measure.wording] = measure.wording.tell(change, len(unusual), np.isfinite(z).sum())
    return tuple(reasons.values())[:MAX_REASONS]
