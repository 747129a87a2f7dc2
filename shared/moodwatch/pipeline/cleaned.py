"""Writes a cleaned recording to its folder."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from moodwatch.drafts import written_whole
from moodwatch.features import daily_table
from moodwatch.io import Recording
from moodwatch.reports import Overview
from moodwatch.signals import SCHEMAS, TIME, clean_in_pieces, hrv_indices, to_epochs

HRV_FILE = "hrv.csv"
_UTC = ZoneInfo("UTC")


def write_cleaned(recording: Recording, folder: Path, zone: ZoneInfo = _UTC, *, hrv: bool = False) -> None:
    """Write the tables and overview.png. If the recording turns out to be damaged, nothing is written."""
    overview = Overview()
    with written_whole(folder) as draft:
        draft.mkdir()
        write_tables(clean_in_pieces(recording, overview.add), draft)
        overview.save(draft / "overview.png", folder.name)
        days = daily_table(to_epochs(_read_back(draft, "epochs")), zone)
        days.insert(1, "timezone", zone.key)
        _write_frame(days, draft / "days.csv")
        if hrv:
            _write_frame(hrv_indices(_read_back(draft, "beats")), draft / HRV_FILE)
        # One from an earlier run would no longer match the other tables.
        (folder / HRV_FILE).unlink(missing_ok=True)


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
