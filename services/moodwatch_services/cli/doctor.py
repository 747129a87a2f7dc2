"""`moodwatch doctor`"""

import os
from collections import Counter
from typing import Annotated

import typer

from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import Bundle, DataFolder

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red", "skipped": "dim"}


def doctor(
    data: DataFolder = None,
    model: Bundle = None,
    timeout_s: Annotated[float, typer.Option(min=0.1, help="How long to wait for a server's answer.")] = 10,
) -> None:
    """Check the settings, broker, store, workers, paging, bundles and GPU, and say how to mend each.

    It changes nothing and sends no page. It exits with 1 if a check failed.
    """
    # A text encoder that is not at hand is reported, not downloaded.
    os.environ["HF_HUB_OFFLINE"] = "1"
    from moodwatch_services.doctor import examine

    counts = Counter[str]()
    for subject, (level, text, remedy) in examine(data, model, timeout_s):
        counts[level] += 1
        terminal.out.print(f"{level:9}", style=_STYLES[level], end="")
        terminal.out.print(f"{subject:10}{text}" + (f"\n{'':19}-> {remedy}" if remedy else ""))
    terminal.out.print(f"\nFailed: {counts['failed']}. Warnings: {counts['warning']}.")
    raise typer.Exit(1 if counts["failed"] else 0)
