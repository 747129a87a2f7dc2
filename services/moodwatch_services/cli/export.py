"""`moodwatch export`"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moodwatch.errors import MoodwatchError
from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import DataFolder, settings_with

if TYPE_CHECKING:
    from sqlalchemy import Connection

NewStudy = Annotated[Path, typer.Option(metavar="STUDY", help="A new folder.")]


def export(out: NewStudy, data: DataFolder = None) -> None:
    """Write the system's whole history as a study that `replay` can read. It may go on running."""
    from moodwatch.store.export import export_system, stored_patients

    with snapshot(data) as db:
        if not (patient_ids := stored_patients(db)):
            raise MoodwatchError("the store holds no patients")
        export_system(db, terminal.track(patient_ids, "Exporting", len(patient_ids)), out)
    terminal.out.print(f"Wrote {len(patient_ids):,} patients to {out}. It holds health data.")


@contextmanager
def snapshot(data: Path | None) -> Iterator["Connection"]:
    """The store as it stands now, however long the reading takes. Writers do not wait for it."""
    from moodwatch.store.database import reading
    from moodwatch_streams.resources import open_store

    with reading(open_store(settings_with(data=data), create=False)) as db:
        yield (
            db.execution_options(isolation_level="REPEATABLE READ") if db.dialect.name == "postgresql" else db
        )
