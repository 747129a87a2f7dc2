"""`moodwatch rejected ...`"""

from pathlib import Path
from typing import Annotated

import typer

from moodwatch.errors import InputError
from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import DataFolder, existing_store, settings_with, snapshot, transaction

app = typer.Typer(help="List, send again or drop the records that were set aside.", no_args_is_help=True)
Patient = Annotated[str | None, typer.Option(metavar="PATIENT_ID", help="Only this patient's.")]


@app.command("list")
def list_(patient: Patient = None, data: DataFolder = None) -> None:
    """List them, oldest first, each with its reason."""
    from moodwatch.store.data import list_rejections

    with snapshot(data) as db:
        rows = [
            (r.rejection_id, f"{r.time:%F %T}", r.topic, r.patient_id or "-", r.reason)
            for r in list_rejections(db, patient)
        ]
    terminal.print_table(("id", "arrived (UTC)", "topic", "patient", "reason"), rows)


@app.command()
def resend(
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID", show_default="all")] = None,
    patient: Patient = None,
    as_import: Annotated[
        bool, typer.Option("--import", help="Also clean samples that are too old to send.")
    ] = False,
    data: DataFolder = None,
) -> None:
    """Send them in again. Those that would be rejected once more stay in the list."""
    import asyncio

    from moodwatch_streams.resending import resend_rejected

    with existing_store(settings := settings_with(data=data)) as store:
        taken, left = asyncio.run(resend_rejected(store, settings, ids, patient, as_import))
    terminal.out.print(f"Took in {taken:,} records; {left:,} still cannot be used.")


@app.command()
def save(
    rejection_id: Annotated[str, typer.Argument(metavar="ID")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new file.")],
    data: DataFolder = None,
) -> None:
    """Write one record's bytes to a new file, to find out what is wrong with it."""
    from moodwatch.store.data import read_payload, require_rejections

    if out.exists():
        raise InputError(out, "exists already; name a new file")
    with snapshot(data) as db:
        require_rejections(db, [rejection_id])
        payload = read_payload(db, rejection_id) or b""
    out.touch(mode=0o600, exist_ok=False)
    terminal.out.print(f"Wrote {out.write_bytes(payload):,} bytes to {out}. It may hold health data.")


@app.command()
def drop(ids: Annotated[list[str], typer.Argument(metavar="ID")], data: DataFolder = None) -> None:
    """Delete records for good."""
    from moodwatch.store.data import forget_rejections, require_rejections

    with transaction(data) as db:
        require_rejections(db, ids)
        dropped = forget_rejections(db, ids)
    terminal.out.print(f"Dropped {dropped:,} records.")
