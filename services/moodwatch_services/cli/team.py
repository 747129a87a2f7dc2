"""`moodwatch team ...`"""

from typing import Annotated

import typer

from moodwatch.errors import MoodwatchError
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

    from moodwatch.alerts import Hours, Team
    from moodwatch.store.care import list_teams, save_team

    given = {"members": members or None, "timezone": timezone, "escalate_after_min": escalate_after_min}
    changes: dict[str, object] = {field: value for field, value in given.items() if value is not None}
    if hours is not None:
        changes["hours"] = None if hours.strip().lower() == "always" else Hours.parse(hours)
    with transaction(data) as db:
        earlier = next((team for team in list_teams(db) if team.name == name), None)
        if changes.get("hours") and timezone is None and not (earlier and earlier.hours):
            raise MoodwatchError("working hours need --timezone, such as Europe/Oslo")
        save_team(db, Team.checked({**(dict(earlier) if earlier else {"name": name}), **changes}))
    terminal.out.print(f"{'Changed' if earlier else 'Made'} the team {name}.")


@app.command()
def assign(name: TeamName, patient_ids: PatientIds, data: DataFolder = None) -> None:
    """Make these patients the team's, and no other's."""
    from moodwatch.store.care import assign_team

    with assigning(patient_ids, data) as db:
        assign_team(db, name, patient_ids)
    terminal.out.print(f"{name} now looks after {', '.join(patient_ids)}.")


@app.command()
def unassign(patient_ids: PatientIds, data: DataFolder = None) -> None:
    """Leave these patients without a team."""
    from moodwatch.store.care import assign_team, teams_of

    with transaction(data) as db:
        if without := set(patient_ids) - teams_of(db, patient_ids).keys():
            raise MoodwatchError(f"{min(without)!r} has no team, so nothing was changed")
        assign_team(db, None, patient_ids)
    terminal.out.print(f"Alerts for {', '.join(patient_ids)} now take the fallback route.")


@app.command()
def remove(name: TeamName, data: DataFolder = None) -> None:
    """Remove a team that has no patients and no routes."""
    from moodwatch.store.care import list_routes, remove_team

    with transaction(data) as db:
        for route, _ in list_routes(db):
            if (route.audience, route.recipient) == ("team", name):
                raise MoodwatchError(f"{name!r} still has the route {route.name!r}; remove that first")
        remove_team(db, name)
    terminal.out.print(f"Removed the team {name}.")


@app.command("list")
def list_(data: DataFolder = None) -> None:
    """List the teams. A member who is disabled or has no route is passed over when an alert escalates."""
    from moodwatch.store import reading
    from moodwatch.store.access import disabled_names
    from moodwatch.store.care import count_patients, list_routes, list_teams
    from moodwatch_services.console import open_access_store

    with snapshot(data) as db:
        teams, patients = list_teams(db), count_patients(db)
        reachable = {route.recipient for route, _ in list_routes(db) if route.audience == "member"}
    settings = settings_with(data=data)
    with existing_store(settings) as store, reading(open_access_store(settings, store)) as db:
        disabled = disabled_names(db)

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
