"""`moodwatch clock ...`"""

from typing import Annotated

import typer

from moodwatch.errors import MoodwatchError
from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import DataFolder, existing_store, settings_with

app = typer.Typer(help="Recover from a wrong clock.", no_args_is_help=True)


@app.command()
def reset(
    data: DataFolder = None, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False
) -> None:
    """Take this machine's clock as right, and bring back whatever the store has dated later.

    Scores for times that have not come are withdrawn, with their alerts. Stop every moodwatch process first.
    """
    from moodwatch.pipeline import rewind
    from moodwatch.store import reading
    from moodwatch.times import in_words, utc_minute, wall_clock_us
    from moodwatch_streams.stoppages import is_running, store_ahead_us

    settings = settings_with(data=data)
    if settings.clock == "virtual":
        raise MoodwatchError("a virtual clock moves only with `moodwatch publish`")
    with existing_store(settings) as store:
        with reading(store) as db:
            ahead_us = store_ahead_us(db, wall_clock_us())
        if not ahead_us:
            terminal.out.print(
                "The store is not ahead of this clock, which moodwatch takes up when it next starts."
            )
            return
        question = (
            f"Is it {utc_minute(wall_clock_us())} now? The store will be set back by {in_words(ahead_us)}."
        )
        if not yes:
            typer.confirm(question, abort=True)
        if is_running(store):
            raise MoodwatchError(
                "moodwatch is running, and would keep its own time; stop every process first"
            )
        with store.begin() as db:
            withdrawn = rewind(db, wall_clock_us())
    terminal.out.print(
        f"Set the store back by {in_words(ahead_us)}, and withdrew {withdrawn:,} scores. Start moodwatch,"
        " then run `moodwatch rejected resend` for the samples that seemed too old."
    )
