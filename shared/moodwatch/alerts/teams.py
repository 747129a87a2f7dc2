"""Care teams and the hours in which they can be paged."""

import re
from collections.abc import Collection, Iterator
from datetime import time, timedelta
from itertools import count
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import Field

from moodwatch.errors import MoodwatchError
from moodwatch.events import Name, StrictModel, ZoneName
from moodwatch.times import local_date, local_time_us

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY_RANGE = rf"(?:{'|'.join(_DAYS)})(?:-(?:{'|'.join(_DAYS)}))?"
_CLOCK = r"([01]?\d|2[0-3]):([0-5]\d)"
_HOURS = re.compile(rf"({_DAY_RANGE}(?:, ?{_DAY_RANGE})*) {_CLOCK}-{_CLOCK}")


class Hours(StrictModel):
    """A shift that does not end after it starts runs into the next day."""

    weekdays: Annotated[tuple[Annotated[int, Field(ge=0, le=6)], ...], Field(min_length=1)]
    start: time
    end: time

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _HOURS.fullmatch(" ".join(text.lower().split()))):
            raise MoodwatchError("working hours must look like 'mon-fri 08:00-17:00', or be 'always'")
        weekdays: set[int] = set()
        for span in match[1].replace(" ", "").split(","):
            first, last = _DAYS.index(span[:3]), _DAYS.index(span[-3:])
            weekdays.update((first + ahead) % 7 for ahead in range((last - first) % 7 + 1))
        start, end = (time(int(match[group]), int(match[group + 1])) for group in (2, 4))
        return cls(weekdays=tuple(sorted(weekdays)), start=start, end=end)

    def __str__(self) -> str:
        return f"{','.join(_DAYS[day] for day in self.weekdays)} {self.start:%H:%M}-{self.end:%H:%M}"

    def shifts_us(self, from_us: int, zone: ZoneInfo) -> Iterator[tuple[int, int]]:
        """What is left of the working time after `from_us`, without end."""
        for day in (local_date(from_us, zone) + timedelta(days=ahead) for ahead in count(-1)):
            end_us = local_time_us(day + timedelta(days=self.end <= self.start), zone, self.end)
            if day.weekday() in self.weekdays and end_us > from_us:
                yield max(from_us, local_time_us(day, zone, self.start)), end_us


class Team(StrictModel):
    name: Name
    members: tuple[Name, ...] = ()  # in the order in which they are paged
    timezone: ZoneName = "UTC"
    hours: Hours | None = None  # None is always
    escalate_after_min: Annotated[int, Field(ge=1, le=7 * 24 * 60)] = 60

    def without(self, names: Collection[str]) -> Self:
        return self.model_copy(update={"members": tuple(one for one in self.members if one not in names)})

    def after_working_us(self, from_us: int, span_us: int = 0) -> int:
        """The first working moment by which the team has worked `span_us` since `from_us`."""
        if self.hours is None:
            return from_us + span_us
        shifts_us = self.hours.shifts_us(from_us, ZoneInfo(self.timezone))
        while True:
            start_us, end_us = next(shifts_us)
            if start_us + span_us < end_us:
                return start_us + span_us
            span_us -= end_us - start_us
