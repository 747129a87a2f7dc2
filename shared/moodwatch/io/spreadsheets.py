"""Writes CSV files that are safe to open in a spreadsheet."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

# A negative number is no formula. Apostrophes already there get one more, so that a reader can take one off.
_FORMULA = re.compile(r"(?!-\d+\Z)'*[-=+@\t\r]")

WriteRows = Callable[[Iterable[Mapping[str, object]]], None]


@contextmanager
def csv_table(path: Path, columns: Sequence[str]) -> Iterator[WriteRows]:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        yield lambda rows: writer.writerows(
            [spreadsheet_cell(row.get(column)) for column in columns] for row in rows
        )


def spreadsheet_cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict | list):
        return json.dumps(value)
    if isinstance(value, str) and _FORMULA.match(value):
        return f"'{value}"  # or a spreadsheet would run it
    return value
