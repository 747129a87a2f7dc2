"""Cleans a recording into data frames, or into a folder of the same tables."""

from collections.abc import Iterable
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from moodwatch.features import daily_table
from moodwatch.files import written_whole
from moodwatch.io import Recording, read_recording
from moodwatch.signals import SCHEMAS, TIME, Cleaned, clean_in_pieces, hrv_indices
from moodwatch.times import zone_named

HRV_FILE = "hrv.csv"


def clean(recording: Recording | str | PathLike[str] | pd.DataFrame, timezone: str | None = None) -> Cleaned:
    """Clean one recording into the tables that `moodwatch clean` writes.

    Parameters
    ----------
    recording
        Its path, an actigraph's data frame of `timestamp` and `activity`, or what `read_recording` returns,
        whose `notices` say what the reader assumed.
    timezone
        The IANA zone of `days` and, given a path, of times without an offset. By default it is the zone
        that the recording was opened with, or else UTC.

    Returns
    -------
    Cleaned
        The data frames `epochs`, `days`, `heart_rate`, `beats` and `spans`, with the columns and units of
        docs/reference/cleaning.md. Times are in UTC, and NaN is masked.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> import pandas as pd
    >>> minutes = pd.date_range("2024-01-01", periods=1440, freq="min")
    >>> with TemporaryDirectory() as folder:
    ...     pd.DataFrame({"timestamp": minutes, "activity": 300}).to_csv(f"{folder}/watch.csv")
    ...     cleaned = clean(f"{folder}/watch.csv", "Europe/Oslo")
    >>> cleaned.days[["date", "timezone", "activity_mean"]]
             date     timezone  activity_mean
    0  2024-01-01  Europe/Oslo          300.0
    """
    if not isinstance(recording, Recording):
        recording = read_recording(recording, timezone)
    zone = zone_named(timezone or recording.timezone or "UTC")
    pieces = {name: [schema.empty_table()] for name, schema in SCHEMAS.items()}
    for name, piece in clean_in_pieces(recording):
        pieces[name].append(piece)
    tables = {name: pa.concat_tables(own).to_pandas(use_threads=False) for name, own in pieces.items()}
    return Cleaned(days=_days(tables["epochs"], zone.key), **tables)


def write_cleaned(recording: Recording, folder: Path, *, hrv: bool = False) -> None:
    """Write what `clean` gives, and overview.png, a piece at a time so that memory does not grow with it.

    If the recording turns out to be damaged, nothing is written.
    """
    from moodwatch.reports import Overview  # only the picture needs matplotlib

    overview = Overview()
    with written_whole(folder) as draft:
        draft.mkdir()
        write_tables(clean_in_pieces(recording, overview.add), draft)
        overview.save(draft / "overview.png", folder.name)
        _write_frame(_days(_read_back(draft, "epochs"), recording.timezone or "UTC"), draft / "days.csv")
        if hrv:
            _write_frame(hrv_indices(_read_back(draft, "beats")), draft / HRV_FILE)
        # One from an earlier run would no longer match the other tables.
        (folder / HRV_FILE).unlink(missing_ok=True)


def _days(epochs: pd.DataFrame, timezone: str) -> pd.DataFrame:
    days = daily_table(epochs, timezone)
    days.insert(1, "timezone", timezone)
    return days


def _read_back(folder: Path, name: str) -> pd.DataFrame:
    options = csv.ConvertOptions(column_types=SCHEMAS[name])
    table: pd.DataFrame = csv.read_csv(folder / f"{name}.csv", convert_options=options).to_pandas()
    return table


def write_tables(pieces: Iterable[tuple[str, pa.Table]], folder: Path) -> None:
    with ExitStack() as stack:
        files = {name: stack.enter_context((folder / f"{name}.csv").open("wb")) for name in SCHEMAS}
        for name, schema in SCHEMAS.items():
            _write_header(schema.names, files[name])
        for name, piece in pieces:
            _write_rows(piece, files[name])


def _write_frame(frame: pd.DataFrame, path: Path) -> None:
    with path.open("wb") as file:
        _write_header(frame.columns, file)
        _write_rows(pa.Table.from_pandas(frame, preserve_index=False), file)


def _write_header(names: Iterable[str], file: IO[bytes]) -> None:
    file.write(f"{','.join(names)}\n".encode())


def _write_rows(table: pa.Table, file: IO[bytes]) -> None:
    columns = [_iso_8601(column) if column.type == TIME else column for column in table.columns]
    options = csv.WriteOptions(include_header=False, quoting_style="none")
    csv.write_csv(pa.table(columns, table.column_names), file, options)


def _iso_8601(times: pa.ChunkedArray) -> pa.ChunkedArray:
    # Ten times as fast as strftime, which looks up the zone for every row.
    text = times.cast(pa.timestamp("us")).cast(pa.string())
    return pc.binary_join_element_wise(pc.binary_replace_slice(text, 10, 11, "T"), "Z", "")
