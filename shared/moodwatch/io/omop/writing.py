"""Writes the study's tables as their rows come."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from moodwatch.io.omop.ledger import Ledger
from moodwatch.io.spreadsheets import csv_table
from moodwatch.io.wall_clock import NO_TIME_US
from moodwatch.times import from_us

_TIMES = ("time", "start", "end", "admitted", "discharged", "consulted", "known_at")


@dataclass(frozen=True)
class StudyWriter:
    folder: Path
    ledger: Ledger
    knows_zone: bool  # if not, times stay as the clocks showed them, so that a zone can be given later

    def write(self, name: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        self.ledger.written[name] = 0
        with csv_table(self.folder / name, columns) as write:
            write(self._counted(name, columns, row) for row in rows)

    def _counted(self, name: str, columns: Sequence[str], row: Sequence[object]) -> dict[str, object]:
        self.ledger.written[name] += 1
        cells = zip(columns, row, strict=True)
        return {column: self._time(cell) if column in _TIMES else cell for column, cell in cells}

    def _time(self, time_us: object) -> object:
        if not isinstance(time_us, int) or time_us == NO_TIME_US:
            return None
        return from_us(time_us) if self.knows_zone else from_us(time_us).replace(tzinfo=None)
