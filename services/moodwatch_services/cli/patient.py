"""`moodwatch patient ...`"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from moodwatch import io, pipeline
from moodwatch.errors import InputError, MoodwatchError
from moodwatch.store import access, care
from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import (
    DataFolder,
    NewStudy,
    existing_store,
    require_known,
    require_names,
    send,
    settings_with,
    snapshot,
    transaction,
)

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from moodwatch.events import Enrollment, Profile

app = typer.Typer(help="Enroll, pause, discharge, export and erase patients.", no_args_is_help=True)
PatientId = Annotated[str, typer.Argument(metavar="PATIENT_ID", help="A pseudonym, never a name.")]
Status = Literal["active", "paused", "discharged"]


class Preference(StrEnum):
    all = "all"
    confident = "confident"
    none = "none"


@app.command()
def enroll(
    patient_ids: Annotated[
        list[str] | None, typer.Argument(metavar="PATIENT_ID", help="Pseudonyms, never names.")
    ] = None,
    roster: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="A study's patients.csv. Options fill its empty cells."),
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(help="An IANA zone, such as Europe/Oslo. A new patient needs one.")
    ] = None,
    gateway: Annotated[str | None, typer.Option(help="The gateway that will send their data.")] = None,
    team: Annotated[str | None, typer.Option(help="The team that is paged for them.")] = None,
    preference: Annotated[
        Preference | None, typer.Option(help="Which predictions they want to hear of.")
    ] = None,
    site: Annotated[str | None, typer.Option(help="The clinic, for reports by site.")] = None,
    subtype: Annotated[str | None, typer.Option(help="Of the disorder, such as I or II.")] = None,
    sex: Annotated[str | None, typer.Option()] = None,
    birth_year: Annotated[int | None, typer.Option()] = None,
    data: DataFolder = None,
) -> None:
    """Start scoring patients. If no data follows, that is a technical alert.

    Enrolling somebody again keeps whatever is not given anew, and ends a pause or a discharge.
    """
    from moodwatch.store import refuse_erased
    from moodwatch_streams.profiles import held_profiles
    from moodwatch_streams.stoppages import require_agreed_clock

    if bool(patient_ids) == bool(roster):
        raise MoodwatchError("name the patients, or else give a table of them with --from")
    rows = (
        _read_roster(roster) if roster else [{"patient_id": one} for one in dict.fromkeys(patient_ids or ())]
    )
    require_names("a patient's id", patient_ids := [row["patient_id"] for row in rows])
    options = {"timezone": timezone, "preference": preference and preference.value}
    options |= {"site": site, "subtype": subtype, "sex": sex}
    given = {
        name: value for name, value in {**options, "birth_year": birth_year}.items() if value is not None
    }
    with existing_store(settings := settings_with(data=data)) as store:
        require_agreed_clock(store)
        held = held_profiles(settings, store)
        with store.begin() as db:
            refuse_erased(db, patient_ids)
            profiles = [_changed_profile(held.current(db, row["patient_id"]), given | row) for row in rows]
            if gateway is not None:
                access.assign_patients(db, gateway, patient_ids)
            if team is not None:
                care.assign_team(db, team, patient_ids)
    send([*profiles, *(_enrollment(one, "active") for one in patient_ids)], settings)
    who = f"{patient_ids[0]} is" if len(patient_ids) == 1 else f"{len(patient_ids):,} patients are"
    terminal.out.print(f"{who} active.")


@app.command()
def pause(patient_id: PatientId, data: DataFolder = None) -> None:
    """Keep storing and scoring, but raise no alert until `resume`."""
    _set_status(patient_id, "paused", data)


@app.command()
def resume(patient_id: PatientId, data: DataFolder = None) -> None:
    """Score and alert again, after a pause or a discharge."""
    _set_status(patient_id, "active", data)
    with snapshot(data) as db:
        if not access.gateways_of(db, patient_id):
            terminal.err.print("No gateway may send their data over HTTP; see `moodwatch gateway assign`.")


@app.command()
def discharge(patient_id: PatientId, data: DataFolder = None) -> None:
    """Stop scoring, and take the patient off every gateway. Their history stays."""
    _set_status(patient_id, "discharged", data)
    with transaction(data) as db:
        access.unassign_patient(db, patient_id)


@app.command()
def show(patient_id: PatientId, data: DataFolder = None) -> None:
    """Print the patient's latest epochs, scores and alerts."""
    from moodwatch.store.data import read_alerts, read_chart, read_latest_epochs, read_scores
    from moodwatch.times import from_us

    with snapshot(data) as db:
        require_known(db, patient_id)
        chart = read_chart(db, patient_id, ["profile", "zone_change", "enrollment"])
        team, gateways = care.teams_of(db, [patient_id]).get(patient_id), access.gateways_of(db, patient_id)
        epochs = read_latest_epochs(db, patient_id, 5)
        scores, alerts = read_scores(db, patient_id)[-5:], read_alerts(db, patient_id)[-5:]
    terminal.out.print(f"{patient_id}: {chart.status}, {chart.profile.timezone}. Times are in UTC.")
    terminal.out.print(f"Team: {team or 'none'}. Gateways: {', '.join(gateways) or 'none'}.\n")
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
        ("alert", "kind", "polarity", "status", "reasons"),
        [(f"{a.time:%F %R}", a.kind, a.polarity or "-", a.status, "; ".join(a.reasons)) for a in alerts],
    )


