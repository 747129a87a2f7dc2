"""What became of every row."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

MAX_LISTED_VALUES = 1000
_VALUE_CHARACTERS = 100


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
