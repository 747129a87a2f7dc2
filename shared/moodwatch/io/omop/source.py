"""What the import asks of a CDM, wherever it is kept. Tables come a block at a time, as text."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import pandas as pd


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
