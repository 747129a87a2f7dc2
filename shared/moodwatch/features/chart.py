"""A patient's history, and their records and time zones as they stood at a moment that only moves forward."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import islice
from operator import attrgetter, itemgetter
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import Field

from moodwatch.arrays import Float64s, Int64s
from moodwatch.epochs import Epochs
from moodwatch.events import (
    Assessment,
    DailySummary,
    Enrollment,
    Episode,
    Known,
    MoodState,
    Note,
    Profile,
    Record,
    SelfReport,
    ZoneChange,
    usable_from_us,
)
from moodwatch.features.baseline import BASELINE_DAYS
from moodwatch.features.episodes import EpisodeLog, EpisodeSpans
from moodwatch.features.measures import SELF_REPORT_MEASURES, SUMMARY_MEASURES
from moodwatch.times import (
    DAY_US,
    HOUR_US,
    MAX_TIME_US,
    SECOND_US,
    fixed_zone,
    from_us,
    local_date,
    local_time_us,
    to_us,
    zone_with_offset,
)

_UTC = ZoneInfo("UTC")
_FURTHEST_BEHIND_UTC_US = 13 * HOUR_US
WEEK_DAYS = 7
PRODROME_DAYS = 7  # the run-up to an episode is no more usual than the episode

RecordT = TypeVar("RecordT", bound=Record)
DatedT = TypeVar("DatedT", Note, Assessment)
_DAY = timedelta(days=1)
_NOTHING = np.full(len(SUMMARY_MEASURES + SELF_REPORT_MEASURES), np.nan)
_KEY = attrgetter("key")


@dataclass(frozen=True)
class History:
    """Records and epoch versions may come in any order, and an epoch may have several versions."""

    patient_id: str
    records: Sequence[Known[Record]]
    epochs: Epochs
    epochs_known_at_us: Int64s


class _ProfileAbroad(Profile):
    """Its `timezone` is only a label, since not every offset has an IANA name."""

    utc_offset_s: int = Field(exclude=True)

    @property
    def zone(self) -> ZoneInfo:
        return fixed_zone(self.utc_offset_s)


class ZoneLog:
    """An offset holds from its own time, and a new home from when its profile became known.

    Nothing is worked out until a day is asked for, so entries may come in any number and order.
    """

    def __init__(self) -> None:
        self._homes: list[tuple[int, ZoneInfo]] = []
        self._offsets_s: dict[int, int] = {}  # by the time from which each holds
        self._changes_us = [0]  # every time at which the zone may change, in order
        self._days: dict[date, ZoneInfo] = {}

    def enter_home(self, time_us: int, home: ZoneInfo) -> None:
        """Homes come in order. The first also holds for the past, unless it is corrected as it comes."""
        if len(self._homes) == 1 and time_us - self._homes[0][0] < SECOND_US:
            self._homes.clear()
        if self._homes and self._homes[-1][1] == home:
            return
        if self._homes:
            insort(self._changes_us, time_us)
        self._homes.append((time_us, home))
        self._days.clear()

    def enter_offset(self, change: ZoneChange) -> None:
        if (since_us := to_us(change.time)) not in self._offsets_s:
            insort(self._changes_us, since_us)
        self._offsets_s[since_us] = change.utc_offset_s
        self._days.clear()

    def localized(self, profile: Profile) -> Profile:
        """The latest profile, in the zone where the patient is now."""
        since_us = self._changes_us[-1]
        if (zone := self._zone_from(since_us)) == profile.zone:
            return profile
        abroad: dict[str, Any] = {"timezone": zone.key, "utc_offset_s": self._offsets_s[since_us]}
        return _ProfileAbroad.model_construct(**vars(profile) | abroad)

    def zone_on(self, day: date) -> ZoneInfo:
        """The last zone that the patient reached before `day` was over there."""
        if day not in self._days:
            self._days[day] = self._zone_before(day + timedelta(days=1))
        return self._days[day]

    def _zone_before(self, day: date) -> ZoneInfo:
        latest_midnight_us = local_time_us(day, _UTC) + _FURTHEST_BEHIND_UTC_US
        for index in reversed(range(bisect_left(self._changes_us, latest_midnight_us))):
            since_us = self._changes_us[index]
            if since_us < local_time_us(day, zone := self._zone_from(since_us)):
                return zone
        return self._home_at(0)

    def _zone_from(self, since_us: int) -> ZoneInfo:
        home, offset_s = self._home_at(since_us), self._offsets_s.get(since_us)
        return home if offset_s is None else zone_with_offset(offset_s, from_us(since_us), home)

    def _home_at(self, time_us: int) -> ZoneInfo:
        if not self._homes:
            return _UTC
        return self._homes[bisect_right(self._homes, time_us, lo=1, key=itemgetter(0)) - 1][1]


class Chart:
    """Entering a record never goes over the earlier ones, so a long history costs in proportion."""

    def __init__(self, patient_id: str, records: Iterable[Known[Record]]) -> None:
        timed = ((usable_from_us(known), known.known_at_us, known.event) for known in records)
        # The sort is stable, so of versions that were known at once the last given stands.
        self._waiting = sorted(timed, key=itemgetter(0, 1))[::-1]
        self._latest: defaultdict[type, dict[object, Any]] = defaultdict(dict)
        self._dated: defaultdict[type, list[Any]] = defaultdict(list)
        self._episodes = EpisodeLog()
        self._zones = ZoneLog()
        self._home_profile = Profile(patient_id=patient_id)
        self._profile: Profile | None = None
        # By UTC date, because a zone change that comes late can move a report to another local day.
        self._reports: defaultdict[date, dict[object, SelfReport]] = defaultdict(dict)
        self._rows: dict[date, Float64s] = {}

    def advance(self, time_us: int) -> None:
        while self._waiting and self._waiting[-1][0] <= time_us:
            usable_us, _, record = self._waiting.pop()
            self._enter(usable_us, record)

    def all_of(self, kind: type[RecordT]) -> list[RecordT]:
        """The latest version of each record of one kind."""
        return list(self._latest[kind].values())

    def oldest_first(self, kind: type[DatedT]) -> list[DatedT]:
        """`all_of` the notes or the assessments, in order of their own time."""
        return self._dated[kind].copy()

    def episode_spans(self, time_us: int) -> EpisodeSpans:
        """How long each episode that had begun by `time_us` lasts."""
        return self._episodes.spans(time_us)

    def episode_spans_in_hindsight(self) -> EpisodeSpans:
        """For labels, once every record is entered. An end in the far future is still only a stand-in."""
        return self._episodes.spans_in_hindsight()

    @property
    def profile(self) -> Profile:
        """In the zone where the patient is now. `all_of(Profile)` has their home zone."""
        self._profile = self._profile or self._zones.localized(self._home_profile)
        return self._profile

    @property
    def status(self) -> str:
        return next((enrollment.status for enrollment in self.all_of(Enrollment)), "active")

    @property
    def rated_state(self) -> MoodState | None:
        return self._episodes.rated_state

    def zone_on(self, day: date) -> ZoneInfo:
        """The zone in which the patient spent `day`, so that a move does not shift their past."""
        return self._zones.zone_on(day)

    def week_days(self, time_us: int) -> list[date]:
        today = local_date(time_us, self.profile.zone)
        return [today - timedelta(days=back) for back in reversed(range(WEEK_DAYS))]

    def baseline_days(self, time_us: int) -> list[date]:
        """The latest days before the week that lie outside known episodes, newest first."""
        return list(islice(self._well_days(time_us), BASELINE_DAYS))

    def measures_on(self, day: date) -> Float64s:
        """The day's `SUMMARY_MEASURES`, and then its `SELF_REPORT_MEASURES`."""
        if day not in self._rows:
            self._rows[day] = _measures(self._latest[DailySummary].get(day), self._reports_on(day))
        return self._rows[day]

    def recorded_days(self) -> set[date]:
        """The local days that have a summary or a self-report."""
        near_reports = {day for utc_day in self._reports for day in _around(utc_day)}
        return {summary.date for summary in self.all_of(DailySummary)}.union(
            filter(self._reports_on, near_reports)
        )

    def _well_days(self, time_us: int) -> Iterator[date]:
        zone, day = self.profile.zone, self.week_days(time_us)[0] - _DAY
        for start_us, end_us in self.episode_spans(time_us).stretches_us(PRODROME_DAYS * DAY_US)[::-1]:
            last_unwell = local_date(end_us, zone)
            while day > last_unwell:
                yield day
                day -= _DAY
            day = min(day, local_date(start_us, zone) - (PRODROME_DAYS + 1) * _DAY)
        while True:
            yield day
            day -= _DAY

    def _reports_on(self, day: date) -> list[SelfReport]:
        return [
            report
            for utc_day in _around(day)
            for report in self._reports.get(utc_day, {}).values()
            if report.time.astimezone(self.zone_on(utc_day)).date() == day
        ]

    def _enter(self, time_us: int, record: Record) -> None:
        latest = self._latest[type(record)]
        earlier = latest.get(record.key)
        if record.type == "enrollment" and earlier and earlier.time > record.time:
            return  # a status that comes late, or again, does not undo a later one
        latest[record.key] = record
        if record.type == "zone_change" or record.type == "profile":
            self._place(time_us, record)
        elif record.type == "self_report":
            self._reports[record.time.date()][record.key] = record
            for day in _around(record.time.date()):
                self._rows.pop(day, None)
        elif record.type == "daily_summary":
            self._rows.pop(record.date, None)
        elif record.type == "episode" or record.type == "assessment":
            self._revise_episodes(time_us, earlier, record)
        if record.type == "note" or record.type == "assessment":
            dated = self._dated[type(record)]
            index = bisect_left(dated, _KEY(record), key=_KEY)
            dated[index : index + bool(earlier)] = [record]

    def _place(self, time_us: int, record: Profile | ZoneChange) -> None:
        if record.type == "profile":
            self._home_profile = record
            self._zones.enter_home(time_us, record.zone)
        else:
            self._zones.enter_offset(record)
        self._profile = None
        self._rows.clear()

    def _revise_episodes(
        self, time_us: int, earlier: Episode | Assessment | None, record: Episode | Assessment
    ) -> None:
        if earlier:
            self._episodes.remove(earlier)
        if record.type == "episode" and record.withdrawn:
            del self._latest[Episode][record.key]
        else:
            self._episodes.add(record, time_us)


def latest_episodes(patient_id: str, records: Iterable[Known[Record]]) -> list[Episode]:
    """Each episode as it stands after all of the records."""
    chart = Chart(patient_id, (known for known in records if isinstance(known.event, Episode)))
    chart.advance(MAX_TIME_US)
    return chart.all_of(Episode)


def _around(day: date) -> tuple[date, date, date]:
    """A local date and the UTC date differ by a day at most."""
    return day - _DAY, day, day + _DAY


def _measures(summary: DailySummary | None, reports: list[SelfReport]) -> Float64s:
    if summary is None and not reports:
        return _NOTHING
    row = [measure.value_of(summary) if summary else None for measure in SUMMARY_MEASURES]
    row += [measure.value_of(reports) if reports else None for measure in SELF_REPORT_MEASURES]
    return np.array(row, dtype=np.float64)
