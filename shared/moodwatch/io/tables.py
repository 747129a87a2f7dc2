"""CSV files as people type them and spreadsheets save them.

Cells stay text until a column is asked for by type. Each distinct spelling is then parsed once, so a long
file costs little more than its variety. Rows are numbered as a spreadsheet shows them.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.errors import InputError
from moodwatch.io import spellings
from moodwatch.io.headers import (
    find_header,
    lacking_columns,
    match_columns,
    no_such_column,
    plain,
    read_errors,
    too_many_cells,
)
from moodwatch.io.spellings import NO_TIME_US, Zones, wall_to_utc_us
from moodwatch.times import DAY_US, EARLIEST_YEAR, LATEST_YEAR

EARLIEST_US, LATEST_US = np.array([str(EARLIEST_YEAR), str(LATEST_YEAR)], "datetime64[us]").view(np.int64)

# The margin keeps the UTC time in range too, whatever the zone.
_FIRST_US, _END_US = EARLIEST_US + DAY_US, LATEST_US - 2 * DAY_US
_ISO_TIME = r"(?:\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?Z?)?)?"
_SPARE_COLUMNS = 2  # rows may end in separators that the header lacks
_SHOWN_CHARACTERS = 40
# A table that was copied from Markdown has fences around it, or a rule under its header. One that was
# copied from psql has such a rule too, and ends in a count of its rows.
_FENCE = r"(?:`{3,}|~{3,}) ?\w*"
_RULE = r"[-=+:]{3,}|--|:-|-:|\(\d+ rows?\)"

Cells: TypeAlias = "pd.Series[str]"


@dataclass(frozen=True, eq=False)
class NamedFrame:
    """A data frame that stands in for a file. Its rows are numbered from 0, as `iloc` numbers them."""

    name: str
    frame: pd.DataFrame

    def __str__(self) -> str:
        return self.name

    @property
    def columns(self) -> pd.DataFrame:
        """The frame, with each named level of its index as a column."""
        levels = [name for name in self.frame.index.names if name is not None and name not in self.frame]
        return (self.frame.reset_index(levels) if levels else self.frame).reset_index(drop=True)

    def digest(self) -> str:
        row_hashes = pd.util.hash_pandas_object(self.frame).to_numpy()
        return sha256(repr(list(self.frame.columns)).encode() + row_hashes.tobytes()).hexdigest()


TableSource = Path | NamedFrame


@dataclass(frozen=True)
class Table:
    """The wanted columns of a CSV file. Each parser raises InputError with the row and the cause."""

    path: TableSource
    cells: pd.DataFrame  # stripped text, indexed by row number
    separator: str
    notices: list[str]  # the columns that were ignored
    # What earlier columns showed of the file's habits. Tables that are parts of one source can share it.
    known_habits: dict[str, str] = field(default_factory=dict)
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
            cell = plain(cell)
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
            word = plain(cell).removesuffix(".0").rstrip(".")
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
        if readings := _iso_readings(self.cells[column]):
            return readings
        parts = _time_parts(self.cells[column])
        order = self._habit(column, spellings.DATE_ORDERS, parts["day"])

        def parse_day(day: str) -> int:
            day = plain(day)
            if day in spellings.MISSING:
                return NO_TIME_US
            day_us = spellings.parse_day_us(day, order)
            if not _FIRST_US <= day_us < _END_US:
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
                self.known_habits[habits.needed_by] = max(counts, key=counts.__getitem__)
                break
        return self.known_habits.get(habits.needed_by)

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


def read_table(path: TableSource, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """Read the named columns of a UTF-8 file. Names match whatever their case, spaces and punctuation."""
    if isinstance(path, NamedFrame):
        return _read_frame(path, required, optional)
    separator, rows_above, header = find_header(path, required)
    try:
        with read_errors(path):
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
    except pd.errors.ParserError as error:
        # pandas counts from 1 in the first of these messages, and from 0 in the second.
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise too_many_cells(path, int(found[1]), separator) from None
        if found := re.search(r"inside string starting at row (\d+)", str(error)):
            raise InputError(path, f"row {int(found[1]) + 1}: a quote is opened and never closed") from None
        raise InputError(path, f"is not valid CSV: {str(error).strip()}") from None

    cells.index += rows_above + 1
    for position in cells:
        cells[position] = _as_meant(cells[position])
    filled = np.array([(text != "").to_numpy(bool) for _, text in cells.items()])
    if (too_long := filled[len(header) :].any(axis=0)).any():
        raise too_many_cells(path, int(cells.index[int(too_long.argmax())]), separator)

    used = [own[1:].any() for own in filled]
    labels = {position: label for position, label in enumerate(header) if label or used[position]}
    names, notices = match_columns(path, labels, [*required, *optional])
    # Files that were pasted together repeat their header.
    is_header = np.all([(text == text.iloc[0]).to_numpy(bool) for _, text in cells.items()], axis=0)
    cells = _without_markup(path, cells[filled.any(axis=0) & ~is_header])
    cells = cells[list(names)].rename(columns=names)
    pa.default_memory_pool().release_unused()  # the copies above, which numpy's arrays cannot reuse
    return Table(path, cells, separator, notices)


def _read_frame(source: NamedFrame, required: Sequence[str], optional: Sequence[str]) -> Table:
    """Its cells become the text that a CSV file of it would hold, so that the same parsers check both."""
    frame = source.columns
    labels = [str(label) for label in frame.columns]
    if lacking := lacking_columns(labels, required):
        raise no_such_column(source, lacking, required)
    names, notices = match_columns(source, dict(enumerate(labels)), [*required, *optional])
    cells = pd.DataFrame({name: _as_text(frame.iloc[:, position]) for position, name in names.items()})
    return Table(source, cells[(cells != "").any(axis=1)], ",", notices)


def _as_text(column: "pd.Series[Any]") -> Cells:
    if column.dtype.kind == "M" and "[ns" in column.dtype.name:
        column = column.dt.as_unit("us")
    text = column.astype("string[pyarrow]").fillna("").str.strip()
    # One missing cell makes pandas hold whole numbers as floats, and patient 7 must not become 7.0.
    is_float = any(map(pd.api.types.is_float, column.dropna().head(1)))
    return text.str.removesuffix(".0") if is_float and text.str.fullmatch(r"(-?\d+\.0)?").all() else text


def _without_markup(path: Path, cells: pd.DataFrame) -> pd.DataFrame:
    """In a table that needs only an id, a fence or a rule would pass for a row."""
    markup = cells
    for position in cells:
        markup = markup[markup[position].str.fullmatch(f"{_FENCE}|{_RULE}|")]
    if markup.empty:
        return cells
    is_fence = cells.index.isin(markup.index[markup[0].str.fullmatch(_FENCE)])
    is_row = ~cells.index.isin(markup.index)
    if len(outside := cells.index[is_row & (is_fence.cumsum() % 2 == 1)]):
        raise InputError(path, f"row {outside[0]}: follows the Markdown fence that ends the table; remove it")
    return cells[is_row]


def _as_meant(cells: Cells) -> Cells:
    """Without spaces around, or the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    cells = cells.str.strip()
    return (
        cells.str.replace(r"^'('*[-=+@\t\r])", r"\1", regex=True)
        if cells.str.startswith("'").any()
        else cells
    )


def _iso_readings(cells: Cells) -> tuple[Int64s, Int64s] | None:
    """Arrow reads a column that a program wrote several times faster. None if any cell needs more care."""
    if not cells.str.fullmatch(_ISO_TIME).all():
        return None
    try:
        shown = pa.array(cells.str.removesuffix("Z").mask(cells == "")).cast(pa.timestamp("us"))
    except pa.ArrowInvalid:
        return None
    shown_us = shown.to_numpy(zero_copy_only=False).view(np.int64)
    if ((shown_us != NO_TIME_US) & ((shown_us < _FIRST_US) | (shown_us >= _END_US))).any():
        return None
    return shown_us, np.where(cells.str.endswith("Z").to_numpy(bool), 0, NO_TIME_US)


def _time_parts(cells: Cells) -> pd.DataFrame:
    # Spreadsheets put a no-break space before AM and PM.
    text = pc.utf8_normalize(pa.array(cells), "NFKC")
    parts: pd.DataFrame = pa.Table.from_struct_array(pc.extract_regex(text, spellings.TIME_PARTS)).to_pandas()
    return parts
