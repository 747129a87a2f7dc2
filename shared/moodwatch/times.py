"""Time as whole microseconds since 1970 in UTC, which compares exactly in numpy and in SQL."""

from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from moodwatch.errors import MoodwatchError
from moodwatch.steady_clock import CLOCK

SECOND_US = 1_000_000
MINUTE_US = 60 * SECOND_US
HOUR_US = 60 * MINUTE_US
DAY_US = 24 * HOUR_US
YEAR_DAYS = 365.25
EPOCH_S = 300
EPOCH_US = EPOCH_S * SECOND_US
EARLIEST_YEAR = 1900
LATEST_YEAR = 2200
MAX_TIME_US = 7_258_118_400 * SECOND_US  # the start of LATEST_YEAR

_ORIGIN = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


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


def in_words(span_us: int) -> str:
    """A length of time, to the nearest minute, hour or day."""
    if span_us < 2 * HOUR_US:
        return f"{round(span_us / MINUTE_US)} min"
    return f"{round(span_us / HOUR_US)} h" if span_us < 2 * DAY_US else f"{round(span_us / DAY_US):,} days"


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
    """A zone whose clocks are `offset_s` ahead of UTC at `moment`: `home` if it fits, or if none does."""
    offset = timedelta(seconds=offset_s)
    if moment.astimezone(home).utcoffset() == offset:
        return home
    return next((zone for zone in _all_zones() if moment.astimezone(zone).utcoffset() == offset), home)


@cache
def _all_zones() -> list[ZoneInfo]:
    # Fixed offsets first: they have no clock changes of their own.
    names = sorted(available_timezones(), key=lambda name: (not name.startswith("Etc/GMT"), name))
    return [ZoneInfo(name) for name in names]


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UnknownZoneError(f"{name!r} is not an IANA time zone such as 'Europe/Oslo'") from None
