"""A patient's history, and their records and time zones as they stood at a moment that only moves forward."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from operator import attrgetter, itemgetter
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import Field

from moodwatch.arrays import Float64s, Int64s
from moodwatch.epochs import Epochs
from moodwatch.events import (
    Assessment,
    Enrollment,
    Episode,
    Known,
    MoodState,
    Note,
    Profile,
    Record,
    ZoneChange,
    usable_from_us,
)
from moodwatch.features.episodes import EpisodeLog, EpisodeSpans
from moodwatch.features.recorded_days import RecordedDays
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
MOST_WELL_DAYS, BASELINE_REACH_DAYS = 365, 1000

RecordT = TypeVar("RecordT", bound=Record)
DatedT = TypeVar("DatedT", Note, Assessment)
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
        self.recorded = RecordedDays(self.zone_on)

    def advance(self, time_us: int) -> date:
        """Returns the first day whose measures may have changed."""
        first_changed = date.max
        while self._waiting and self._waiting[-1][0] <= time_us:
            usable_us, _, record = self._waiting.pop()
            first_changed = min(first_changed, self._enter(usable_us, record))
        return first_changed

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

    def well_days(self, time_us: int) -> Int64s:
        """The ordinals of the days from which a baseline is made: before the week, and outside episodes."""
        zone, first_of_week = self.profile.zone, self.week_days(time_us)[0].toordinal()
        days = np.arange(first_of_week - BASELINE_REACH_DAYS, first_of_week)
        is_well = np.ones(len(days), bool)
        stretches_us = self.episode_spans(time_us).stretches_us(PRODROME_DAYS * DAY_US)
        is_in_reach = stretches_us[:, 1] > time_us - (BASELINE_REACH_DAYS + 2 * WEEK_DAYS) * DAY_US
        for stretch_us in stretches_us[is_in_reach].tolist():
            first, last = (local_date(min(own_us, time_us), zone).toordinal() for own_us in stretch_us)
            is_well &= (days < first - PRODROME_DAYS) | (days > last)
        return days[is_well][-MOST_WELL_DAYS:]

    def measures_on(self, day: date) -> Float64s:
        """The day's `RECORDED_MEASURES`."""
        return self.recorded.on(day).measures

    def _enter(self, time_us: int, record: Record) -> date:
        latest = self._latest[type(record)]
        earlier = latest.get(record.key)
        if record.type == "enrollment" and earlier and earlier.time > record.time:
            return date.max  # a status that comes late, or again, does not undo a later one
        latest[record.key] = record
        if record.type == "episode" or record.type == "assessment":
            self._revise_episodes(time_us, earlier, record)
        if record.type == "note" or record.type == "assessment":
            dated = self._dated[type(record)]
            index = bisect_left(dated, _KEY(record), key=_KEY)
            dated[index : index + bool(earlier)] = [record]
        if record.type == "zone_change" or record.type == "profile":
            return self._place(time_us, record)
        if record.type == "daily_summary" or record.type == "self_report" or record.type == "assessment":
            return self.recorded.enter(record, time_us)
        return date.max

    def _place(self, time_us: int, record: Profile | ZoneChange) -> date:
        self._profile = None
        if record.type == "zone_change":
            self._zones.enter_offset(record)
            return record.time.date() - timedelta(days=3)
        self._home_profile = record
        self._zones.enter_home(time_us, record.zone)
        return date.min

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
