"""The Parquet file in which a study keeps one patient's cleaned epochs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from moodwatch.arrays import Bools, Int64s
from moodwatch.epochs import COLUMN, FEATURES, Epochs
from moodwatch.errors import InputError
from moodwatch.io.headers import match_columns
from moodwatch.io.roster import Roster
from moodwatch.io.spellings import NO_TIME_US, wall_to_utc_us
from moodwatch.io.study_tables import merge_repeats, zones_by_row
from moodwatch.io.tables import NamedFrame, TableSource, read_table
from moodwatch.times import EPOCH_US, MAX_TIME_US

UTC_TIME = pa.timestamp("us", tz="UTC")
_TIMES = ("start", "known_at")
# Wide enough for any body, but not for the 0 or -999 that some programs write for a missing value.
_RANGES = {
    "worn": (0, 1),
    "still": (0, 1),
    "heart_rate_bpm": (10, 300),
    "temperature_c": (-50, 100),
    "eda_tonic_us": (-100, 1000),
    "eda_phasic_us": (-100, 1000),
}
_ANY_AMOUNT = (0, 1e9)


def write_epochs_file(file: Path | BinaryIO, versions: Epochs, known_at_us: Int64s) -> None:
    """`versions` are in order of start and then of `known_at_us`, and there is at least one."""
    # A fast clock can bring versions before their epoch has ended, and only the last of those is ever used.
    start_us = versions.start_us
    kept = np.append((start_us[1:] != start_us[:-1]) | (known_at_us[1:] > start_us[1:] + EPOCH_US), True)
    times = {"start": pa.array(start_us, UTC_TIME), "known_at": pa.array(known_at_us, UTC_TIME)}
    pq.write_table(pa.table(times | {name: versions[name] for name in FEATURES}).filter(kept), file)


def check_epochs_file(path: TableSource) -> list[str]:
    """Check the columns from the file's footer alone, and give a notice for each that is ignored."""
    with _opened(path) as file:
        return _fields(path, file.schema_arrow)[1]


def split_epochs(source: NamedFrame, roster: Roster, notices: list[str]) -> dict[str, NamedFrame]:
    """Each patient's rows of one frame, with only the columns that an epochs file has."""
    frame = source.columns
    names, ignored = match_columns(
        source, dict(enumerate(map(str, frame.columns))), ["patient_id", *_TIMES, *FEATURES]
    )
    notices += ignored
    frame = pd.DataFrame({name: frame.iloc[:, position] for position, name in names.items()})
    frame.attrs = {}  # Parquet would have to hold them
    spelled = [name for name in _TIMES if name in frame and frame[name].dtype.kind != "M"]
    table = read_table(NamedFrame(source.name, frame), ["patient_id"], spelled)
    roster.admit_rows(table)
    owners = table.cells["patient_id"].reindex(frame.index)
    if owners.isna().any():
        raise InputError(source, f"row {owners.isna().argmax()}: patient_id is missing")
    for name in spelled:
        times_us = table.times_us(name, zones_by_row(*owners.factorize(), roster.zones()))
        frame[name] = pd.to_datetime(times_us.view("datetime64[us]"), utc=True)
    features = frame.drop(columns="patient_id")
    return {str(name): NamedFrame(source.name, rows) for name, rows in features.groupby(owners)}


def read_epochs(path: TableSource, zone: ZoneInfo) -> tuple[Epochs, Int64s]:
    """The rows in order of start and then of `known_at_us`, and when each was known."""
    with _opened(path) as file:
        fields, _ = _fields(path, file.schema_arrow)
        table = file.read([field.name for field in fields.values()], use_threads=False)
        columns = {name: table[field.name] for name, field in fields.items()}
        times_us = {name: _utc_us(columns.pop(name), zone) for name in _TIMES if name in columns}
        features = {
            name: column.cast(pa.float32(), safe=False).to_numpy() for name, column in columns.items()
        }

    row_numbers = np.arange(1, len(table) + 1) if isinstance(path, Path) else path.frame.index.to_numpy()

    def refuse(bad: Bools, cause: str) -> None:
        if bad.any():
            raise InputError(path, f"row {row_numbers[bad.argmax()]}: {cause}")

    start_us = times_us["start"]
    refuse(start_us == NO_TIME_US, "start is missing")
    refuse((start_us < 0) | (start_us >= MAX_TIME_US), "start is out of range (the years 1970 to 2199)")
    refuse(start_us % EPOCH_US != 0, "start is not on the five-minute UTC grid")
    known_at_us = np.maximum(times_us.get("known_at", start_us), start_us + EPOCH_US)
    refuse(known_at_us > MAX_TIME_US, "known_at is out of range (the years 1970 to 2199)")
    for name, values in features.items():
        low, high = _RANGES.get(name, _ANY_AMOUNT)
        refuse((values < low) | (values > high), f"{name} is out of range ({low:g} to {high:g})")

    rows = {"start": start_us, "known_at": known_at_us, **features}
    rows = merge_repeats(path, rows, _TIMES, row_numbers)
    epochs = Epochs.masked(rows["start"])
    for name in features:
        epochs.values[:, COLUMN[name]] = rows[name]
    unstated = np.flatnonzero(np.isnan(epochs["worn"]))
    epochs["worn"][unstated[~np.isnan(epochs.values[unstated]).all(axis=1)]] = 1
    return epochs, rows["known_at"]


@contextmanager
def _opened(path: TableSource) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path if isinstance(path, Path) else _as_parquet(path)) as file:
            yield file
    except (OSError, pa.ArrowException) as error:
        raise InputError(path, f"cannot be read as Parquet: {str(error).splitlines()[0]}") from None


def _as_parquet(source: NamedFrame) -> pa.BufferReader:
    return pa.BufferReader(source.frame.to_parquet(index=False, compression=None))


def _fields(path: TableSource, schema: pa.Schema) -> tuple[dict[str, pa.Field], list[str]]:
    # pandas stores an unnamed index as a column of its own.
    labels = {position: name for position, name in enumerate(schema.names) if not name.startswith("__index")}
    names, notices = match_columns(path, labels, [*_TIMES, *FEATURES])
    fields = {name: schema.field(position) for position, name in names.items()}
    if "start" not in fields:
        raise InputError(path, "has no column named start")
    for name, field in list(fields.items()):
        if pa.types.is_null(field.type) and name != "start":
            del fields[name]
        elif name in _TIMES and not pa.types.is_timestamp(field.type):
            raise InputError(path, f"column {name} holds {field.type}, not timestamps")
    return fields, notices


def _utc_us(column: pa.ChunkedArray, zone: ZoneInfo) -> Int64s:
    time_us: Int64s = column.to_numpy().astype("datetime64[us]").view(np.int64)
    return time_us if column.type.tz else wall_to_utc_us(time_us, zone)
