"""A folder with a CSV file for each table."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv

from moodwatch.errors import InputError
from moodwatch.io.headers import HEAD_CHARACTERS, SEPARATORS, not_utf8, read_errors
from moodwatch.io.omop.cdm import Filter

_FILE_NAME = re.compile(r"(\w+)\.(csv|tsv)(\.gz)?")
_BLOCK_BYTES = 2**21  # also the longest row


class CsvSource:
    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(folder, "is not a folder of CSV files, or a postgresql:// URL")
        self._folder = folder
        self.tables: dict[str, Path] = {}
        for file in sorted(folder.iterdir()):
            if found := _FILE_NAME.fullmatch(file.name.lower()):
                if found[1] in self.tables:
                    raise InputError(folder, f"holds both {self.tables[found[1]].name} and {file.name}")
                self.tables[found[1]] = file

    def place(self, table: str) -> str:
        return str(self.tables.get(table, self._folder))

    def columns(self, table: str) -> list[str]:
        return self._header(table)[1]

    def blocks(
        self, table: str, columns: Sequence[str], only: Filter | None = None
    ) -> Iterator[pd.DataFrame]:
        separator, header = self._header(table)
        broken_rows: list[int] = []

        def refuse(row: arrow_csv.InvalidRow) -> str:
            if not row.text.strip():
                return "skip"
            broken_rows.append(row.number)
            return "error"

        # The vocabulary is handed out with tabs, and its quotes are part of the text.
        quote = False if separator == "\t" and table == "concept" else '"'
        options = (
            arrow_csv.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES, column_names=header),
            arrow_csv.ParseOptions(
                delimiter=separator, quote_char=quote, newlines_in_values=True, invalid_row_handler=refuse
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(columns, pa.string()), include_columns=columns
            ),
        )
        first_row = 1
        with (
            self._errors_named(table, broken_rows),
            arrow_csv.open_csv(self.tables[table], *options) as reader,
        ):
            for batch in reader:
                cells = batch.to_pandas().astype("string[pyarrow]").apply(lambda column: column.str.strip())
                cells.index += first_row
                first_row += len(cells)
                # Files that were pasted together repeat their header.
                is_header = (
                    cells[columns[0]].str.lower().str.lstrip("\ufeff").str.replace(" ", "_") == columns[0]
                )
                cells = cells[(cells != "").any(axis=1) & ~is_header]
                yield cells if only is None else cells[_passes(cells, only)]

    def tally(self, table: str, column: str) -> Counter[str]:
        counts = Counter[str]()
        # The first column tells a blank row from one that only lacks this value.
        for cells in self.blocks(table, list({column, self.columns(table)[0]})):
            counts.update({str(cell): rows for cell, rows in _whole(cells[column]).value_counts().items()})
        return counts

    def _header(self, table: str) -> tuple[str, list[str]]:
        with self._errors_named(table, []), pa.input_stream(self.tables[table]) as stream:
            line = TextIOWrapper(stream, "utf-8-sig").readline(HEAD_CHARACTERS)
        if not line.strip():
            raise InputError(self.tables[table], "has no header on its first line")
        separator = max(SEPARATORS, key=line.count)
        labels = next(csv.reader([line], delimiter=separator))
        return separator, [label.strip().lower().replace(" ", "_") for label in labels]

    @contextmanager
    def _errors_named(self, table: str, broken_rows: list[int]) -> Iterator[None]:
        """Arrow's own messages quote the row, which may be a note."""
        path = self.tables[table]
        try:
            with read_errors(path):
                yield
        except pa.ArrowInvalid as error:
            if broken_rows:
                cause = f"row {broken_rows[0]}: has more or fewer cells than the header"
            elif "UTF8" in str(error):
                raise not_utf8(path) from None
            else:
                cause = f"has a quote that is never closed, or a row of over {_BLOCK_BYTES >> 20} MiB"
            raise InputError(path, cause) from None


def _passes(cells: pd.DataFrame, only: Filter) -> "pd.Series[bool]":
    passes = pd.Series(False, cells.index)
    for column, ids in only.among.items():
        passes |= _whole(cells[column]).isin(ids)
    for column, pattern in only.like.items():
        passes |= cells[column].str.contains(pattern, case=False)
    return passes


def _whole(ids: "pd.Series[str]") -> "pd.Series[str]":
    return ids.str.removesuffix(".0")
