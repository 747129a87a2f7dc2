"""`moodwatch patient ...`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from moodwatch.errors import MoodwatchError, describe_invalid
from moodwatch_services.cli import terminal
from moodwatch_services.cli.export import NewStudy, snapshot
from moodwatch_services.cli.options import DataFolder, send, settings_with, transaction

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from moodwatch.events import Input

app = typer.Typer(help="Enroll, pause, discharge, export and erase patients.", no_args_is_help=True)
PatientId = Annotated[str, typer.Argument(metavar="PATIENT_ID", help="A pseudonym, never a name.")]


@app.command()
def enroll(
    patient_id: PatientId,
    timezone: Annotated[str, typer.Option(help="An IANA zone, such as Europe/Oslo.")],
    gateway: Annotated[str | None, typer.Option(help="The gateway that will send their data.")] = None,
    site: Annotated[str | None, typer.Option()] = None,
    subtype: Annotated[str | None, typer.Option()] = None,
    sex: Annotated[str | None, typer.Option()] = None,
    birth_year: Annotated[int | None, typer.Option()] = None,
    data: DataFolder = None,
) -> None:
    """Start scoring a patient. If no data follows, that is a technical alert."""
    from pydantic import ValidationError

    from moodwatch.events import Profile
    from moodwatch.store.erasure import refuse_erased
    from moodwatch.store.gateways import assign_patients
    from moodwatch.store.records import read_chart

    given = {"timezone": timezone, "site": site, "subtype": subtype, "sex": sex, "birth_year": birth_year}
    changes = {"patient_id": patient_id} | {name: value for name, value in given.items() if value is not None}
    try:
        Profile.model_validate(changes)
    except ValidationError as error:
        raise MoodwatchError(describe_invalid(error.errors())) from None
    with transaction(data) as db:
        refuse_erased(db, [patient_id])
        if gateway:
            assign_patients(db, gateway, [patient_id])
        # Enrolling someone again keeps whatever is not given anew.
        profile = Profile.model_validate(read_chart(db, patient_id).profile.model_dump() | changes)
    _set_status(patient_id, "active", data, profile)


@app.command()
def pause(patient_id: PatientId, data: DataFolder = None) -> None:
    """Keep storing and scoring, but raise no alert until `resume`."""
    _set_status(patient_id, "paused", data)


@app.command()
def resume(patient_id: PatientId, data: DataFolder = None) -> None:
    """Score and alert again, after a pause or a discharge."""
    _set_status(patient_id, "active", data)


@app.command()
def discharge(patient_id: PatientId, data: DataFolder = None) -> None:
    """Stop scoring, and take the patient off every gateway. Their history stays."""
    from moodwatch.store.gateways import unassign_patient

    _set_status(patient_id, "discharged", data)
    with transaction(data) as db:
        unassign_patient(db, patient_id)


@app.command()
def show(patient_id: PatientId, data: DataFolder = None) -> None:
    """Print the patient's latest epochs, scores and alerts."""
    from moodwatch.store.epochs import read_latest_epochs
    from moodwatch.store.records import read_chart
    from moodwatch.store.results import read_alerts, read_scores
    from moodwatch.times import from_us

    with transaction(data) as db:
        _require_known(db, patient_id)
        chart, epochs = read_chart(db, patient_id), read_latest_epochs(db, patient_id, 5)
        scores, alerts = read_scores(db, patient_id)[-5:], read_alerts(db, patient_id)[-5:]
    terminal.out.print(f"{patient_id}: {chart.status}, {chart.profile.timezone}. Times are in UTC.\n")
    shown = "worn", "activity", "heart_rate_bpm", "rmssd_ms", "eda_tonic_us", "temperature_c"
    rows = [
        [f"{from_us(start_us):%F %R}", *(f"{epochs[name][row]:.2f}".replace("nan", "-") for name in shown)]
        for row, start_us in enumerate(epochs.start_us)
    ]
    terminal.print_table(("epoch", *shown), rows)
    terminal.out.print()
    terminal.print_table(
        ("score", "status", "onset risk", "reasons"),
        [
            (f"{s.time:%F %R}", s.status, terminal.risk(s.onset_risk, s.risk_scale), "; ".join(s.reasons))
            for s in scores
        ],
    )
    terminal.out.print()
    terminal.print_table(
        ("alert", "kind", "polarity", "reasons"),
        [(f"{a.time:%F %R}", a.kind, a.polarity or "-", "; ".join(a.reasons)) for a in alerts],
    )


@app.command()
def export(
    patient_id: PatientId,
    out: NewStudy,
    data: DataFolder = None,
) -> None:
    """Write all that is held about a patient, as a study that `replay` can read."""
    from moodwatch.store.export import export_patient

    with snapshot(data) as db:
        _require_known(db, patient_id)
        export_patient(db, patient_id, out)
    terminal.out.print(f"Wrote {out}.")


@app.command()
def erase(
    patient_id: PatientId,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    data: DataFolder = None,
) -> None:
    """Remove a patient from the store for good. Their id can never be used again."""
    from moodwatch.store.erasure import erase_and_scrub
    from moodwatch.times import wall_clock_us
    from moodwatch_streams.resources import open_store

    with transaction(data) as db:
        _require_known(db, patient_id)
    if not yes:
        typer.confirm(f"Erase everything about {patient_id}? This cannot be undone", abort=True)
    rows = erase_and_scrub(open_store(settings_with(data=data)), patient_id, wall_clock_us())
    terminal.out.print(
        f"Erased {rows:,} rows. Backups, and Kafka until its retention ends, still hold copies."
    )


def _require_known(db: "Connection", patient_id: str) -> None:
    from moodwatch.store.erasure import holds_patient

    if not holds_patient(db, patient_id):
        raise MoodwatchError(f"the store holds no patient {patient_id!r}")


def _set_status(
    patient_id: str, status: Literal["active", "paused", "discharged"], data: Path | None, *also: "Input"
) -> None:
    from moodwatch.events import Enrollment
    from moodwatch.times import from_us, wall_clock_us

    if not also:
        with transaction(data) as db:
            _require_known(db, patient_id)
    change = Enrollment(patient_id=patient_id, time=from_us(wall_clock_us()), status=status)
    send([*also, change], settings_with(data=data))
    terminal.out.print(f"{patient_id} is {status}.")
