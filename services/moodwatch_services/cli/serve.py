"""The commands that run a system: `init`, `serve`, `doctor` and `clock`."""

import os
from collections import Counter
from enum import StrEnum
from typing import Annotated

import typer

from moodwatch import pipeline
from moodwatch.errors import MoodwatchError
from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import Bundle, DataFolder, existing_store, settings_of, settings_with
from moodwatch_streams import deployed

clock = typer.Typer(help="Recover from a wrong clock.", no_args_is_help=True)
_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red", "skipped": "dim"}


@clock.command()
def reset(
    data: DataFolder = None, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False
) -> None:
    """Take this machine's clock as right, and bring back whatever the store has dated later.

    Scores for times that have not come are withdrawn, with their alerts. Stop every moodwatch process first.
    """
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
            withdrawn = pipeline.rewind(db, wall_clock_us())
    terminal.out.print(
        f"Set the store back by {in_words(ahead_us)}, and withdrew {withdrawn:,} scores. Start moodwatch,"
        " then run `moodwatch rejected resend` for the samples that seemed too old."
    )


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


class Role(StrEnum):
    gateway = "gateway"
    console = "console"
    cleaner = "cleaner"
    recorder = "recorder"
    scorer = "scorer"
    alerter = "alerter"
    pager = "pager"
    radar = "radar"


def init(data: DataFolder = None) -> None:
    """Create or migrate the store, and create the Kafka topics. Running it again does no harm."""
    from moodwatch_streams.resources import open_store

    settings = settings_with(data=data)
    open_store(settings)
    terminal.out.print("The store is up to date.")
    if settings.is_deployed:
        import asyncio

        terminal.out.print(
            f"The topics are ready, with {asyncio.run(deployed.create_topics(settings))} partitions each."
        )


def serve(
    roles: Annotated[
        list[Role] | None, typer.Argument(help="The roles to run.", show_default="all but radar")
    ] = None,
    port: Annotated[
        int | None, typer.Option(help="For the gateway and the console.", show_default="8000")
    ] = None,
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    data: DataFolder = None,
    model: Bundle = None,
) -> None:
    """Run the system: embedded, or on Kafka and PostgreSQL if their two settings are given."""
    import asyncio

    from moodwatch_services.server import default_roles, run_roles, start_logging
    from moodwatch_services.settings import ServerSettings

    settings = settings_of(ServerSettings, port=port, host=host, data=data, model=model)
    start_logging()
    asyncio.run(run_roles(settings, [role.value for role in roles] if roles else default_roles(settings)))
