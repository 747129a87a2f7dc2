"""What the readers of recordings hand over."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from moodwatch.errors import InputError
from moodwatch.recording import Signal
from moodwatch.times import DAY_US, HOUR_US, to_us

# No signal starts more than this long before one that was yielded ahead of it.
MAX_DISORDER_US = HOUR_US
EARLIEST_YEAR = 1990
_EARLIEST_US = to_us(datetime(EARLIEST_YEAR, 1, 1, tzinfo=UTC))


@dataclass(frozen=True)
class Recording:
    path: Path
    # Reads the samples afresh in pieces of bounded size, in order of time to within MAX_DISORDER_US.
    signals: Callable[[], Iterator[Signal]]
    # What the reader assumed or left out, for the user to see.
    notices: tuple[str, ...] = ()


def check_clock(path: Path, time_us: float) -> None:
    """Refuse a time that can only come from a clock that was never set, or from the wrong unit."""
    if not time_us >= _EARLIEST_US:
        raise InputError(path, f"is dated before {EARLIEST_YEAR}; the device's clock was wrong")
    if time_us > to_us(datetime.now(UTC)) + 366 * DAY_US:
        raise InputError(path, "is dated more than a year from now; the device's clock was wrong")


def read_as_utc(path: Path) -> str:
    return f"{path}: its times have no offset and were read as UTC; name their time zone if they are local"
