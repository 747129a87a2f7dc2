"""What a newcomer runs first."""

from collections.abc import Iterator
from pathlib import Path

from support.sweep.timing import Timing, time_command


def run(scratch: Path) -> Iterator[Timing]:
    for line in ("--help", "demo --help", "demo --no-serve", "demo --no-serve --detector"):
        yield time_command(line, "small", "", *line.split())
