"""The pager's transactions. A delivery stays pending until its destination has said yes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, Engine

from moodwatch.alerts import Route
from moodwatch.events import SYSTEM, Action, Alert
from moodwatch.pipeline import take_actions
from moodwatch.store import reading
from moodwatch.store.care import (
    Addressed,
    Condition,
    Delivery,
    due_deliveries,
    earliest_escalation_us,
    forget_closed,
    is_stand_in,
    list_routes,
    look_again,
    read_deliveries,
    release_closings,
    routes_with_due_deliveries,
    write_condition,
    write_deliveries,
)
from moodwatch.store.data import Progress, find_alerts, lock_progress, write_progress
from moodwatch.times import MAX_TIME_US, from_us
from moodwatch_services.console import copy_accounts
from moodwatch_services.pager import retries
from moodwatch_services.pager.messages import Message, Reply, page_id
from moodwatch_services.pager.planning import end_snoozes, plan_deliveries
from moodwatch_services.pager.settings import PagerSettings


@dataclass
class Batch:
    """Deliveries for one route, which no other pager takes until their lease runs out."""

    route: Route
    condition: Condition
    deliveries: list[Delivery]
    references: list[str]
    messages: list[Message]
    replies: dict[int, Reply] = field(default_factory=dict)

    @property
    def is_routine(self) -> bool:
        """All went well, on a route that was well. Nothing then waits for it to be written up."""
        sent = sum(reply.outcome == "sent" for reply in self.replies.values())
        return sent == len(self.messages) and not self.condition.failures


def claim(store: Engine, settings: PagerSettings, busy: Collection[str], now_us: int) -> list[Batch]:
    """Plans what has fallen due, and takes what may be sent now on the routes that are not `busy`."""
    copy_accounts(store, now_us)
    with reading(store) as db:
        if (earliest_escalation_us(db) or MAX_TIME_US) > now_us and not _ready_routes(db, busy, now_us):
            return []
    with store.begin() as db:
        _take_turn(db)
        to_wake = plan_deliveries(db, now_us)
        batches = [_claim(db, settings, *ready, now_us) for ready in _ready_routes(db, busy, now_us)]
    if to_wake:  # apart, since the alerter takes a patient's state first and their agenda second
        with store.begin() as db:
            end_snoozes(db, to_wake, now_us)
    return [batch for batch in batches if batch.deliveries]


def settle(store: Engine, batches: Sequence[Batch], now_us: int) -> None:
    """Records how the attempts went. Doing so twice does no harm."""
    with store.begin() as db:
        _take_turn(db)
        routes = {route.name: (route, condition) for route, condition in list_routes(db)}
        receipts, to_plan = [], set()
        for batch in batches:
            route, condition = routes.get(batch.route.name, (None, None))
            if condition and route == batch.route:  # else it has been removed or replaced meanwhile
                replies = list(batch.replies.values())
                condition = retries.route_after(condition, batch.condition, replies, now_us)
                write_condition(db, route.name, condition)
                routes[route.name] = route, condition
            settled = _settle(db, batch, now_us)
            receipts += [_receipt(one, now_us) for one in settled if _has_reached_someone(one, batch.route)]
            to_plan |= {one.key[:2] for one in settled if _changes_plan(one)}
        if receipts:
            take_actions(db, receipts)
        look_again(db, to_plan, now_us)


def sign_on(store: Engine, now_us: int) -> None:
    """Without this mark, a pager that has stopped would show only once an alert was overdue."""
    with store.begin() as db:
        write_progress(db, "pager", 0, Progress(through_us=now_us))


def _take_turn(db: Connection) -> None:
    """Pagers take turns at the store, though not at sending. An erasure waits for the turn to end."""
    lock_progress(db, "pager", 0)


def _ready_routes(db: Connection, busy: Collection[str], now_us: int) -> list[tuple[Route, Condition]]:
    if not (names := routes_with_due_deliveries(db, now_us).difference(busy)):
        return []
    return [
        (route, condition)
        for route, condition in list_routes(db)
        if route.name in names and retries.allowance(route.channel, condition, now_us)
    ]


def _claim(db: Connection, settings: PagerSettings, route: Route, condition: Condition, now_us: int) -> Batch:
    due = due_deliveries(db, route.name, now_us, retries.allowance(route.channel, condition, now_us))
    lost_us = now_us + retries.lease_us(settings.page_timeout_s)
    leased = [one.delivery._replace(attempts=one.delivery.attempts + 1, due_us=lost_us) for one in due]
    write_deliveries(db, leased)
    write_condition(db, route.name, retries.after_claim(route.channel, condition, len(due), now_us))
    alerts = find_alerts(db, [(one.patient_id, one.alert_id) for one in leased])
    messages = [_message(one, alerts.get(one.delivery.alert_id), settings.console_url) for one in due]
    if not route.reaches_people:
        messages = [
            message._replace(alert_id=one.alert_id, alert=alerts.get(one.alert_id))
            for message, one in zip(messages, leased, strict=True)
        ]
    return Batch(route, condition, leased, [one.reference for one in due], messages)


def _message(addressed: Addressed, alert: Alert | None, console_url: str) -> Message:
    delivery, reference, pseudonym = addressed
    link = f"{console_url}/p/{pseudonym}"
    if delivery.patient_id == SYSTEM:
        pseudonym, link = "moodwatch itself", f"{console_url}/"
    is_urgent = delivery.event == "trigger" and alert is not None and alert.is_urgent
    time = from_us(delivery.queued_us)
    return Message(page_id(reference, delivery.round), delivery.event, time, pseudonym, link, is_urgent)


def _settle(db: Connection, batch: Batch, now_us: int) -> list[Delivery]:
    """A success always counts. Anything else does only while the lease is still this pager's."""
    stored = read_deliveries(db, *{delivery.patient_id for delivery in batch.deliveries})
    by_key = {delivery.key: delivery for delivery in stored}
    settled, erased = [], []
    for position, leased in enumerate(batch.deliveries):
        reply, current = batch.replies.get(position), by_key.get(leased.key)
        is_sent = reply is not None and reply.outcome == "sent"
        if current is None:
            erased += [batch.references[position]] if is_sent else []
        elif current == leased or (is_sent and _still_lacks(current, leased)):
            settled.append(retries.delivery_after(current, reply, now_us))
    write_deliveries(db, settled)
    if erased:
        release_closings(db, batch.route.name, erased, now_us)
    if any(is_stand_in(delivery.patient_id) for delivery in settled):
        forget_closed(db)
    return settled


def _still_lacks(current: Delivery, leased: Delivery) -> bool:
    """Not if another pager has sent it, or if the route has gone to somebody else meanwhile."""
    return current.state != "sent" and current.status.addressee == leased.status.addressee


def _changes_plan(delivery: Delivery) -> bool:
    """A refusal escalates, a first failure starts the warning that nobody has it, and success ends that."""
    return delivery.event == "trigger" and (delivery.state != "pending" or delivery.attempts == 1)


def _has_reached_someone(delivery: Delivery, route: Route) -> bool:
    return route.reaches_people and (delivery.state, delivery.event) == ("sent", "trigger")


def _receipt(delivery: Delivery, now_us: int) -> Action:
    return Action(
        patient_id=delivery.patient_id,
        time=from_us(now_us),
        act="deliver",
        by=delivery.member or delivery.route,
        alert_id=delivery.alert_id,
        round=delivery.round,
    )
