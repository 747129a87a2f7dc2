"""`moodwatch route ...`"""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from moodwatch import alerts
from moodwatch.errors import MoodwatchError
from moodwatch.store import care
from moodwatch_services import pager
from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import DataFolder, snapshot, transaction

app = typer.Typer(help="Manage where alerts are sent. There is no route by default.", no_args_is_help=True)
RouteName = Annotated[str, typer.Argument(metavar="ROUTE")]
_ASK = "-"


class Channel(StrEnum):
    pagerduty = "pagerduty"
    webhook = "webhook"
    apprise = "apprise"
    fhir = "fhir"


class Kind(StrEnum):
    onset = "onset"
    review = "review"
    technical = "technical"


@app.command()
def add(
    name: RouteName,
    channel: Annotated[Channel, typer.Argument(help="apprise is for email and chat.")],
    team: Annotated[str | None, typer.Option(help="Page it first for this team's patients.")] = None,
    member: Annotated[str | None, typer.Option(help="Page it when this member's turn comes.")] = None,
    fallback: Annotated[bool, typer.Option("--fallback", help="Page it when no team answers.")] = False,
    every: Annotated[bool, typer.Option("--all", help="Send it every alert at once.")] = False,
    url: Annotated[str | None, typer.Option(help="Asked for if left out. PagerDuty has its own.")] = None,
    secret: Annotated[
        str | None, typer.Option(help="The routing key, signing secret or bearer token; - asks for it.")
    ] = None,
    answer_secret: Annotated[
        str | None, typer.Option(help="The secret of PagerDuty's webhook subscription; - asks for it.")
    ] = None,
    identifier_system: Annotated[
        str | None, typer.Option(help="For FHIR: the URI under which the record knows the patient ids.")
    ] = None,
    kinds: Annotated[list[Kind] | None, typer.Option("--kind", help="Repeat it.", show_default="all")] = None,
    internal: Annotated[bool, typer.Option("--internal", help="It is on your own network.")] = False,
    data: DataFolder = None,
) -> None:
    """Add a route, or replace the one of that name. Open alerts that nobody has answered are sent to it."""
    audiences = {"team": team, "member": member, "fallback": fallback, "all": every}
    if len(chosen := [audience for audience, value in audiences.items() if value]) != 1:
        raise MoodwatchError("say whose route it is, with one of --team, --member, --fallback and --all")
    with snapshot(data) as db:  # before anybody is asked to type a secret
        if team:
            care.require_team(db, team)
        is_stranger = member and not any(member in one.members for one in care.list_teams(db))
    made = pager.new_signing_secret() if channel == "webhook" and not secret else None
    fields = {
        "name": name,
        "channel": channel.value,
        "audience": chosen[0],
        "recipient": team or member,
        "kinds": [kind.value for kind in kinds or ([Kind.onset] if channel == "fhir" else Kind)],
        "address": _given("URL", url or (pager.EVENTS_URL if channel == "pagerduty" else _ASK)),
        "secret": _given("Secret", secret or (_ASK if channel == "pagerduty" else made)),
        "answer_secret": _given("Answer secret", answer_secret),
        "identifier_system": identifier_system,
        "internal": internal,
    }
    pager.check_route(route := alerts.Route.checked(fields))
    with transaction(data) as db:
        care.save_route(db, route)
    terminal.err.print(f"Saved the route. Try it with `moodwatch route test {name}`.")
    if is_stranger:
        terminal.err.print(f"{member} is in no team, and is not paged until then. Check the spelling.")
    if channel == "pagerduty" and not route.answer_secret:
        terminal.err.print(
            "Without --answer-secret, acknowledging in PagerDuty does not stop the escalation."
        )
    if made:
        terminal.err.print("The receiver verifies pages with this secret, which is shown only once:")
        terminal.out.print(made)


@app.command("test")
def try_out(name: RouteName, data: DataFolder = None) -> None:
    """Send a test page that names no patient. FHIR is only asked for its capabilities."""
    from moodwatch_services.settings import ServerSettings
    from moodwatch_streams.settings import load_settings

    with snapshot(data) as db:
        route = care.require_route(db, name)
    if error := pager.send_test_page(route, load_settings(ServerSettings, data=data)).error:
        raise MoodwatchError(f"the test did not get through to {name}: {error}")
    terminal.out.print(f"{name} took the test.")


@app.command()
def retry(name: RouteName, data: DataFolder = None) -> None:
    """Try a route again now, also with what it refused."""
    with transaction(data) as db:
        waiting = care.retry_route(db, name)
    terminal.out.print(f"The pager will try {name} again. Waiting for it: {waiting}.")


@app.command()
def remove(name: RouteName, data: DataFolder = None) -> None:
    """Remove a route, and drop what waits for it."""
    with transaction(data) as db:
        care.remove_route(db, name)
    terminal.out.print(f"Removed the route {name}.")


@app.command("list")
def list_(data: DataFolder = None) -> None:
    """List the routes and their health, without their addresses and secrets."""
    with snapshot(data) as db:
        routes, health = care.list_routes(db), {one.route: one for one in care.channel_health(db)}
    rows = []
    for route, _ in routes:
        own, audience = health[route.name], f"{route.audience} {route.recipient or ''}"
        state = (
            "DOWN" if own.is_down else "up" if own.last_sent_us else "refusing" if own.refused else "unused"
        )
        rows.append(
            (
                route.name,
                route.channel,
                audience,
                ",".join(route.kinds),
                state,
                own.waiting,
                own.refused,
                "; ".join(filter(None, (own.error, own.answer_error))),
            )
        )
    terminal.print_table(
        ("route", "channel", "for", "kinds", "state", "waiting", "refused", "last error"), rows
    )
    if not any(route.audience in ("fallback", "all") and route.reaches_people for route, _ in routes):
        terminal.err.print("There is no fallback route, so nobody is paged for a patient without a team.")


def _given(what: str, value: str | None) -> str | None:
    """Asking keeps a secret out of the shell's history and the list of processes."""
    if value == _ASK:
        value = typer.prompt(what, hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.readline()
    return None if value is None else value.strip()
