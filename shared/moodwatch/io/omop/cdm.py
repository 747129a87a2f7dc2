"""A CDM's tables as blocks of checked rows, their concepts, and a ledger of what became of every row.

Only the concepts that rows use are read. A whole vocabulary has millions, and many exports have next to none.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, Protocol
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from moodwatch.arrays import Int64s
from moodwatch.errors import InputError
from moodwatch.io import spellings
from moodwatch.io.spellings import NO_TIME_US, wall_to_utc_us
from moodwatch.io.tables import EARLIEST_US, LATEST_US, Cells, Table
from moodwatch.times import DAY_US, SECOND_US

MAX_LISTED_VALUES = 1000
_VALUE_CHARACTERS = 100
NO_DATE = "no date, or one outside the years 1900 to 2199"
NO_END_DAY_US = np.datetime64("2099-12-31", "us").astype(np.int64)  # as the vocabularies write "no end"
_NULLS = (*spellings.MISSING, "\\n")
# Two days inside what a study can hold, to leave room for a time zone and a day's end.
_FIRST_DAY, _LAST_DAY = np.datetime_as_string(
    np.array([EARLIEST_US + 2 * DAY_US, LATEST_US - 4 * DAY_US]).view("datetime64[us]"), "D"
).tolist()
# What the names of each table's concept columns begin with.
STEMS = {
    "visit_occurrence": "visit",
    "condition_occurrence": "condition",
    "drug_exposure": "drug",
    "measurement": "measurement",
    "observation": "observation",
}
STATUS_COLUMN = "condition_status_concept_id"


@dataclass(frozen=True)
class Filter:
    """Takes a row if any one of its conditions holds."""

    among: Mapping[str, Collection[str]]  # concept ids, by column
    like: Mapping[str, str] = field(default_factory=dict)  # regular expressions, in any letter case

    def within(self, columns: Collection[str]) -> "Filter":
        return Filter(
            {column: ids for column, ids in self.among.items() if column in columns},
            {column: pattern for column, pattern in self.like.items() if column in columns},
        )


class Source(Protocol):
    """Names of tables and columns are in lower case."""

    @property
    def tables(self) -> Collection[str]: ...

    def place(self, table: str) -> str:
        """For messages. It holds no password."""
        ...

    def columns(self, table: str) -> Collection[str]: ...

    def blocks(
        self, table: str, columns: Sequence[str], only: Filter | None = None
    ) -> Iterator[pd.DataFrame]:
        """Indexed by row number. A null is empty."""
        ...

    def tally(self, table: str, column: str) -> Counter[str]:
        """How many rows have each value."""
        ...


class Remark(NamedTuple):
    table: str
    outcome: Literal["left out", "changed"]
    reason: str


@dataclass
class Ledger:
    read: Counter[str] = field(default_factory=Counter)  # rows of each of the CDM's tables
    written: dict[str, int] = field(default_factory=dict)  # rows of each of the study's files
    remarks: defaultdict[Remark, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    unread_tables: list[str] = field(default_factory=list)
    absent_tables: list[str] = field(default_factory=list)
    has_extraction_day: bool = False  # in cdm_source

    def note(self, remark: Remark, rows_by_value: Mapping[str, int]) -> None:
        for value, rows in rows_by_value.items():
            if rows:
                counts, shown = self.remarks[remark], value[:_VALUE_CHARACTERS]
                counts[shown if shown in counts or len(counts) < MAX_LISTED_VALUES else "(others)"] += rows

    def left_out(self, table: str) -> int:
        return sum(rows.total() for remark, rows in self.remarks.items() if remark[:2] == (table, "left out"))

    def details(self) -> Iterator[dict[str, object]]:
        for remark, counts in sorted(self.remarks.items()):
            for value, rows in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])):
                yield {**remark._asdict(), "value": value, "rows": rows}


@dataclass(frozen=True)
class Block:
    name: str
    table: Table
    cdm: "Cdm"

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, column: str) -> Cells:
        return self.table.cells[column]

    def without(self, which: ArrayLike, reason: str, values: "Cells | None" = None) -> "Block":
        self.remark(which, reason, values, "left out")
        return self.where(~np.asarray(which, bool))

    def of_known_people(self) -> "Block":
        is_stranger = [person not in self.cdm.people for person in self["person_id"].tolist()]
        return self.without(is_stranger, "its person is not in the person table")

    def where(self, which: ArrayLike) -> "Block":
        return replace(self, table=replace(self.table, cells=self.table.cells[np.asarray(which, bool)]))

    def remark(
        self,
        which: ArrayLike,
        reason: str,
        values: "Cells | None" = None,
        outcome: Literal["left out", "changed"] = "changed",
    ) -> None:
        rows = self.table.cells.index[np.asarray(which, bool)]
        counts = {"": len(rows)} if values is None else values[rows].value_counts().to_dict()
        self.cdm.ledger.note(
            Remark(self.name, outcome, reason), {str(value): n for value, n in counts.items()}
        )

    def times_us(self, stem: str) -> tuple[Int64s, Int64s]:
        """The earliest and the latest that `<stem>_datetime`, or else `<stem>_date`, can mean.

        The CDM writes midnight for an unknown time, so that stands for its whole day.
        """
        column, zone = f"{stem}_date", self.cdm.zone
        table = self._dated(
            column, self[f"{stem}_datetime"].mask(self[f"{stem}_datetime"] == "", self[column])
        )
        times_us, days_us = table.times_us(column, zone), table.midnights_us(column)
        latest_us = times_us.copy()
        is_day = (times_us != NO_TIME_US) & (times_us == wall_to_utc_us(days_us, zone))
        latest_us[is_day] = wall_to_utc_us(days_us[is_day] + DAY_US, zone) - SECOND_US
        return times_us, latest_us

    def days_us(self, stem: str) -> Int64s:
        """The midnight of `<stem>_date`, or else of `<stem>_datetime`, as if in UTC."""
        column = f"{stem}_date"
        cells = self[column].mask(self[column] == "", self.table.cells.get(f"{stem}_datetime", ""))
        return self._dated(column, cells).midnights_us(column)

    def ends_us(self, stem: str, starts_us: Int64s) -> Int64s:
        ends_us = self.times_us(stem)[1]
        is_early = (ends_us != NO_TIME_US) & (ends_us < starts_us)
        self.remark(is_early, "it ends before it starts, so its end is left empty")
        is_beyond = (ends_us == NO_TIME_US) & (starts_us != NO_TIME_US) & (self[f"{stem}_date"] != "")
        self.remark(is_beyond, "its end is outside the years 1900 to 2199, so it is left empty")
        is_placeholder = self.days_us(stem) == NO_END_DAY_US
        self.remark(is_placeholder, "its end is the placeholder 2099-12-31, so it is left empty")
        return np.where(is_early | is_placeholder, NO_TIME_US, ends_us)

    def _dated(self, column: str, cells: Cells) -> Table:
        """With `cells` as that column, less the dates that a study cannot hold."""
        is_iso = cells.str.match(r"\d{4}-\d\d-\d\d|-?infinity")
        is_beyond = is_iso & ~cells.str[:10].between(_FIRST_DAY, _LAST_DAY)
        return replace(self.table, cells=self.table.cells.assign(**{column: cells.mask(is_beyond, "")}))


@dataclass(frozen=True)
class Cdm:
    source: Source
    zone: ZoneInfo
    on_rows: Callable[[str], None]  # hears the name of a table for each block of it
    ledger: Ledger = field(default_factory=Ledger)
    people: set[str] = field(default_factory=set)
    habits: dict[str, str] = field(default_factory=dict)  # a few rows may not show if the day comes first

    @cached_property
    def extraction_days_us(self) -> list[int]:
        """When the data were pulled and converted. What was under way may have such a day as its end."""
        columns = ["source_release_date", "cdm_release_date"]
        if not any(self.has("cdm_source", column) for column in columns):
            return []
        return [
            day_us
            for block in self.blocks("cdm_source", [], columns, Filter({}, dict.fromkeys(columns, "[0-9]")))
            for column in columns
            for day_us in block.days_us(column.removesuffix("_date")).tolist()
            if day_us != NO_TIME_US
        ]

    def has(self, table: str, column: str) -> bool:
        return table in self.source.tables and column in self.source.columns(table)

    def blocks(
        self, name: str, required: Sequence[str], optional: Sequence[str] = (), only: Filter | None = None
    ) -> Iterator[Block]:
        """An absent optional column is empty. With `only`, the caller counts rows and checks their people."""
        if name not in self.source.tables:
            return
        held, place = self.source.columns(name), self.source.place(name)
        if lacking := [column for column in required if column not in held]:
            raise InputError(place, f"has no column named {' or '.join(lacking)}")
        columns = [*required, *optional]
        for cells in self.source.blocks(name, [c for c in columns if c in held], only and only.within(held)):
            self.on_rows(name)
            if only and cells.empty:
                continue
            cells = cells.reindex(columns=columns, fill_value="").astype("string[pyarrow]")
            block = Block(name, _checked(Table(Path(place), cells, ",", [], self.habits)), self)
            if not only:
                self.ledger.read[name] += len(block)
                block = block if name == "person" else block.of_known_people()
            if len(block):
                yield block


def _checked(table: Table) -> Table:
    """Ids are signed 64-bit integers, and stay text: as floats they would merge."""
    for column, cells in table.cells.items():
        if (name := str(column)).endswith(("_id", "_date", "_datetime", "_number")):
            table.cells[name] = cells = cells.mask(cells.str.lower().isin(_NULLS), "")
        if name.endswith("_id") and name != "vocabulary_id":
            is_whole = cells.str.fullmatch(r"-?\d{1,19}|-?\d{1,15}\.0|").to_numpy(bool)
            table.refuse(~is_whole, name, "is not a whole number; a spreadsheet may have rounded it")
            table.cells[name] = cells.str.removesuffix(".0")
    return table


class Concept(NamedTuple):
    name: str
    vocabulary: str
    code: str


@dataclass(frozen=True)
class Vocabulary:
    concepts: dict[str, Concept]
    uses: dict[str, Counter[str]]  # rows with each concept, by column

    def names(self, block: Block) -> Cells:
        """The name of each row's standard concept, or else of its source concept, or else nothing."""
        stem = STEMS[block.name]
        standard, source = (block[f"{stem}{kind}_concept_id"].map(self.name_of) for kind in ("", "_source"))
        return standard.mask(standard == "", source)

    def name_of(self, concept_id: str) -> str:
        return self.concepts[concept_id].name if concept_id in self.concepts else ""


def concept_columns(table: str) -> list[str]:
    return [f"{STEMS[table]}_{column}" for column in ("concept_id", "source_concept_id", "source_value")]


def read_vocabulary(cdm: Cdm) -> Vocabulary:
    uses = {}
    for table in STEMS:
        cdm.on_rows(table)
        for column in concept_columns(table)[:2]:
            uses[column] = cdm.source.tally(table, column) if cdm.has(table, column) else Counter()
    if cdm.has("condition_occurrence", STATUS_COLUMN):
        uses[STATUS_COLUMN] = cdm.source.tally("condition_occurrence", STATUS_COLUMN)
    used = {concept_id for counts in uses.values() for concept_id in counts} - {"", "0"}
    columns = ("concept_id", "concept_name", "vocabulary_id", "concept_code")
    concepts = {
        concept_id: Concept(*rest)
        for block in cdm.blocks("concept", columns, only=Filter({"concept_id": used}))
        for concept_id, *rest in block.table.cells.itertuples(index=False, name=None)
    }
    return Vocabulary(concepts, uses)
