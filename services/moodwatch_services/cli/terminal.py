"""How commands talk to the person at the terminal."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

ItemT = TypeVar("ItemT")

# Markup and emoji codes are off, so that a file name or a patient id prints as it was typed.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def progress_bars(console: Console = err) -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )


@contextmanager
def stage_bars() -> Iterator[Callable[[str, float], None]]:
    """Yields a job's `on_progress`, which gives each stage a bar of its own."""
    with progress_bars() as bars:
        task_of = cache(partial(bars.add_task, total=1))
        yield lambda stage, share: bars.advance(task_of(stage), share)


def print_error(error: Exception) -> None:
    message = str(error)
    if isinstance(error, OSError) and error.filename:
        # It is `mkdir(exist_ok=True)` that raises this, and "File exists" would not say what is wrong.
        is_in_the_way = isinstance(error, FileExistsError) and Path(error.filename).is_file()
        message = f"{error.filename}: {'is a file, not a folder' if is_in_the_way else error.strerror}"
    err.print(f"Error: {message}", style="red")


def track(items: Iterable[ItemT], description: str, total: int) -> Iterator[ItemT]:
    with progress_bars() as bars:
        yield from bars.track(items, total=total, description=description)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned and never wrapped, so that it can be read and also searched line by line."""
    lines = [headings, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    out.file.writelines("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines)


def risk(onset_risk: float | None, scale: str) -> str:
    if onset_risk is None:
        return "-"
    return (
        f"{onset_risk:.1%}" if scale == "probability" else f"{onset_risk:.2f} (a ranking, not a probability)"
    )
