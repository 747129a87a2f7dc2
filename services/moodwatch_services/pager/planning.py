"""Turns the alerts on the pager's agenda into deliveries, and ends snoozes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from sqlalchemy import Connection

from moodwatch.alerts import Page, Plan, Route, Team, plan_pages
from moodwatch.events import SYSTEM, Action, Alert
from moodwatch.pipeline import take_actions
from moodwatch.store.access import Account, list_accounts
from moodwatch.store.care import (
    Delivery,
    give_pseudonyms,
    list_routes,
    list_teams,
    lock_due_escalations,
    read_deliveries,
    teams_of,
    write_deliveries,
    write_escalations,
)
from moodwatch.store.data import find_alerts, lock_progress
from moodwatch.times import MINUTE_US, SECOND_US, from_us, to_us

_ALERTS_PER_STEP = 512
_PATIENCE_US = 2 * MINUTE_US  # with a failing route, so that a restart of it calls nobody else
_WAKE_AGAIN_US = 5 * SECOND_US  # in case this pager dies before it has woken the alert
_CUT_SHORT = "ended early, because its owner is disabled or no longer in the patient's team"


def plan_deliveries(db: Connection, now_us: int) -> list[Alert]:
    """Returns the alerts whose snooze must end, because it has run out or has lost its owner."""
    if not (due := lock_due_escalations(db, now_us, _ALERTS_PER_STEP)):
        return []
    patient_ids = {escalation.patient_id for escalation in due}
    alerts = find_alerts(db, [(escalation.patient_id, escalation.alert_id) for escalation in due])
    conditions = list_routes(db)
    routes = {route.name: route for route, _ in conditions}
    failing = {route.name for route, condition in conditions if condition.failures}
    accounts = {account.name: account for account in list_accounts(db)}
    disabled = {account.name for account in accounts.values() if account.disabled}
    teams = {team.name: team.without(disabled) for team in list_teams(db)}
    team_names = teams_of(db, patient_ids)
    queued: defaultdict[str, dict[Page, Delivery]] = defaultdict(dict)
    for delivery in read_deliveries(db, *patient_ids):
        queued[delivery.alert_id][delivery.page] = delivery

    planned, to_wake = [], []
    deliveries: list[Delivery] = []
    for escalation in due:
        alert, earlier = alerts[escalation.alert_id], queued[escalation.alert_id]
        team = teams.get(team_names.get(alert.patient_id, ""))
        patience_us = 0 if escalation.rerouted else _PATIENCE_US
        stuck = {
            one.route
            for one in _on_their_way(alert, earlier.values())
            if one.route in failing and one.queued_us + patience_us <= now_us
        }
        plan = plan_pages(
            alert,
            team,
            list(routes.values()),
            {page: delivery.status for page, delivery in earlier.items()},
            now_us,
            failing=stuck,
            was_unreached=escalation.unreached or bool(stuck),
        )
        changed = {page: earlier[page]._replace(state="withdrawn") for page in plan.withdrawn}
        changed |= {page: _new_delivery(alert, routes[page.route], page, now_us) for page in plan.pages}
        deliveries += changed.values()
        due_us = _next_look_us(plan, _on_their_way(alert, (earlier | changed).values()), now_us)
        if until := alert.snoozed_until:
            due_us = to_us(until)
            if due_us <= now_us or _has_lost_owner(alert, team, teams, accounts):
                due_us = now_us + _WAKE_AGAIN_US
                to_wake.append(alert)
        planned.append(
            escalation._replace(
                due_us=due_us, unrouted=plan.unrouted, unreached=plan.unreached, rerouted=False
            )
        )
    give_pseudonyms(db, {delivery.patient_id for delivery in deliveries})
    write_deliveries(db, deliveries)
    write_escalations(db, planned)
    return to_wake


def end_snoozes(db: Connection, snoozed: Sequence[Alert], now_us: int) -> None:
    """Leaves alone an alert that somebody has acted on since it was planned."""
    lock_progress(db, "actions", 0)
    current = find_alerts(db, [(alert.patient_id, alert.alert_id) for alert in snoozed])
    unchanged = (alert for alert in snoozed if current.get(alert.alert_id) == alert)
    take_actions(db, [action for alert in unchanged for action in _waking(alert, now_us)])


def _on_their_way(alert: Alert, deliveries: Iterable[Delivery]) -> list[Delivery]:
    """The pages that are to call somebody to the alert, and have not arrived."""
    waiting = (one for one in deliveries if one.state == "pending" and one.audience)
    return [
        one for one in waiting if alert.awaits_answer and (one.round, one.event) == (alert.round, "trigger")
    ]


def _next_look_us(plan: Plan, on_their_way: Iterable[Delivery], now_us: int) -> int | None:
    """A route that rests tries no page, so no failed attempt would bring the alert back."""
    looks_us = [max(one.queued_us + _PATIENCE_US, now_us + MINUTE_US) for one in on_their_way]
    return min(filter(None, [plan.look_again_us, *looks_us]), default=None)


def _new_delivery(alert: Alert, route: Route, page: Page, now_us: int) -> Delivery:
    audience, recipient = route.addressee or (None, None)
    member, team = (recipient, None) if audience == "member" else (None, recipient)
    return Delivery(
        alert.patient_id, alert.alert_id, *page, member, "pending", 0, now_us, 0, audience=audience, team=team
    )


def _has_lost_owner(
    alert: Alert, team: Team | None, teams: Mapping[str, Team], accounts: Mapping[str, Account]
) -> bool:
    owner = alert.history[-1].owner or ""
    account = accounts.get(owner)
    if account and (account.disabled or account.coordinator or alert.patient_id == SYSTEM):
        return account.disabled
    if team:
        return owner not in team.members
    # Of a name that only an import has brought, nothing is known.
    return account is not None or any(owner in other.members for other in teams.values())


def _waking(alert: Alert, now_us: int) -> Iterator[Action]:
    """A snooze that has time left is first shortened, which puts the reason in the alert's history."""
    about = {"patient_id": alert.patient_id, "alert_id": alert.alert_id}
    now, snooze = from_us(now_us), alert.history[-1]
    if snooze.until and snooze.until > now:
        shorter = {"by": SYSTEM, "owner": snooze.owner, "note": _CUT_SHORT, "until": now}
        yield Action.checked({**about, **shorter, "act": "snooze", "time": from_us(now_us - 1)})
    yield Action.checked({**about, "act": "wake", "time": now})
