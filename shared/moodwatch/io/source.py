"""What a file format declares, and what its reader hands over."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args
from zoneinfo import ZoneInfo

from moodwatch.errors import InputError
from moodwatch.recording import DeviceModel, Signal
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
    timezone: str | None = None  # that it was opened with, and so that of its days


@dataclass(frozen=True)
class Format:
    """A kind of recording.

    Parameters
    ----------
    description
        How messages name it, such as "an actigraphy .csv".
    device
        What recorded it: "e4", "embraceplus", "actigraph" or "other". The cleaner's thresholds follow this.
    suffixes
        The endings of its files, in lower case and with the dot.
    read
        Opens a path as a `Recording`, given the zone of times without an offset, or None if nobody named
        one. It raises `InputError` for what it cannot read.
    recognizes
        Tells its files from others with the same ending. By default, every one is its own.
    recognizes_folder
        Whether a folder is one such recording as a whole. By default, none is.

    Examples
    --------
    >>> counts = Format("a .cnt file", "actigraph", (".cnt",), lambda path, zone: Recording(path, list))
    >>> counts.owns(Path("night.CNT"))
    True
    """

    description: str
    device: DeviceModel
    suffixes: tuple[str, ...]
    read: Callable[[Path, ZoneInfo | None], Recording]
    recognizes: Callable[[Path], bool] = lambda _: True
    recognizes_folder: Callable[[Path], bool] = lambda _: False

    def __post_init__(self) -> None:
        if self.device not in get_args(DeviceModel):
            raise ValueError(f"device must be one of {', '.join(get_args(DeviceModel))}, not {self.device!r}")
        if not all(suffix.startswith(".") and suffix == suffix.lower() for suffix in self.suffixes):
            raise ValueError(f"suffixes must be like ('.csv',), not {self.suffixes!r}")

    def owns(self, path: Path) -> bool:
        if path.is_dir():
            return self.recognizes_folder(path)
        try:
            return path.suffix.lower() in self.suffixes and self.recognizes(path)
        except UnicodeDecodeError:
            return False


def check_clock(path: Path, time_us: float) -> None:
    """Refuse a time that can only come from a clock that was never set, or from the wrong unit."""
    if not time_us >= _EARLIEST_US:
        raise InputError(path, f"is dated before {EARLIEST_YEAR}; the device's clock was wrong")
    if time_us > to_us(datetime.now(UTC)) + 366 * DAY_US:
        raise InputError(path, "is dated more than a year from now; the device's clock was wrong")


def read_as_utc(path: Path) -> str:
    return f"{path}: its times have no offset and were read as UTC; name their time zone if they are local"
