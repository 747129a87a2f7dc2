"""`moodwatch redact`"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from moodwatch_services.cli import terminal


def redact(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV file with a column named text.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")],
) -> None:
    """De-identify the text column of a CSV of notes. Best-effort: it will miss some identifiers."""
    from moodwatch.io import redact_table

    with terminal.progress_bars() as bars:
        redacted = redact_table(file, out, partial(bars.advance, bars.add_task("Redacting", total=None)))
    terminal.out.print(
        f"Wrote {out}, with identifiers replaced in {redacted.changed:,} of {redacted.notes:,} notes."
    )
    if redacted.other_columns:
        terminal.out.print(f"Copied as they were: {', '.join(redacted.other_columns)}.")
    terminal.out.print("This is best-effort. Have someone read the notes before they leave your site.")
