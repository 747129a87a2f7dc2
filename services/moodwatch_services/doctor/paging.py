"""Whether an onset alert would reach somebody who can open it. Nothing is sent."""

from collections.abc import Collection, Iterator, Sequence
from urllib.parse import urlsplit

from sqlalchemy import Connection

from moodwatch.alerts import Route, Team
from moodwatch.errors import MoodwatchError
from moodwatch.store import SQLITE_FILE
from moodwatch.store.access import Account, list_accounts
from moodwatch.store.care import channel_health, list_routes, list_teams, unreached_alerts
from moodwatch_services.console import access_folder
from moodwatch_services.doctor.findings import Finding, failed, ok, warning
from moodwatch_services.doctor.store import read_with
from moodwatch_services.doctor.workers import count_monitored
from moodwatch_services.pager import check_route, check_url, written_addresses
from moodwatch_services.settings import ServerSettings

_ADD_FALLBACK = "Add one with `moodwatch route add NAME CHANNEL --fallback`."


def check(db: Connection, settings: ServerSettings) -> Iterator[Finding]:
    if settings.clock == "virtual":
        yield warning("a virtual clock pages nobody", "Unless this is a rehearsal, unset MOODWATCH_CLOCK.")
        return
    routes, teams, patients = [route for route, _ in list_routes(db)], list_teams(db), count_monitored(db)
    accounts = _accounts(db, settings)
    disabled = {account.name for account in accounts if account.disabled}
    yield from _check_coverage(routes, [team.without(disabled) for team in teams], patients)
    yield from _check_routes(routes, teams, disabled)
    yield from _check_deliveries(db)
    yield from _check_accounts(accounts, teams, patients)
    yield from _check_addresses(settings)


def _check_coverage(
    routes: Sequence[Route], teams: Sequence[Team], patients: dict[str | None, int]
) -> Iterator[Finding]:
    audiences = {(r.audience, r.recipient) for r in routes if r.reaches_people and "onset" in r.kinds}
    with_routes = {
        team.name
        for team in teams
        if audiences & {("team", team.name), *(("member", member) for member in team.members)}
    }
    if audiences & {("fallback", None), ("all", None)}:
        yield ok(f"an onset alert has a route for every patient: {sum(patients.values()):,}")
    elif unreached := sum(count for team, count in patients.items() if team not in with_routes):
        yield failed(f"patients whose onset alerts have no route to anybody: {unreached:,}", _ADD_FALLBACK)
    else:
        yield warning("no route takes the onset alerts that no team answers", _ADD_FALLBACK)
    if None in patients:
        yield warning(
            f"patients without a team: {patients[None]:,}",
            "The console's Patients page shows who. Use `moodwatch team assign`.",
        )


def _check_routes(
    routes: Sequence[Route], teams: Sequence[Team], disabled: Collection[str]
) -> Iterator[Finding]:
    members = {member for team in teams for member in team.members}
    for route in routes:
        try:
            check_route(route)
        except MoodwatchError as error:
            yield failed(f"the route {route.name}: {error}", "Mend that, or replace the route.")
        if route.audience == "member" and route.recipient not in members:
            yield warning(
                f"the route {route.name} is for {route.recipient}, who is in no team, so it is never paged",
                "Check the spelling against `moodwatch team list`.",
            )
        elif route.audience == "member" and route.recipient in disabled:
            yield warning(
                f"the route {route.name} is for {route.recipient}, who is disabled, so it is never paged",
                "Remove the route, or enable the account with `moodwatch account reset`.",
            )
        if route.channel == "pagerduty" and route.answer_secret is None:
            yield warning(
                f"the route {route.name} has no --answer-secret, so PagerDuty's acknowledgements are lost",
                "Add the route again with the secret of its webhook subscription.",
            )


def _check_deliveries(db: Connection) -> Iterator[Finding]:
    for channel in channel_health(db):
        retry = f"then run `moodwatch route retry {channel.route}`."
        if channel.is_down:
            yield failed(
                f"the route {channel.route} is down: {channel.error}", f"Mend the destination, {retry}"
            )
        elif channel.refused:
            yield warning(
                f"messages refused by the route {channel.route}: {channel.refused:,} ({channel.refusal})",
                f"A patient's page in the console shows theirs. Mend the cause, {retry}",
            )
        if channel.answer_error:
            yield failed(
                f"PagerDuty's acknowledgements on the route {channel.route} are lost: {channel.answer_error}",
                f"Check its secret, that the subscription's URL ends in /v1/pagerduty/{channel.route},"
                " and that PagerDuty has not suspended it.",
            )
    if unreached := unreached_alerts(db):
        yield failed(
            f"unanswered alerts whose pages have reached nobody who is responsible: {unreached:,}",
            "Answer them in the console, and see `moodwatch route list`.",
        )


def _accounts(db: Connection, settings: ServerSettings) -> list[Account]:
    if settings.database_url:
        return list_accounts(db)
    own = settings.model_copy(update={"data": access_folder(settings)})
    is_made = (own.data / SQLITE_FILE).exists()
    return list(read_with(own, lambda access, _: iter(list_accounts(access)))) if is_made else []


def _check_accounts(
    accounts: Sequence[Account], teams: Sequence[Team], patients: dict[str | None, int]
) -> Iterator[Finding]:
    active = {account.name: account for account in accounts if not account.disabled}
    if any(account.coordinator for account in active.values()):
        return
    seen = {team.name for team in teams if active.keys() & team.members}
    if unseen := sum(count for team, count in patients.items() if team not in seen):
        yield failed(
            f"patients whom no account may see, so nobody can open their pages' links: {unseen:,}",
            "Run `moodwatch account add` for their teams' members, or for a --coordinator.",
        )


def _check_addresses(settings: ServerSettings) -> Iterator[Finding]:
    hosts = written_addresses(urlsplit(settings.console_url).hostname or "")
    if any(host.is_loopback or host.is_unspecified for host in hosts):
        yield warning(
            "the link in a page opens only on this machine",
            "Set MOODWATCH_CONSOLE_URL to the address at which clinicians reach the console.",
        )
    if settings.heartbeat_url is None:
        yield warning(
            "nothing outside would notice if the whole site stopped",
            "Set MOODWATCH_HEARTBEAT_URL to a monitor that alarms when its requests stop.",
        )
        return
    try:
        check_url(settings.heartbeat_url.get_secret_value(), internal=True)
    except MoodwatchError as error:
        yield failed(f"MOODWATCH_HEARTBEAT_URL: {error}", "Mend it, or the pager will not start.")
