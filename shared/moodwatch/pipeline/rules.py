"""The order of the stages, and what they are told about the run that they are part of."""

from dataclasses import dataclass, field
from datetime import time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from moodwatch.events import Known, LimitChange, Topic
from moodwatch.times import DAY_US, local_date, local_time_us

# Only "live" can page. Only "replay" lets a model trained on simulated people score real ones.
Mode = Literal["live", "import", "replay"]
NOON = time(12)
TICK_S = 2.0  # how often a live runner looks for work that has fallen due
# The stages in their order, each by the name of the role that runs it and with the topics that it reads.
TOPICS_OF_ROLE: dict[str, tuple[Topic, ...]] = {
    "cleaner": ("sensors",),  # stores samples, and closes the epochs that are due
    "recorder": ("ema", "clinical"),  # stores every other input
    "scorer": ("clock",),  # scores the weeks that are due, once the two before it have come as far
    "alerter": ("scores",),  # turns scores into alerts
}


@dataclass(frozen=True)
class Schedule:
    local_time: time = NOON
    every_days: int = 1

    def first_from_us(self, time_us: int, zone: ZoneInfo) -> int:
        today = local_date(time_us, zone)
        times_us = (local_time_us(today + timedelta(days=ahead), zone, self.local_time) for ahead in (0, 1))
        return next(candidate_us for candidate_us in times_us if candidate_us >= time_us)

    def next_after_us(self, time_us: int, zone: ZoneInfo) -> int:
        return self.first_from_us(time_us + self.every_days * DAY_US - DAY_US // 2, zone)


@dataclass(frozen=True)
class Rules:
    mode: Mode
    schedule: Schedule = field(default_factory=Schedule)
    raw_retention_days: int = 7
    # Of a replay. Otherwise they are the store's records of the patient SYSTEM.
    site_limits: tuple[Known[LimitChange], ...] = ()
