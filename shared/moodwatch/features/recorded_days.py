"""A patient's summaries, self-reports and ratings as the measures of each local day."""

from collections import defaultdict
from collections.abc import Callable
from datetime import date, time, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.arrays import Float64s
from moodwatch.events import Assessment, DailySummary, SelfReport
from moodwatch.features.measures import RATING_MEASURES, SELF_REPORT_MEASURES, SUMMARY_MEASURES
from moodwatch.times import local_time_us

# A tracker that lies on a table or in a bag counts a few steps, and one on a wrist seldom counts fewer.
MIN_WORN_STEPS = 500
# A step count that came earlier in its own day is unfinished.
STEPS_ARE_WHOLE_AT = time(20)
_DAY = timedelta(days=1)
_MEASURES_OF_SOURCES = SUMMARY_MEASURES, SELF_REPORT_MEASURES, RATING_MEASURES


class RecordedDay(NamedTuple):
    measures: Float64s  # `RECORDED_MEASURES`
    arrived_us: list[int]  # when each of the three sources first had a record of the day, or 0 without one
    tracker: str | None


class _Entry(NamedTuple):
    record: Any
    first_us: int  # when its first version became usable
    latest_us: int


class RecordedDays:
    def __init__(self, zone_on: Callable[[date], ZoneInfo]) -> None:
        self._zone_on = zone_on
        self._summaries: dict[date, _Entry] = {}
        # By UTC date, because a zone change that comes late can move a record to another local day.
        self._timed: defaultdict[tuple[type, date], dict[object, _Entry]] = defaultdict(dict)
        self._trackers_with_pulse: set[str | None] = set()

    def enter(self, record: DailySummary | SelfReport | Assessment, usable_us: int) -> date:
        """Returns the first day whose measures may have changed."""
        if isinstance(record, DailySummary):
            entries: dict[Any, _Entry] = self._summaries
            first_day = record.date
            if record.resting_hr is not None and record.source not in self._trackers_with_pulse:
                self._trackers_with_pulse.add(record.source)
                first_day = date.min
        else:
            entries, first_day = self._timed[type(record), record.time.date()], record.time.date() - _DAY
        earlier = entries.get(record.key)
        entries[record.key] = _Entry(record, earlier.first_us if earlier else usable_us, usable_us)
        return first_day

    def days(self) -> set[date]:
        """The local days that have a record."""
        near = {(kind, day) for kind, utc_day in self._timed for day in _around(utc_day)}
        return {*self._summaries, *(day for kind, day in near if self._timed_on(kind, day))}

    def on(self, day: date) -> RecordedDay:
        summary = self._summaries.get(day)
        worn = self._as_worn(summary) if summary else None
        reports, ratings = self._timed_on(SelfReport, day), self._timed_on(Assessment, day)
        given = worn, [entry.record for entry in reports], [entry.record for entry in ratings]
        row = [
            measure.value_of(records) if records else None
            for measures, records in zip(_MEASURES_OF_SOURCES, given, strict=True)
            for measure in measures
        ]
        entries = [summary] if summary and worn else [], reports, ratings
        arrived_us = [min((entry.first_us for entry in own), default=0) for own in entries]
        return RecordedDay(np.array(row, np.float64), arrived_us, worn.source if worn else None)

    def _as_worn(self, entry: _Entry) -> DailySummary | None:
        """Without what the tracker cannot have measured. Trackers write 0 for that too."""
        summary: DailySummary = entry.record
        steps, sleep_hours = summary.steps, summary.sleep_hours
        has_walked = steps is not None and steps >= MIN_WORN_STEPS
        has_pulse = summary.resting_hr is not None
        # Vendors carry the resting heart rate over unworn days, so it counts only where there are no steps.
        if not (has_walked or sleep_hours or (has_pulse and steps is None)):
            return None
        if sleep_hours == 0 and not has_pulse and summary.source in self._trackers_with_pulse:
            sleep_hours = None  # worn by day alone
        whole_us = local_time_us(summary.date, self._zone_on(summary.date), STEPS_ARE_WHOLE_AT)
        if not has_walked or entry.latest_us < whole_us:
            steps = None
        if (steps, sleep_hours) == (summary.steps, summary.sleep_hours):
            return summary
        return summary.model_copy(update={"steps": steps, "sleep_hours": sleep_hours})

    def _timed_on(self, kind: type, day: date) -> list[_Entry]:
        return [
            entry
            for utc_day in _around(day)
            for entry in self._timed.get((kind, utc_day), {}).values()
            if entry.record.time.astimezone(self._zone_on(utc_day)).date() == day
        ]


def _around(day: date) -> tuple[date, date, date]:
    """A local date and the UTC date differ by a day at most."""
    return day - _DAY, day, day + _DAY
