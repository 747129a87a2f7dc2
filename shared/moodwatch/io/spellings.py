"""The ways people and spreadsheets spell a number, a date or a time, and a local clock's time in UTC."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from moodwatch.arrays import Bools, Int64s
from moodwatch.times import DAY_US, HOUR_US, MINUTE_US, SECOND_US, to_us

NO_TIME_US = np.iinfo(np.int64).min  # numpy's NaT, as an integer

# One zone for all rows, or each zone with the rows that are in it.
Zones = ZoneInfo | Mapping[ZoneInfo, Bools]
MISSING = ("", "-", "?", "na", "n/a", "#n/a", "nan", "nat", "null")

# Splits a time into parts that repeat from row to row. It runs in Arrow, so it keeps to RE2's syntax.
TIME_PARTS = (
    r"(?is)^(?P<day>.*?)"
    r"(?:(?:T|,?\s+(?:at\s+)?)"
    r"(?P<clock>\d{1,2}(?:[:.]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?(?:\s*[ap]\.?m\.?)?|\s*[ap]\.?m\.?))"
    r"\s*(?P<offset>Z|UTC|GMT|(?:UTC|GMT)?[+-]\d{1,2}(?::?\d\d)?)?)?$"
)


def wall_to_utc_us(wall_us: Int64s, zones: Zones, *, in_order: bool = False) -> Int64s:
    """The moments at which clocks showed `wall_us`. NO_TIME_US passes through.

    A time that the clocks showed twice is the later moment, so that nothing counts as known too early. With
    `in_order`, the rows are a log: it is the earlier moment until the log steps back. A time that the
    clocks skipped is read on a clock that was not yet put forward.
    """
    if not isinstance(zones, ZoneInfo):
        utc_us = wall_us.copy()
        for zone, rows in zones.items():
            utc_us[rows] = wall_to_utc_us(wall_us[rows], zone, in_order=in_order)
        return utc_us

    one, other = (_localize(wall_us, zones, summer) for summer in (True, False))
    earlier_us, utc_us = np.minimum(one, other), np.maximum(one, other)
    if in_order and len(twice := np.flatnonzero(earlier_us != utc_us)):
        for night in np.split(twice, np.flatnonzero(np.abs(np.diff(wall_us[twice])) > DAY_US) + 1):
            stepped_back = np.logical_or.accumulate(np.diff(wall_us[night], prepend=wall_us[night[0]]) < 0)
            utc_us[night[~stepped_back]] = earlier_us[night[~stepped_back]]
    skipped = (utc_us == NO_TIME_US) & (wall_us != NO_TIME_US)
    utc_us[skipped] = _localize(wall_us[skipped] - DAY_US, zones, summer=False) + DAY_US
    return utc_us


def _localize(wall_us: Int64s, zone: ZoneInfo, summer: bool) -> Int64s:
    wall = pd.DatetimeIndex(wall_us.view("datetime64[us]"))
    local = wall.tz_localize(zone, ambiguous=np.full(len(wall), summer), nonexistent="NaT")
    return local.tz_convert(None).to_numpy("datetime64[us]").view(np.int64)


class Habits(NamedTuple):
    """Conventions that differ by country, as RE2 patterns: which cells depend on one, and which show one."""

    needed_by: str
    signs: dict[str, str]


DECIMAL_MARKS = Habits(
    needed_by=r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$",
    signs={
        mark: rf"^[+-]?(?:[\d{other} ]*[{mark}](?:\d\d?|\d{{4,}})|(?:0?|\d{{4,}})[{mark}]\d{{3}})$"
        for mark, other in (".,", ",.")
    },
)
_PAST_12 = r"(?:1[3-9]|2\d|3[01])"
_UP_TO_12 = r"(?:0?[1-9]|1[0-2])"
DATE_ORDERS = Habits(
    needed_by=r"^(?:[A-Za-z.,]+ )?\d{1,2}[-/.] ?\d",
    signs={
        order: rf"^(?:[A-Za-z.,]+ )?{first}[-/.] ?{second}[-/.] ?\d+\.?(?:$|[T, ]+(?:at )?\d)"
        for order, first, second in (("day", _PAST_12, _UP_TO_12), ("month", _UP_TO_12, _PAST_12))
    },
)

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?", re.IGNORECASE)
_GROUPED_NUMBER = re.compile(r"([+-]?[1-9]\d{0,2}([., '\u2019])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|(?<!-)\d\d)\.?")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_DATE_FORMATS = (
    "%Y %m %d",
    *(f"{start} {year}" for year in ("%Y", "%y") for start in ("%d %b", "%d %B", "%b %d", "%B %d")),
    "%Y %b %d",
)
_CLOCK = re.compile(r"(\d+)(?:[:.](\d\d))?(?:[:.](\d\d)(?:[.,](\d+))?)?\s*([ap])?[.m]*")
_OFFSET = re.compile(r"([+-])(\d{1,2}?):?(\d\d)?$")


def parse_number(cell: str, decimal_mark: str | None) -> float:
    """`decimal_mark` matters only for a cell such as 1,234."""
    cell = cell.replace("\u2212", "-")
    if re.match(DECIMAL_MARKS.needed_by, cell):
        if decimal_mark is None:
            raise ValueError("is ambiguous: the mark may group thousands or start decimals; remove grouping")
        if decimal_mark not in cell:
            return float(cell[:-4] + cell[-3:])
    if _PLAIN_NUMBER.fullmatch(cell):
        return float(cell.replace(",", "."))
    if grouped := _GROUPED_NUMBER.fullmatch(cell):
        return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    raise ValueError("is not a number")


def parse_day_us(day: str, order: str | None) -> int:
    """The date's midnight, as if in UTC. `order` says which comes first in a date such as 01/02/2024."""
    day = _WEEKDAY.sub("", day.lower())
    formats = _DATE_FORMATS
    if parts := _YEAR_LAST.fullmatch(day):
        first, mark, second, year = parts.groups()
        if order is None and mark != "." and int(first) != int(second) and max(int(first), int(second)) <= 12:
            raise ValueError("is ambiguous: the day or the month may come first; write dates as YYYY-MM-DD")
        start = "%m %d" if order == "month" else "%d %m"
        formats = (f"{start} {'%Y' if len(year) == 4 else '%y'}",)
    day = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", day)
    words = " ".join(
        re.findall(r"[a-z]+|\d+|[^-/.,\s]", re.sub(r"(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b", "", day))
    )
    for date_format in formats:
        with suppress(ValueError):
            return to_us(datetime.strptime(words, date_format).replace(tzinfo=UTC))
    if order and any(re.match(sign, day) for shown, sign in DATE_ORDERS.signs.items() if shown != order):
        raise ValueError(f"does not put the {order} first as other rows do; write dates as YYYY-MM-DD")
    raise ValueError("is not a date or time such as 2024-01-31 14:30")


def parse_clock_us(clock: str) -> int:
    """The time since midnight of a `clock` part of TIME_PARTS; 24:00 is the day's end."""
    parts = _CLOCK.fullmatch(clock.lower())
    if parts is None:
        return 0
    hour, minute, second = (int(part or 0) for part in parts.groups()[:3])
    if parts[5] and hour <= 12:
        hour = hour % 12 + 12 * (parts[5] == "p")
    fraction_us = int((parts[4] or "").ljust(6, "0")[:6])
    clock_us = hour * HOUR_US + minute * MINUTE_US + second * SECOND_US + fraction_us
    if minute > 59 or second > 59 or clock_us > 24 * HOUR_US or (parts[5] == "a" and hour > 12):
        raise ValueError("has no such time of day")
    return clock_us


def parse_offset_us(offset: str) -> int:
    """How far an `offset` part of TIME_PARTS is ahead of UTC."""
    parts = _OFFSET.search(offset)
    if parts is None:
        return 0
    hours, minutes = int(parts[2]), int(parts[3] or 0)
    if hours > 14 or minutes > 59:
        raise ValueError("has no such offset from UTC")
    return (hours * HOUR_US + minutes * MINUTE_US) * (-1 if parts[1] == "-" else 1)
