"""Turns the alerts on the pager's agenda into deliveries."""

from collections import defaultdict

from sqlalchemy import Connection

from moodwatch.alerts.routing import Page, plan_pages
from moodwatch.events import Action
from moodwatch.store.deliveries import Delivery, queue_deliveries, read_deliveries
from moodwatch.store.pagings import lock_due_pagings, write_pagings
from moodwatch.store.pseudonyms import give_pseudonyms
from moodwatch.store.results import find_alerts
from moodwatch.store.routes import list_routes
from moodwatch.store.teams import list_teams, teams_of
from moodwatch.times import SECOND_US, from_us, to_us

_ALERTS_PER_STEP = 512
_WAKE_AGAIN_US = 5 * SECOND_US  # in case this pager dies before it has woken the alert


def plan_deliveries(db: Connection, now_us: int) -> list[Action]:
    """Returns the actions that end the snoozes which have run out."""
    if not (due := lock_due_pagings(db, now_us, _ALERTS_PER_STEP)):
        return []
    patient_ids = {paging.patient_id for paging in due}
    alerts = find_alerts(db, [(paging.patient_id, paging.alert_id) for paging in due])
    routes = [route for route, _ in list_routes(db)]
    members = {route.name: route.recipient for route in routes if route.audience == "member"}
    teams, team_names = {team.name: team for team in list_teams(db)}, teams_of(db, patient_ids)
    queued = defaultdict(list)
    for earlier in read_deliveries(db, *patient_ids):
        queued[earlier.alert_id].append(Page(earlier.route, earlier.round, earlier.event))

    planned, wakes = [], []
    deliveries: list[Delivery] = []
    for paging in due:
        alert, key = alerts[paging.alert_id], paging[:2]
        team = teams.get(team_names.get(alert.patient_id, ""))
        next_rung_us = paging.next_rung_us if paging.round == alert.round else 0
        plan = plan_pages(alert, team, routes, queued[alert.alert_id], next_rung_us, now_us)
        deliveries += (
            Delivery(*key, route, paging_round, event, members.get(route), "pending", 0, now_us, 0)
            for route, paging_round, event in plan.pages
        )
        due_us = plan.look_again_us
        if until := alert.snoozed_until:
            due_us = to_us(until)
            if due_us <= now_us:
                due_us = now_us + _WAKE_AGAIN_US
                wakes.append(
                    Action(
                        patient_id=alert.patient_id, time=from_us(now_us), act="wake", alert_id=alert.alert_id
                    )
                )
        planned.append(
            paging._replace(
                due_us=due_us, round=alert.round, next_rung_us=plan.next_rung_us, unrouted=plan.unrouted
            )
        )
    give_pseudonyms(db, {delivery.patient_id for delivery in deliveries})
    queue_deliveries(db, deliveries)
    write_pagings(db, planned)
    return wakes
