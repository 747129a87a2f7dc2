"""When data that comes late is reason enough for a fresh score."""

from collections.abc import Iterable
from datetime import timedelta
from functools import cached_property
from operator import attrgetter
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.arrays import Int64s
from moodwatch.events import Chunk, DailySummary, EpochBlock, Input, Known, Record, SelfReport
from moodwatch.features import WEEK_DAYS, History
from moodwatch.times import DAY_US, EPOCH_US, HOUR_US, MINUTE_US, ceil_to, local_time_us, to_us

_LATE_AFTER_US = 30 * MINUTE_US
# An upload is given time to finish and be cleaned, and brings one look rather than one for each chunk.
_SETTLE_US = 5 * MINUTE_US
_RECHECK_STEP_US = 15 * MINUTE_US
_MATERIAL_EPOCHS = 2 * HOUR_US // EPOCH_US
_MATERIAL_SELF_REPORTS = 2


def recheck_times_us(known: Known[Input]) -> set[int]:
    """When to look whether this event has changed a week that was scored without it."""
    event, delay_limit_us = known.event, known.known_at_us - _LATE_AFTER_US
    arrivals_us: Iterable[int] = ()
    if isinstance(event, EpochBlock):
        versions, known_at_us = event.unpack()
        arrivals_us = known_at_us[known_at_us - _LATE_AFTER_US > versions.start_us + HOUR_US].tolist()
    elif (
        isinstance(event, DailySummary)
        or (isinstance(event, Chunk) and event.start_us + HOUR_US < delay_limit_us)
        or (isinstance(event, SelfReport) and to_us(event.time) < delay_limit_us)
    ):
        arrivals_us = [known.known_at_us]
    return {ceil_to(arrival_us + _SETTLE_US, _RECHECK_STEP_US) for arrival_us in arrivals_us}


class Arrivals:
    """A history in order of arrival, so that each recheck looks only at what came since the last score."""

    def __init__(self, history: History) -> None:
        self._history = history

    def week_has_changed(self, scored_us: int, now_us: int, zone: ZoneInfo) -> bool:
        """Whether the score at `scored_us` lacked much that belongs to the current week and is known now."""

        def was_missed(time_us: int) -> bool:
            return now_us - WEEK_DAYS * DAY_US < time_us <= scored_us

        def since_score(known_at_us: Int64s) -> slice:
            return slice(*np.searchsorted(known_at_us, [scored_us, now_us], "right"))

        known_at_us, start_us = self._epochs
        arrived_us = np.unique(start_us[since_score(known_at_us)])
        if sum(map(was_missed, (arrived_us + EPOCH_US).tolist())) >= _MATERIAL_EPOCHS:
            return True

        known_at_us, records = self._records
        arrived = records[since_score(known_at_us)]
        reports_us = (to_us(record.time) for record in arrived if isinstance(record, SelfReport))
        days = (record.date for record in arrived if isinstance(record, DailySummary))
        return sum(map(was_missed, reports_us)) >= _MATERIAL_SELF_REPORTS or any(
            was_missed(local_time_us(day + timedelta(1), zone)) for day in days
        )

    @cached_property
    def _epochs(self) -> tuple[Int64s, Int64s]:
        """When each version became known, and its start."""
        order = np.argsort(self._history.epochs_known_at_us)
        return self._history.epochs_known_at_us[order], self._history.epochs.start_us[order]

    @cached_property
    def _records(self) -> tuple[Int64s, list[Record]]:
        """Each from when it was first known, since a record sent twice is no news."""
        first_us: dict[Record, int] = {}
        for known in sorted(self._history.records, key=attrgetter("known_at_us")):
            if isinstance(known.event, SelfReport | DailySummary):
                first_us.setdefault(known.event, known.known_at_us)
        return np.array(list(first_us.values()), np.int64), list(first_us)
