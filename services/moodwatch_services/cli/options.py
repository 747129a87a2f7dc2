"""Arguments and options that several commands share."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moodwatch_services.cli import terminal

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from moodwatch.events import Input
    from moodwatch.readers.study import Study
    from moodwatch_streams.settings import Settings

StudyFolder = Annotated[Path, typer.Argument(metavar="STUDY", help="A study folder.")]
Timezone = Annotated[str | None, typer.Option(help="For patients who have no time zone.", show_default="UTC")]
Bundle = Annotated[
    Path | None,
    typer.Option(metavar="BUNDLE", help="A trained bundle.", show_default="the personal-baseline detector"),
]
DataFolder = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The embedded store's folder.", show_default="moodwatch-data"),
]


def open_study(folder: Path, timezone: str | None, only: Collection[str] | None = None) -> "Study":
    from moodwatch.readers.study import read_study

    study = read_study(folder, timezone, only=only) if only else read_study(folder, timezone)
    for notice in study.notices:
        terminal.err.print(notice)
    return study


def settings_with(**options: object) -> "Settings":
    from moodwatch_streams.settings import Settings, load_settings

    return load_settings(Settings, **options)


@contextmanager
def transaction(data: Path | None) -> Iterator["Connection"]:
    from moodwatch_streams.resources import open_store

    with open_store(settings_with(data=data), create=False).begin() as db:
        yield db


def send(events: Sequence["Input"], settings: "Settings") -> None:
    import asyncio

    from moodwatch_streams.inlet import open_inlet

    async def through_inlet() -> None:
        async with open_inlet(settings) as inlet:
            await inlet(events)

    asyncio.run(through_inlet())
