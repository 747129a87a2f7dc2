"""The time zone in which a patient spent each day, from their profiles and their phone's offsets."""

from bisect import bisect_left, bisect_right, insort
from datetime import date, timedelta
from operator import itemgetter
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import Field

from moodwatch.events import Profile, ZoneChange
from moodwatch.times import HOUR_US, SECOND_US, fixed_zone, from_us, local_time_us, to_us, zone_with_offset

_UTC = ZoneInfo("UTC")
_FURTHEST_BEHIND_UTC_US = 13 * HOUR_US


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
