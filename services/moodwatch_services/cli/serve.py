"""`moodwatch init`, `moodwatch serve` and `moodwatch doctor`"""

import os
from collections import Counter
from enum import StrEnum
from typing import Annotated

import typer

from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import Bundle, DataFolder, settings_of, settings_with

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

        from moodwatch_streams.deployed import create_topics

        terminal.out.print(
            f"The topics are ready, with {asyncio.run(create_topics(settings))} partitions each."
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

    from moodwatch_services.logs import start_logging
    from moodwatch_services.server import default_roles, run_roles
    from moodwatch_services.settings import ServerSettings

    settings = settings_of(ServerSettings, port=port, host=host, data=data, model=model)
    start_logging()
    asyncio.run(run_roles(settings, [role.value for role in roles] if roles else default_roles(settings)))
