"""`moodwatch account ...` and `moodwatch audit`"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moodwatch.store import access, care
from moodwatch_services import console
from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import DataFolder, existing_store, require_names, settings_with, snapshot

if TYPE_CHECKING:
    from sqlalchemy import Connection

app = typer.Typer(help="Manage who may sign in to the console.", no_args_is_help=True)
AccountName = Annotated[str, typer.Argument(metavar="NAME", help="As it stands in the lists of teams.")]


@app.command()
def add(
    name: AccountName,
    coordinator: Annotated[
        bool, typer.Option("--coordinator", help="Sees every patient, also those with no team.")
    ] = False,
    data: DataFolder = None,
) -> None:
    """Make an account, and print a link that signs it in once, so that its owner can choose a password."""
    require_names("an account's name", [name])
    with _managing(data, f"added {'coordinator' if coordinator else 'clinician'} {name}") as db:
        access.add_account(db, access.Account(name, coordinator=coordinator))
        url = _link(db, name)
    terminal.out.print(url)


@app.command()
def reset(name: AccountName, data: DataFolder = None) -> None:
    """Void the account's password and sessions, enable and unlock it, and print a new one-time link."""
    with _managing(data, f"reset {name}") as db:
        access.change_account(db, name, password_hash=None, disabled=False)
        access.forgive_attempts(db, name)
        url = _link(db, name)
    terminal.out.print(url)


@app.command()
def password(name: AccountName, data: DataFolder = None) -> None:
    """Set the account's password, which is asked for, or read from a pipe."""
    with _managing(data) as db:  # before anybody is asked to type it twice
        access.require_account(db, name)
    if sys.stdin.isatty():
        typed = typer.prompt("Password", hide_input=True, confirmation_prompt=True)
    else:
        typed = sys.stdin.readline().rstrip("\r\n")
    password_hash = console.hash_password(typed, name)
    with _managing(data, f"set the password of {name}") as db:
        access.change_account(db, name, password_hash=password_hash)
        access.forgive_attempts(db, name)
    terminal.out.print(f"{name} has a new password, and is signed out everywhere.")


@app.command()
def role(
    name: AccountName,
    coordinator: Annotated[bool, typer.Option("--coordinator/--clinician", show_default=False)],
    data: DataFolder = None,
) -> None:
    """A clinician sees their teams' patients. A coordinator sees every patient."""
    new_role = "coordinator" if coordinator else "clinician"
    with _managing(data, f"made {name} a {new_role}") as db:
        access.change_account(db, name, coordinator=coordinator)
    terminal.out.print(f"{name} is a {new_role}.")


@app.command()
def disable(name: AccountName, data: DataFolder = None) -> None:
    """Sign the account out, refuse it, stop paging it and end its snoozes. The name stays taken."""
    with _managing(data, f"disabled {name}") as db:
        access.change_account(db, name, disabled=True)
    terminal.out.print(f"{name} is disabled.")


@app.command("list")
def list_(data: DataFolder = None) -> None:
    """List the accounts, with their teams."""
    with snapshot(data) as db:
        teams = care.list_teams(db)
    with _managing(data) as db:
        rows = [
            (
                account.name,
                "coordinator" if account.coordinator else "clinician",
                "disabled" if account.disabled else "active" if account.password_hash else "no password yet",
                ", ".join(team.name for team in teams if account.name in team.members) or "-",
            )
            for account in access.list_accounts(db)
        ]
    terminal.print_table(("account", "role", "state", "teams"), rows)


def audit(
    days: Annotated[int, typer.Option(min=1, max=36500, help="How far back to go.")] = 30,
    account: Annotated[str | None, typer.Option(metavar="NAME", help="Only what this account did.")] = None,
    patient: Annotated[
        str | None, typer.Option(metavar="PATIENT_ID", help="Only about this patient.")
    ] = None,
    data: DataFolder = None,
) -> None:
    """Print who saw and did what in the console. Times are in UTC."""
    from moodwatch.times import DAY_US, from_us, wall_clock_us

    with snapshot(data) as db:
        patient_ids = access.patients_by_mark(db) | {None: "-"}
    with _managing(data) as db:
        entries = access.read_entries(db, wall_clock_us() - days * DAY_US, account, patient)
    terminal.print_table(
        ("time", "account", "address", "patient", "action"),
        (
            (f"{from_us(time_us):%F %T}", name, address, patient_ids.get(mark, "(not in the store)"), action)
            for time_us, name, address, action, mark in entries
        ),
    )
    if not entries:
        terminal.err.print(f"Nothing matches in the last {days} days. Names and ids must be exact.")


@contextmanager
def _managing(data: Path | None, change: str | None = None) -> Iterator["Connection"]:
    """The store that holds the accounts. Without a `change` for the audit log, it is only read."""
    from moodwatch.store import reading
    from moodwatch.times import wall_clock_us

    settings = settings_with(data=data)
    with existing_store(settings) as own:
        store = console.open_access_store(settings, own)
        with store.begin() if change else reading(store) as db:
            yield db
            if change:
                access.record(db, wall_clock_us(), "(command)", "-", change)


def _link(db: "Connection", name: str) -> str:
    from moodwatch.times import wall_clock_us
    from moodwatch_services.settings import ServerSettings
    from moodwatch_streams.settings import load_settings

    url = load_settings(ServerSettings).console_url
    return f"{url}/sign-in?next=/password&link={access.issue_link(db, name, wall_clock_us())}"