@app.command()
def export(patient_id: PatientId, out: NewStudy, data: DataFolder = None) -> None:
    """Write all that is held about a patient, as a study that `replay` can read."""
    with snapshot(data) as db:
        _require_held(db, patient_id)
        pipeline.export_patient(db, patient_id, out)
    terminal.out.print(f"Wrote {out}.")


@app.command()
def erase(
    patient_id: PatientId,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    data: DataFolder = None,
) -> None:
    """Remove a patient from the store for good. Their id can never be used again."""
    from moodwatch.store import erase_and_scrub
    from moodwatch.times import wall_clock_us

    with snapshot(data) as db:
        _require_held(db, patient_id)
    if not yes:
        typer.confirm(f"Erase everything about {patient_id}? This cannot be undone", abort=True)
    with existing_store(settings_with(data=data)) as store:
        rows = erase_and_scrub(store, patient_id, wall_clock_us())
    terminal.out.print(
        f"Erased {rows:,} rows. Backups, and Kafka until its retention ends, still hold copies."
    )


def _require_held(db: "Connection", patient_id: str) -> None:
    """A rejected record that names them may be all that there is."""
    from moodwatch.events import SYSTEM
    from moodwatch.store import holds_patient
    from moodwatch.store.data import names_by_rejection

    is_held = holds_patient(db, patient_id) or any(patient_id in names for _, names in names_by_rejection(db))
    if patient_id == SYSTEM or not is_held:
        raise MoodwatchError(f"the store holds no patient {patient_id!r}")


def _read_roster(path: Path) -> list[dict[str, Any]]:
    notices: list[str] = []
    rows = io.read_patients(path, notices)
    for notice in notices:
        terminal.err.print(notice)
    if not rows:
        raise InputError(path, "holds no patients")
    return rows


def _changed_profile(earlier: "Profile | None", changes: dict[str, Any]) -> "Profile":
    from moodwatch.events import Profile

    if not earlier and "timezone" not in changes:
        raise MoodwatchError(f"{changes['patient_id']} needs a time zone, such as --timezone Europe/Oslo")
    return Profile.checked({**(dict(earlier) if earlier else {}), **changes})


def _enrollment(patient_id: str, status: Status) -> "Enrollment":
    from moodwatch.events import Enrollment
    from moodwatch.times import from_us, wall_clock_us

    return Enrollment(patient_id=patient_id, time=from_us(wall_clock_us()), status=status)


def _set_status(patient_id: str, status: Status, data: Path | None) -> None:
    from moodwatch_streams.stoppages import require_agreed_clock

    with snapshot(data) as db:
        require_known(db, patient_id)
        require_agreed_clock(db.engine)
    send([_enrollment(patient_id, status)], settings_with(data=data))
    terminal.out.print(f"{patient_id} is {status}.")
