"""A patient's records as they stood at one moment, which only moves forward."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta
from itertools import groupby
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.arrays import Float64s
from moodwatch.events import (
    SELF_REPORT_ITEMS,
    DailySummary,
    Enrollment,
    Episode,
    Known,
    Note,
    Profile,
    Record,
    SelfReport,
    ZoneChange,
)
from moodwatch.features.baseline import BASELINE_DAYS
from moodwatch.features.measures import SELF_REPORT_MEASURES, SUMMARY_MEASURES
from moodwatch.times import MAX_TIME_US, local_date, local_time_us, to_us, zone_with_offset

WEEK_DAYS = 7
PRODROME_DAYS = 7  # the run-up to an episode is no more usual than the episode

RecordT = TypeVar("RecordT", bound=Record)
_NOTHING = np.full(len(SUMMARY_MEASURES + SELF_REPORT_MEASURES), np.nan)


def usable_from_us(known: Known[Record]) -> int:
    """A record dated after its arrival, by a fast clock, waits for its own time."""
    if isinstance(known.event, SelfReport | Note | Enrollment | ZoneChange):
        return max(known.known_at_us, to_us(known.event.time))
    return known.known_at_us


class Chart:
    def __init__(self, patient_id: str, records: Iterable[Known[Record]]) -> None:
        self.profile = Profile(patient_id=patient_id)
        self._waiting = _in_order(records)[::-1]
        self._latest: defaultdict[type, dict[object, Any]] = defaultdict(dict)
        self._homes: list[tuple[int, ZoneInfo]] = []  # from profiles
        self._zones: list[tuple[int, ZoneInfo]] = []
        self._reports_by_day: defaultdict[date, dict[object, SelfReport]] = defaultdict(dict)
        self._rows: dict[date, Float64s] = {}

    def advance(self, time_us: int) -> None:
        while self._waiting and self._waiting[-1][0] <= time_us:
            self._enter(*self._waiting.pop())

    def all_of(self, kind: type[RecordT]) -> list[RecordT]:
        """The latest version of each record of one kind."""
        return list(self._latest[kind].values())

    @property
    def status(self) -> str:
        return next((enrollment.status for enrollment in self.all_of(Enrollment)), "active")

    def zone_on(self, day: date) -> ZoneInfo:
        """The zone in which the patient spent `day`, so that a move does not shift their past."""
        for since_us, zone in reversed(self._zones[1:]):
            if since_us < local_time_us(day + timedelta(days=1), zone):
                return zone
        return self._zones[0][1] if self._zones else self.profile.zone

    def week_days(self, time_us: int) -> list[date]:
        today = local_date(time_us, self.profile.zone)
        return [today - timedelta(days=back) for back in reversed(range(WEEK_DAYS))]

    def baseline_days(self, time_us: int) -> list[date]:
        """The latest days before the week that lie outside known episodes, newest first."""
        zone = self.profile.zone
        unwell = [
            (
                local_date(to_us(episode.start), zone) - timedelta(days=PRODROME_DAYS),
                local_date(to_us(episode.end), zone) if episode.end else date.max,
            )
            for episode in self.all_of(Episode)
        ]
        days: list[date] = []
        day = self.week_days(time_us)[0]
        while len(days) < BASELINE_DAYS:
            day -= timedelta(days=1)
            if covering := [first for first, last in unwell if first <= day <= last]:
                day = min(covering)
            else:
                days.append(day)
        return days

    def measures_on(self, day: date) -> Float64s:
        """The day's summary, then the mean of each self-report item."""
        summary, reports = self._latest[DailySummary].get(day), self._reports_by_day.get(day, {})
        if summary is None and not reports:
            return _NOTHING
        if day not in self._rows:
            row = [summary.sleep_hours, summary.steps, summary.resting_hr] if summary else [None] * 3
            for item in SELF_REPORT_ITEMS:
                ratings = sorted(r for report in reports.values() if (r := getattr(report, item)) is not None)
                row.append(sum(ratings) / len(ratings) if ratings else None)
            self._rows[day] = np.array(row, dtype=np.float64)
        return self._rows[day]

    def _enter(self, time_us: int, record: Record) -> None:
        if isinstance(record, Enrollment) and any(own.time > record.time for own in self.all_of(Enrollment)):
            return  # a status that comes late, or again, does not undo a later one
        self._latest[type(record)][record.key] = record
        if isinstance(record, Episode) and record.withdrawn:
            del self._latest[Episode][record.key]
        elif isinstance(record, SelfReport):
            self._file_report(record)
        elif isinstance(record, DailySummary):
            self._rows.pop(record.date, None)
        elif isinstance(record, Profile | ZoneChange):
            self._place(time_us, record)

    def _place(self, time_us: int, record: Profile | ZoneChange) -> None:
        if isinstance(record, Profile) and (not self._homes or self._homes[-1][1] != record.zone):
            self._homes.append((time_us, record.zone))
        homes = self._homes or [(0, ZoneInfo("UTC"))]
        zones = [(0, homes[0][1]), *homes[1:]]
        for change in self.all_of(ZoneChange):
            since_us = to_us(change.time)
            home = next((zone for moved_us, zone in reversed(homes) if moved_us <= since_us), homes[0][1])
            zones.append((since_us, zone_with_offset(change.utc_offset_s, change.time, home)))
        zones.sort(key=lambda pair: pair[0])
        zones = [next(same) for _, same in groupby(zones, key=lambda pair: pair[1])]
        profile = record if isinstance(record, Profile) else self.profile
        self.profile = profile.model_copy(update={"timezone": zones[-1][1].key})
        if zones != self._zones:
            self._zones = zones
            self._reports_by_day.clear()
            self._rows.clear()
            for report in self.all_of(SelfReport):
                self._file_report(report)

    def _file_report(self, report: SelfReport) -> None:
        day = report.time.astimezone(self.zone_on(report.time.date())).date()
        self._reports_by_day[day][report.key] = report
        self._rows.pop(day, None)


def latest_episodes(patient_id: str, records: Iterable[Known[Record]]) -> list[Episode]:
    """Each episode as it stands after all of the records."""
    chart = Chart(patient_id, (known for known in records if isinstance(known.event, Episode)))
    chart.advance(MAX_TIME_US)
    return chart.all_of(Episode)


def _in_order(records: Iterable[Known[Record]]) -> list[tuple[int, Record]]:
    timed = sorted(((usable_from_us(known), known.event) for known in records), key=lambda pair: pair[0])
    ordered = []
    for _, group in groupby(timed, key=lambda pair: pair[0]):
        tied = list(group)
        if len(tied) > 1:
            tied.sort(key=lambda pair: fullness(pair[1]))
        ordered += tied
    return ordered


def fullness(record: Record) -> tuple[int, str]:
    """Of two versions known at once the fuller wins, whichever arrived first."""
    content = record.model_dump_json(exclude_none=True)
    return len(content), content
