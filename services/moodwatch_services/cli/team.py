"""`moodwatch team ...`"""

from typing import Annotated

import typer

from moodwatch import alerts
from moodwatch.errors import MoodwatchError
from moodwatch.store import access, care
from moodwatch_services import console
from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import (
    DataFolder,
    PatientIds,
    assigning,
    existing_store,
    settings_with,
    snapshot,
    transaction,
)

app = typer.Typer(help="Manage care teams: who is paged, in what order, and when.", no_args_is_help=True)
TeamName = Annotated[str, typer.Argument(metavar="TEAM")]


@app.command()
def add(
    name: TeamName,
    members: Annotated[
        list[str] | None, typer.Option("--member", help="Repeat it, in the order in which they are paged.")
    ] = None,
    hours: Annotated[
        str | None, typer.Option(help="Such as 'mon-fri 08:00-17:00'.", show_default="always")
    ] = None,
    timezone: Annotated[str | None, typer.Option(help="The IANA zone of those hours.")] = None,
    escalate_after_min: Annotated[
        int | None, typer.Option(help="Working minutes until the next in line is paged.", show_default="60")
    ] = None,
    data: DataFolder = None,
) -> None:
    """Make a team. For one that exists, change what is given and keep the rest."""

    given = {"members": members or None, "timezone": timezone, "escalate_after_min": escalate_after_min}
    changes: dict[str, object] = {field: value for field, value in given.items() if value is not None}
    if hours is not None:
        changes["hours"] = None if hours.strip().lower() == "always" else alerts.Hours.parse(hours)
    with transaction(data) as db:
        earlier = next((team for team in care.list_teams(db) if team.name == name), None)
        if changes.get("hours") and timezone is None and not (earlier and earlier.hours):
            raise MoodwatchError("working hours need --timezone, such as Europe/Oslo")
        care.save_team(db, alerts.Team.checked({**(dict(earlier) if earlier else {"name": name}), **changes}))
    terminal.out.print(f"{'Changed' if earlier else 'Made'} the team {name}.")


@app.command()
def assign(name: TeamName, patient_ids: PatientIds, data: DataFolder = None) -> None:
    """Make these patients the team's, and no other's."""
    with assigning(patient_ids, data) as db:
        care.assign_team(db, name, patient_ids)
    terminal.out.print(f"{name} now looks after {', '.join(patient_ids)}.")


@app.command()
def unassign(patient_ids: PatientIds, data: DataFolder = None) -> None:
    """Leave these patients without a team."""
    with transaction(data) as db:
        if without := set(patient_ids) - care.teams_of(db, patient_ids).keys():
            raise MoodwatchError(f"{min(without)!r} has no team, so nothing was changed")
        care.assign_team(db, None, patient_ids)
    terminal.out.print(f"Alerts for {', '.join(patient_ids)} now take the fallback route.")


@app.command()
def remove(name: TeamName, data: DataFolder = None) -> None:
    """Remove a team that has no patients and no routes."""
    with transaction(data) as db:
        for route, _ in care.list_routes(db):
            if (route.audience, route.recipient) == ("team", name):
                raise MoodwatchError(f"{name!r} still has the route {route.name!r}; remove that first")
        care.remove_team(db, name)
    terminal.out.print(f"Removed the team {name}.")


@app.command("list")
def list_(data: DataFolder = None) -> None:
    """List the teams. A member who is disabled or has no route is passed over when an alert escalates."""
    from moodwatch.store import reading

    with snapshot(data) as db:
        teams, patients = care.list_teams(db), care.count_patients(db)
        reachable = {route.recipient for route, _ in care.list_routes(db) if route.audience == "member"}
    settings = settings_with(data=data)
    with existing_store(settings) as store, reading(console.open_access_store(settings, store)) as db:
        disabled = access.disabled_names(db)

    def shown(member: str) -> str:
        return member + (
            " (disabled)" if member in disabled else "" if member in reachable else " (no route)"
        )

    rows = [
        (
            team.name,
            patients.get(team.name, 0),
            f"{team.hours} {team.timezone}" if team.hours else "always",
            f"{team.escalate_after_min} min",
            ", ".join(map(shown, team.members)),
        )
        for team in teams
    ]
    terminal.print_table(("team", "patients", "hours", "escalates after", "members"), rows)
