"""Time as whole microseconds since 1970 in UTC, and a clock that no step of the machine's disturbs."""

import struct
from collections import deque
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import cache
from io import BytesIO
from time import CLOCK_BOOTTIME, clock_gettime_ns, time_ns
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from moodwatch.errors import MoodwatchError

# A smaller step is followed. It can bring a score forward, or hold one up, by no more than its size.
LARGE_STEP_US = 15 * 60_000_000
_NOTICED_STEP_US = 60_000_000
SECOND_US = 1_000_000
MINUTE_US = 60 * SECOND_US
HOUR_US = 60 * MINUTE_US
DAY_US = 24 * HOUR_US
# How far ahead a score looks. Labels, evaluation, the simulator's true risk and pages all mean this span.
HORIZON_DAYS = 7
HORIZON_US = HORIZON_DAYS * DAY_US
YEAR_DAYS = 365.25
EPOCH_S = 300
EPOCH_US = EPOCH_S * SECOND_US
EARLIEST_YEAR = 1900
LATEST_YEAR = 2200
MAX_TIME_US = 7_258_118_400 * SECOND_US  # the start of LATEST_YEAR

_ORIGIN = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class ClockStep(NamedTuple):
    time_us: int  # on the steady clock
    size_us: int  # negative for a step back


class SteadyClock:
    """The machine's clock, until `steady` is called. From then on, time passes at the pace of its uptime."""

    def __init__(self) -> None:
        self.steps = deque[ClockStep](maxlen=16)  # for whoever reports them
        # When the machine started, by this clock and by its own.
        self._boot_us: int | None = None
        self._machines_boot_us = 0

    def now_us(self) -> int:
        machines_us = time_ns() // 1000
        if self._boot_us is None:
            return machines_us
        up_us = uptime_us()
        before_us, self._machines_boot_us = self._machines_boot_us, machines_us - up_us
        if abs(size_us := self._machines_boot_us - before_us) >= _NOTICED_STEP_US:
            self.steps.append(ClockStep(self._boot_us + up_us, size_us))
        if abs(self._machines_boot_us - self._boot_us) < LARGE_STEP_US:
            self._boot_us = self._machines_boot_us
            return machines_us
        return self._boot_us + up_us

    def step_us(self) -> int:
        """How far the machine's clock was ahead of this one at the last reading. Usually 0."""
        step_us = 0 if self._boot_us is None else self._machines_boot_us - self._boot_us
        return step_us if abs(step_us) >= LARGE_STEP_US else 0

    def steady(self, not_before_us: int = 0) -> None:
        """Starts from the machine's time, or from `not_before_us` if that is much later."""
        up_us = uptime_us()
        self._machines_boot_us = time_ns() // 1000 - up_us
        self._boot_us = max(self._machines_boot_us, not_before_us - up_us)

    def follow_machine(self) -> None:
        if self._boot_us is not None:
            self.steady()


def uptime_us() -> int:
    # Unlike `time.monotonic`, this runs on while the machine sleeps.
    return clock_gettime_ns(CLOCK_BOOTTIME) // 1000


CLOCK = SteadyClock()


class UnknownZoneError(MoodwatchError, ValueError):
    """Also a ValueError, so that it can be raised while an event is validated."""


def wall_clock_us() -> int:
    return CLOCK.now_us()


def to_us(moment: datetime) -> int:
    return (moment - _ORIGIN) // _MICROSECOND


def from_us(time_us: int) -> datetime:
    return _ORIGIN + timedelta(microseconds=int(time_us))


def utc_minute(time_us: int) -> str:
    return f"{from_us(time_us):%Y-%m-%d %H:%M} UTC"


def short_day(day: date) -> str:
    return f"{day.day} {day:%b}"


def day_in_words(day: date) -> str:
    return f"{short_day(day)} {day.year}"


def in_words(span_us: int) -> str:
    """A length of time, to the nearest minute, hour or day."""
    minutes, hours, days = (round(span_us / unit_us) for unit_us in (MINUTE_US, HOUR_US, DAY_US))
    return f"{minutes} min" if minutes < 120 else f"{hours} h" if hours < 48 else f"{days:,} days"


def floor_to(time_us: int, step_us: int) -> int:
    return time_us // step_us * step_us


def ceil_to(time_us: int, step_us: int) -> int:
    return -(-time_us // step_us) * step_us


def local_date(time_us: int, zone: ZoneInfo) -> date:
    return from_us(time_us).astimezone(zone).date()


def local_time_us(day: date, zone: ZoneInfo, wall_time: time = time.min) -> int:
    """When the clocks in `zone` show `wall_time` on `day`; by default, when that day begins."""
    return to_us(datetime.combine(day, wall_time, zone))


def zone_with_offset(offset_s: int, moment: datetime, home: ZoneInfo) -> ZoneInfo:
    """`home` if its clocks are `offset_s` ahead of UTC at `moment`, and else the `fixed_zone`."""
    fits = moment.astimezone(home).utcoffset() == timedelta(seconds=offset_s)
    return home if fits else fixed_zone(offset_s)


@cache
def fixed_zone(offset_s: int) -> ZoneInfo:
    """A zone whose clocks never change. An offset does not say which country's changes would apply."""
    hours, rest_s = divmod(offset_s, 3600)
    if not rest_s:
        return ZoneInfo(f"Etc/GMT{-hours:+}" if hours else "Etc/GMT")  # these names count westwards
    # IANA has such zones only for whole hours. This is a TZif file (RFC 8536) with one offset and no change.
    name = str(timezone(timedelta(seconds=offset_s)))
    abbreviation = name.encode() + b"\0"
    header = struct.pack(">4s16x6l", b"TZif", 0, 0, 0, 0, 1, len(abbreviation))
    return ZoneInfo.from_file(BytesIO(header + struct.pack(">l2x", offset_s) + abbreviation), name)


def zone_named(name: str | ZoneInfo) -> ZoneInfo:
    try:
        return ZoneInfo(str(name))  # a zone prints as its name, whichever library made it
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UnknownZoneError(f"{name!r} is not an IANA time zone such as 'Europe/Oslo'") from None
