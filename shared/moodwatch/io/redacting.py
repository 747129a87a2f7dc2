"""De-identifies the `text` column of a CSV file, a few rows at a time on every core."""

import codecs
import csv
from collections.abc import Callable, Iterator
from itertools import islice, tee
from pathlib import Path
from typing import NamedTuple

from loky import cpu_count
from more_itertools import chunked

from moodwatch.cores import parallel_map
from moodwatch.errors import InputError
from moodwatch.files import written_whole
from moodwatch.io.headers import find_header, match_columns, read_errors, too_many_cells
from moodwatch.io.spreadsheets import spreadsheet_cell
from moodwatch.privacy import redact

MAX_CELL_CHARACTERS = 2_000_000
_BYTES_WORTH_A_WORKER = 200_000  # a second's work, against half a second to start one
_ROWS_PER_JOB = 16


class Redacted(NamedTuple):
    notes: int
    changed: int
    other_columns: list[str]


def redact_table(path: Path, out: Path, on_note: Callable[[], None] = lambda: None) -> Redacted:
    """`out` appears only once it is whole, with the separator and byte-order mark of `path`."""
    if out.is_dir():
        raise InputError(out, "is a folder; name the file to write")
    if out.exists() and path.exists() and out.samefile(path):
        raise InputError(out, "is the file being read, and redacting cannot be undone; name another")
    with written_whole(out) as draft:
        return _write(path, draft, on_note)


def _write(path: Path, out: Path, on_note: Callable[[], None]) -> Redacted:
    separator, rows_above, header = find_header(path, ["text"])
    (column,) = match_columns(path, dict(enumerate(header)), ["text"])[0]
    with path.open("rb") as source:
        encoding = "utf-8-sig" if source.read(3) == codecs.BOM_UTF8 else "utf-8"
    rows = _rows(path, separator)

    def checked_rows() -> Iterator[list[str]]:
        for number, row in rows:
            if any(cell.strip() for cell in row[len(header) :]):
                raise too_many_cells(path, number, separator)
            if len(row) <= column and any(cell.strip() for cell in row):
                # It may be the rest of a note, in a column that is copied as it is.
                cause = "ends before its text column; put quotes around any note that holds a line break"
                raise InputError(path, f"row {number}: {cause}")
            yield row

    notes = changed = 0
    processes = min(cpu_count(), path.stat().st_size // _BYTES_WORTH_A_WORKER)
    with out.open("w", encoding=encoding, newline="") as file, parallel_map(processes) as each:
        writer = csv.writer(file, delimiter=separator)
        writer.writerows(_redact_all(row) for _, row in islice(rows, rows_above))  # a title may hold a name
        writer.writerow(next(rows)[1])
        batches, asked = tee(chunked(checked_rows(), _ROWS_PER_JOB))
        jobs = (["".join(row[column : column + 1]) for row in batch] for batch in asked)
        for batch, texts in zip(batches, each(_redact_all, jobs), strict=True):
            for row, text in zip(batch, texts, strict=True):
                if column < len(row) and row[column]:
                    notes, changed = notes + 1, changed + (text != row[column])
                    row[column] = text if text.startswith("'") else str(spreadsheet_cell(text))
                    on_note()
            writer.writerows(batch)
    return Redacted(notes, changed, [label for at, label in enumerate(header) if label and at != column])


def _redact_all(texts: list[str]) -> list[str]:
    return [redact(text) for text in texts]


def _rows(path: Path, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Strict about quotes, because a stray one would carry notes into a column that is copied as it is."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    number = 0
    with read_errors(path), path.open(encoding="utf-8-sig", newline="") as file:
        try:
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
            for number, row in enumerate(reader, 1):
                yield number, row
        except csv.Error as error:
            cause = (
                f"a cell has more than {MAX_CELL_CHARACTERS:,} characters"
                if "field limit" in str(error)
                else 'a quoted cell does not end at its closing quote; write a quote within it as ""'
            )
            raise InputError(path, f"row {number + 1}: {cause}") from None
