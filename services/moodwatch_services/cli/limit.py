"""`moodwatch limit ...`"""

import getpass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moodwatch import pipeline
from moodwatch.errors import MoodwatchError
from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import (
    DataFolder,
    existing_store,
    require_known,
    require_names,
    settings_with,
    snapshot,
)

if TYPE_CHECKING:
    from moodwatch.events import LimitChange

app = typer.Typer(help="See and change the safety limits, for the site or one patient.", no_args_is_help=True)
LimitName = Annotated[str, typer.Argument(metavar="NAME", help="As `limit list` shows it.")]
Patient = Annotated[
    str | None, typer.Option(metavar="ID", help="For this patient alone.", show_default="the whole site")
]
Reason = Annotated[str, typer.Option(help="Why. The care teams see it, de-identified.")]
By = Annotated[str | None, typer.Option(metavar="NAME", help="Who decided.", show_default="your login name")]


@app.command("list")
def list_limits(
    patient: Patient = None,
    history: Annotated[bool, typer.Option("--history", help="Show every change instead.")] = False,
    data: DataFolder = None,
) -> None:
    """Show the limits in force, and who changed which, when and why."""
    from moodwatch.events import LIMITS, SYSTEM
    from moodwatch.times import wall_clock_us

    with snapshot(data) as db:
        if patient is not None:
            require_known(db, patient)
        held = pipeline.read_limits(db, patient or SYSTEM, wall_clock_us())
    if history:
        rows = [(c.limit, "reset" if c.is_reset else _value(c.value), _origin(c)) for c in held.changes]
        terminal.print_table(("limit", "to", "set by"), rows)
        return
    terminal.print_table(
        ("limit", "value", "range", "pages on", "set by"),
        [
            (
                name,
                _value(value),
                f"{LIMITS[name].lowest:g} to {LIMITS[name].highest:g}",
                "nothing" if value is None else LIMITS[name].tell(value),
                _origin(change),
            )
            for name, (value, change) in held.in_force.items()
        ],
    )


@app.command("set")
def set_limit(
    name: LimitName,
    value: Annotated[float, typer.Argument(metavar="VALUE", help="In the limit's own unit.")],
    reason: Reason,
    patient: Patient = None,
    by: By = None,
    data: DataFolder = None,
) -> None:
    """Give a limit another value, from now on. A patient's own comes before the site's."""
    _change(name, reason, patient, by, data, value=value)


@app.command()
def off(
    name: LimitName, reason: Reason, patient: Patient = None, by: By = None, data: DataFolder = None
) -> None:
    """Switch a limit off, so that it raises no alert."""
    _change(name, reason, patient, by, data, off=True)


@app.command()
def reset(
    name: LimitName, reason: Reason, patient: Patient = None, by: By = None, data: DataFolder = None
) -> None:
    """Give a patient the site's limit again, or the site the default."""
    _change(name, reason, patient, by, data)


def _change(
    name: str, reason: str, patient: str | None, by: str | None, data: Path | None, **setting: object
) -> None:
    from moodwatch.events import LIMITS, SYSTEM, LimitChange
    from moodwatch.privacy import deidentified
    from moodwatch.times import from_us, wall_clock_us
    from moodwatch_streams.stoppages import require_agreed_clock

    if name not in LIMITS:
        raise MoodwatchError(f"there is no limit {name!r}; they are {', '.join(LIMITS)}")
    if not reason.strip():
        raise MoodwatchError("--reason must say why")
    if patient is not None:
        require_names("a patient's id", [patient])
    if (settings := settings_with(data=data)).clock == "virtual":
        raise MoodwatchError("on a virtual clock, limits come from the study's limit_changes.csv")
    fields = {"patient_id": patient or SYSTEM, "limit": name, "by": by or _login_name(), "note": reason}
    with existing_store(settings) as store:
        require_agreed_clock(store)
        change = deidentified(LimitChange.checked(fields | setting | {"time": from_us(wall_clock_us())}))
        with store.begin() as db:
            before = pipeline.change_limit(db, change)
            after = pipeline.read_limits(db, change.patient_id, wall_clock_us()).in_force[change.limit]
    terminal.out.print(f"{name} is now {_value(after.value)} for {patient or 'the site'}.")
    terminal.out.print(f"It was {_value(before.value)}, set by {_origin(before.change)}.")


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # as in a container whose user has no name
        raise MoodwatchError("say who decided, with --by") from None


def _value(value: float | None) -> str:
    return "off" if value is None else f"{value:g}"


def _origin(change: "LimitChange | None") -> str:
    from moodwatch.events import SYSTEM

    if change is None:
        return "default"
    whom = "the site" if change.patient_id == SYSTEM else "the patient"
    return f"{change.by} for {whom} at {change.time:%F %R} UTC: {' '.join(change.note.split())}"
