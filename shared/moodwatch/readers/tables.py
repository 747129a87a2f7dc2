"""CSV files as people type them and spreadsheets save them.

Cells stay text until a column is asked for by type. Each distinct spelling is then parsed once, so a long
file costs little more than its variety. Rows are numbered as a spreadsheet shows them.
"""

import csv
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.errors import InputError
from moodwatch.events.base import EARLIEST_YEAR, LATEST_YEAR
from moodwatch.readers import spellings
from moodwatch.readers.wall_clock import NO_TIME_US, Zones, wall_to_utc_us
from moodwatch.times import DAY_US

MAX_ROWS_ABOVE_HEADER = 50
EARLIEST_US, LATEST_US = np.array([str(EARLIEST_YEAR), str(LATEST_YEAR)], "datetime64[us]").view(np.int64)

_SEPARATORS = ",;\t|"
_HEAD_CHARACTERS = 65_536
_SPARE_COLUMNS = 2  # rows may end in separators that the header lacks
_SHOWN_CHARACTERS = 40

Cells: TypeAlias = "pd.Series[str]"


@dataclass(frozen=True)
class Table:
    """The wanted columns of a CSV file. Each parser raises InputError with the row and the cause."""

    path: Path
    cells: pd.DataFrame  # stripped text, indexed by row number
    separator: str
    notices: list[str]  # the columns that were ignored
    # The rows whose time had no offset, for each column that `times_us` has read.
    local_rows: dict[str, Bools] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def refuse(self, bad: Bools, column: str, cause: str, *, quote: bool = True) -> None:
        """Raise for the first row that is `bad`. `cause` continues a sentence that begins with the cell."""
        if bad.any():
            self._fail(int(bad.argmax()), column, cause, quote=quote)

    def parsed(self, column: str, parse: Callable[[str], Any], dtype: DTypeLike = object) -> NDArray[Any]:
        """`parse` of every cell. It refuses one by raising ValueError with the cause."""
        return self._parse_distinct(self.cells[column], column, parse, dtype)

    def numbers(self, column: str, low: float = -np.inf, high: float = np.inf) -> Float64s:
        """Numbers from `low` to `high`, and NaN where a cell is empty or says that it is missing."""
        # Where a thousand is out of range, 33,333 can only have decimals.
        always_decimal = max(-low, high) < 1000
        mark = None if always_decimal else self._habit(column, spellings.DECIMAL_MARKS, self.cells[column])
        mark = mark or ("." if self.separator == "," else None)

        def parse(cell: str) -> float:
            cell = _plain(cell)
            if cell in spellings.MISSING:
                return np.nan
            number = spellings.parse_number(cell, cell[-4:-3] if always_decimal else mark)
            if not (low <= number <= high and np.isfinite(number)):
                raise ValueError(f"is out of range ({low:g} to {high:g})")
            return number

        return self.parsed(column, parse, np.float64)

    def choices(self, column: str, meanings: Mapping[str, object]) -> NDArray[np.object_]:
        """What each cell means, by its lower-case spelling, and None where it is missing."""

        def parse(cell: str) -> object:
            word = _plain(cell).removesuffix(".0").rstrip(".")
            if word not in meanings and word not in spellings.MISSING:
                raise ValueError(
                    f"is not one of {', '.join(dict.fromkeys(map(str, meanings.values()))).lower()}"
                )
            return meanings.get(word)

        return self.parsed(column, parse)

    def times_us(self, column: str, zones: Zones, *, in_order: bool = False) -> Int64s:
        """UTC times, and NO_TIME_US where missing. A date alone is its midnight.

        Times without an offset are in `zones`; `wall_to_utc_us` says how clock changes are read.
        """
        shown_us, offset_us = self._clock_readings(column)
        local = offset_us == NO_TIME_US
        self.local_rows[column] = local & (shown_us != NO_TIME_US)
        local_us = wall_to_utc_us(np.where(local, shown_us, NO_TIME_US), zones, in_order=in_order)
        return np.where(local, local_us, shown_us - offset_us)

    def midnights_us(self, column: str) -> Int64s:
        """The date that each cell shows, as its midnight in UTC, and NO_TIME_US where missing."""
        shown_us, _ = self._clock_readings(column)
        return np.where(shown_us == NO_TIME_US, NO_TIME_US, shown_us // DAY_US * DAY_US)

    def _clock_readings(self, column: str) -> tuple[Int64s, Int64s]:
        """What each clock showed, and its offset from UTC; either is NO_TIME_US where not given."""
        parts = _time_parts(self.cells[column])
        order = self._habit(column, spellings.DATE_ORDERS, parts["day"])

        def parse_day(day: str) -> int:
            day = _plain(day)
            if day in spellings.MISSING:
                return NO_TIME_US
            day_us = spellings.parse_day_us(day, order)
            # The margin keeps the UTC time in range too, whatever the zone.
            if not EARLIEST_US + DAY_US <= day_us < LATEST_US - 2 * DAY_US:
                raise ValueError(f"is out of range (the years {EARLIEST_YEAR} to {LATEST_YEAR - 1})")
            return day_us

        def parse_offset(offset: str) -> int:
            return spellings.parse_offset_us(offset) if offset else NO_TIME_US

        read = partial(self._parse_distinct, column=column, dtype=np.int64)
        day_us = read(parts["day"], parse=parse_day)
        clock_us = read(parts["clock"], parse=spellings.parse_clock_us)
        offset_us = read(parts["offset"], parse=parse_offset)
        missing = day_us == NO_TIME_US
        return np.where(missing, NO_TIME_US, day_us + clock_us), np.where(missing, NO_TIME_US, offset_us)

    def _habit(self, column: str, habits: spellings.Habits, own_cells: Cells) -> str | None:
        """The habit that most cells of the column show, or else of another column."""
        if not own_cells.drop_duplicates().str.contains(habits.needed_by).any():
            return None
        for name in (column, *self.cells.columns.drop(column)):
            counts = {
                habit: self.cells[name].str.contains(sign).sum() for habit, sign in habits.signs.items()
            }
            if any(counts.values()):
                return max(counts, key=counts.__getitem__)
        return None

    def _parse_distinct(
        self, cells: Cells, column: str, parse: Callable[[str], Any], dtype: DTypeLike
    ) -> NDArray[Any]:
        codes, distinct = cells.factorize()
        values = np.empty(len(distinct), dtype)
        for code, cell in enumerate(map(str, distinct.tolist())):
            try:
                values[code] = parse(cell)
            except ValueError as error:
                self._fail(int((codes == code).argmax()), column, str(error), quote=True)
        return values.take(codes)

    def _fail(self, position: int, column: str, cause: str, *, quote: bool) -> NoReturn:
        cell = self.cells[column].iloc[position]
        shown = f" {cell[:_SHOWN_CHARACTERS]!r}" if quote and cell else ""
        raise InputError(self.path, f"row {self.cells.index[position]}: {column}{shown} {cause}") from None


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """Read the named columns of a UTF-8 file. Names match whatever their case, spaces and punctuation."""
    try:
        separator, rows_above, header = find_header(path, required)
        cells = pd.read_csv(
            path,
            sep=separator,
            skiprows=rows_above,
            names=range(len(header) + _SPARE_COLUMNS),
            dtype="string[pyarrow]",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            encoding="utf-8-sig",
        )
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(path, "is not UTF-8 text; save it as 'CSV UTF-8'") from None
    except pd.errors.ParserError as error:
        # pandas counts from 1 in the first of these messages, and from 0 in the second.
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise too_many_cells(path, int(found[1]), separator) from None
        if found := re.search(r"inside string starting at row (\d+)", str(error)):
            raise InputError(path, f"row {int(found[1]) + 1}: a quote is opened and never closed") from None
        raise InputError(path, f"is not valid CSV: {str(error).strip()}") from None

    cells = pd.DataFrame({position: _as_meant(text) for position, text in cells.items()})
    cells.index += rows_above + 1
    filled = cells != ""
    # Files that were pasted together repeat their header.
    cells = cells[filled.any(axis=1) & (cells != cells.iloc[0]).any(axis=1)]
    if (too_long := filled.iloc[:, len(header) :].any(axis=1)).any():
        raise too_many_cells(path, too_long.index[too_long][0], separator)

    used = filled.iloc[1:].any()
    labels = {position: label for position, label in enumerate(header) if label or used[position]}
    names, notices = match_columns(path, labels, [*required, *optional])
    return Table(path, cells[list(names)].rename(columns=names), separator, notices)


def match_columns(
    path: Path, labels: Mapping[int, str], wanted: Sequence[str]
) -> tuple[dict[int, str], list[str]]:
    """The wanted name of each column that has one, by position, and a notice for each of the others."""
    by_key = {_key(name): name for name in wanted}
    names: dict[int, str] = {}
    notices = []
    for position, label in labels.items():
        name = by_key.get(_key(label))
        if name is None:
            shown = repr(label) if label else f"{position + 1}, which has no name,"
            notices.append(f"{path}: column {shown} is ignored{did_you_mean(label, wanted)}")
        elif name in names.values():
            raise InputError(path, f"has two columns named {name}")
        else:
            names[position] = name
    return names, notices


def did_you_mean(word: str, known: Sequence[str]) -> str:
    """The end of a message about a `word` that is not known."""
    close = get_close_matches(word.lower(), known, n=1, cutoff=0.7)
    return f"; did you mean {close[0]!r}?" if close else ""


def find_header(path: Path, required: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator, the number of rows above the header, and the header."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        head = file.read(_HEAD_CHARACTERS)
    near_misses = []
    for separator in _SEPARATORS:
        reader = csv.reader(StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)
        for rows_above, row in enumerate(islice(reader, MAX_ROWS_ABOVE_HEADER + 1)):
            labels = [label.strip() for label in row]
            keys = set(map(_key, labels))
            lacking = [name for name in required if _key(name) not in keys]
            if not lacking:
                return separator, rows_above, labels
            if any(labels):
                near_misses.append(lacking)
    if not near_misses:
        raise InputError(path, "is empty")
    lacking = min(near_misses, key=len)
    raise InputError(path, f"has no column named {' or '.join(lacking)}; it needs {', '.join(required)}")


def _as_meant(cells: Cells) -> Cells:
    """Without spaces around, or the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    cells = cells.str.strip()
    return (
        cells.str.replace(r"^'('*[-=+@\t\r])", r"\1", regex=True)
        if cells.str.startswith("'").any()
        else cells
    )


def too_many_cells(path: Path, row: int, separator: str) -> InputError:
    fix = f"put quotes around any cell that holds {separator!r}"
    return InputError(path, f"row {row}: has more cells than the header; {fix}")


def _time_parts(cells: Cells) -> pd.DataFrame:
    # Spreadsheets put a no-break space before AM and PM.
    text = pc.utf8_normalize(pa.array(cells), "NFKC")
    parts: pd.DataFrame = pa.Table.from_struct_array(pc.extract_regex(text, spellings.TIME_PARTS)).to_pandas()
    return parts


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).lower()


def _key(label: str) -> str:
    return re.sub(rf"[^\w{_SEPARATORS}]|_", "", _plain(label))
