"""Arguments and options that several commands share."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer
from more_itertools import chunked

from moodwatch import io
from moodwatch.errors import MoodwatchError
from moodwatch_services.cli import terminal

if TYPE_CHECKING:
    from sqlalchemy import Connection, Engine

    from moodwatch.events import Input
    from moodwatch.io import Study
    from moodwatch_streams.settings import Settings

SettingsT = TypeVar("SettingsT", bound="Settings")
StudyFolder = Annotated[Path, typer.Argument(metavar="STUDY", help="A study folder.")]
Timezone = Annotated[str | None, typer.Option(help="For patients who have no time zone.", show_default="UTC")]
Bundle = Annotated[
    Path | None,
    typer.Option(
        metavar="BUNDLE",
        help="A trained bundle, or an installed model's name.",
        show_default="the personal-baseline detector",
    ),
]
# Text, so that `as_threshold` can say what is wrong with "0,6".
Threshold = Annotated[
    str | None,
    typer.Option(
        metavar="X", help="The risk from which to alert: above 0, at most 1.", show_default="the model's own"
    ),
]
DataFolder = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The embedded store's folder.", show_default="moodwatch-data"),
]
PatientIds = Annotated[list[str], typer.Argument(metavar="PATIENT_ID")]
NewStudy = Annotated[Path, typer.Option(metavar="STUDY", help="A new folder.")]
_EVENTS_PER_BATCH = 1000


def open_study(folder: Path, timezone: str | None, only: Collection[str] | None = None) -> "Study":
    study = io.read_study(folder, timezone, only=only) if only else io.read_study(folder, timezone)
    for notice in study.notices:
        terminal.err.print(notice)
    return study


def settings_with(**options: object) -> "Settings":
    from moodwatch_streams.settings import Settings

    return settings_of(Settings, **options)


def settings_of(kind: type[SettingsT], **options: object) -> SettingsT:
    from moodwatch_streams.settings import load_settings

    settings = load_settings(kind, **options)
    if options.get("data") and settings.is_deployed:
        # Somebody who names a folder does not mean to act on the deployed store.
        raise MoodwatchError("--data names an embedded store, but MOODWATCH_DATABASE_URL is set; drop one")
    return settings


def require_names(what: str, names: Iterable[str]) -> None:
    from moodwatch.events import SYSTEM, is_name

    for name in names:
        if not is_name(name) or name != name.strip() or name == SYSTEM:
            raise MoodwatchError(
                f"{name[:40]!r} cannot be {what}, which has 1 to 128 characters, no control character and no"
                f" space at either end, and is not {SYSTEM}"
            )


def require_known(db: "Connection", patient_id: str) -> None:
    from moodwatch.events import SYSTEM
    from moodwatch.store import holds_patient

    if patient_id == SYSTEM or not holds_patient(db, patient_id):
        raise MoodwatchError(f"the store holds no patient {patient_id!r}")


@contextmanager
def existing_store(settings: "Settings") -> Iterator["Engine"]:
    from moodwatch.store import explaining_errors
    from moodwatch_streams.resources import open_store

    with explaining_errors(store := open_store(settings, create=False)):
        yield store
    store.dispose()


@contextmanager
def transaction(data: Path | None) -> Iterator["Connection"]:
    with existing_store(settings_with(data=data)) as store, store.begin() as db:
        yield db


@contextmanager
def snapshot(data: Path | None) -> Iterator["Connection"]:
    """The store as it stands now, however long the reading takes. It takes no lock."""
    from moodwatch.store import reading

    with existing_store(settings_with(data=data)) as store, reading(store) as db:
        yield db.execution_options(isolation_level="REPEATABLE READ") if store.name == "postgresql" else db


@contextmanager
def assigning(patient_ids: Collection[str], data: Path | None) -> Iterator["Connection"]:
    """A transaction in which these patients, who need not be enrolled yet, get a gateway or a team."""
    from moodwatch.store import refuse_erased
    from moodwatch.store.data import has_records

    require_names("a patient's id", patient_ids)
    with transaction(data) as db:
        refuse_erased(db, patient_ids)
        yield db
        unknown = [patient_id for patient_id in patient_ids if not has_records(db, patient_id)]
    if unknown:
        terminal.err.print(f"Not enrolled so far, so check the spelling: {', '.join(unknown)}.")


def send(events: Sequence["Input"], settings: "Settings") -> None:
    import asyncio

    from moodwatch_streams.inlet import open_inlet

    async def through_inlet() -> None:
        async with open_inlet(settings) as inlet:
            for batch in chunked(events, _EVENTS_PER_BATCH):
                await inlet(batch)

    asyncio.run(through_inlet())
