"""An actigraph's counts per minute: a CSV file with the columns `timestamp` and `activity`."""

from collections.abc import Iterator
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.errors import InputError
from moodwatch.io.headers import find_header
from moodwatch.io.source import Format, Recording, check_clock, read_as_utc
from moodwatch.io.spellings import NO_TIME_US
from moodwatch.io.tables import TableSource, read_table
from moodwatch.recording import Signal
from moodwatch.times import DAY_US, MINUTE_US, SECOND_US

MAX_FILE_BYTES = 2**27  # about seven years
_COLUMNS = ("timestamp", "activity")


def holds_counts(path: Path) -> bool:
    try:
        find_header(path, _COLUMNS)
    except InputError:
        return False
    return True


def read_actigraphy(source: TableSource, zone: ZoneInfo | None) -> Recording:
    path = Path(str(source))
    if isinstance(source, Path) and path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(path, f"is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    table = read_table(source, _COLUMNS)
    times_us = table.times_us("timestamp", zone or ZoneInfo("UTC"), in_order=True)
    counts = table.numbers("activity")
    timed = times_us != NO_TIME_US
    table.refuse(~timed & ~np.isnan(counts), "timestamp", "is missing")
    if np.isnan(counts).all():
        raise InputError(path, "holds no counts")
    order = np.argsort(times_us[timed], kind="stable")
    times_us, counts = times_us[timed][order], counts[timed][order].clip(-1, 1e30).astype(np.float32)
    check_clock(path, times_us[0])
    check_clock(path, times_us[-1])

    steps_us = np.diff(times_us)
    if steps_us.any() and abs((usual_us := np.median(steps_us[steps_us > 0])) - MINUTE_US) > 2 * SECOND_US:
        raise InputError(path, f"should have a row each minute, but has one each {usual_us / SECOND_US:g} s")
    # A drifting clock steps by 59 or 61 s, so each row goes to the nearest minute on the first row's beat.
    minutes = (times_us - times_us[0] + MINUTE_US // 2) // MINUTE_US
    times_us = times_us[0] + minutes * MINUTE_US
    cuts = np.flatnonzero((np.diff(minutes) != 1) | (np.diff(times_us // DAY_US) != 0)) + 1

    def signals() -> Iterator[Signal]:
        for first, values in zip([0, *cuts], np.split(counts, cuts), strict=True):
            yield Signal("counts", int(times_us[first]), 1 / 60, values)

    local = zone is None and table.local_rows["timestamp"].any()
    return Recording(path, signals, (read_as_utc(path),) if local else ())


ACTIGRAPHY = Format("an actigraphy .csv", "actigraph", (".csv",), read_actigraphy)
