"""The pager's transactions. A delivery stays in the outbox until its destination has said yes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, Engine

from moodwatch.alerts.routing import Route
from moodwatch.events import SYSTEM, Action
from moodwatch.store.database import reading
from moodwatch.store.deliveries import (
    Addressed,
    Delivery,
    due_deliveries,
    read_deliveries,
    routes_with_due_deliveries,
    write_deliveries,
)
from moodwatch.store.pagings import earliest_paging_us
from moodwatch.store.progress import Progress, lock_progress, write_progress
from moodwatch.store.results import find_alerts
from moodwatch.store.routes import Condition, list_routes, write_condition
from moodwatch.times import MAX_TIME_US, from_us
from moodwatch_services.pager import retries
from moodwatch_services.pager.messages import Message, Reply, page_id
from moodwatch_services.pager.planning import plan_deliveries
from moodwatch_services.pager.settings import PagerSettings
from moodwatch_streams.stages.alerting import take_actions


@dataclass
class Batch:
    """Deliveries for one route, which no other pager takes until their lease runs out."""

    route: Route
    condition: Condition
    deliveries: list[Delivery]
    messages: list[Message]
    replies: dict[int, Reply] = field(default_factory=dict)

    @property
    def is_routine(self) -> bool:
        """All went well, on a route that was well. Nothing then waits for it to be written up."""
        sent = sum(reply.outcome == "sent" for reply in self.replies.values())
        return sent == len(self.messages) and not self.condition.failures


def claim(store: Engine, settings: PagerSettings, busy: Collection[str], now_us: int) -> list[Batch]:
    """Plans what has fallen due, and takes what may be sent now on the routes that are not `busy`."""
    with reading(store) as db:
        if (earliest_paging_us(db) or MAX_TIME_US) > now_us and not _ready_routes(db, busy, now_us):
            return []
    with store.begin() as db:
        _take_turn(db)
        wakes = plan_deliveries(db, now_us)
        batches = [_claim(db, settings, *ready, now_us) for ready in _ready_routes(db, busy, now_us)]
    if wakes:  # apart, since the alerter takes a patient's state first and their agenda second
        with store.begin() as db:
            _take_turn(db)
            take_actions(db, wakes)
    return [batch for batch in batches if batch.deliveries]


def settle(store: Engine, batches: Sequence[Batch], now_us: int) -> None:
    """Records how the attempts went. Doing so twice does no harm."""
    with store.begin() as db:
        _take_turn(db)
        routes = {route.name: (route, condition) for route, condition in list_routes(db)}
        receipts = []
        for batch in batches:
            route, condition = routes.get(batch.route.name, (None, None))
            if condition and route == batch.route:  # else it has been removed or replaced meanwhile
                replies = list(batch.replies.values())
                condition = retries.route_after(condition, batch.condition, replies, now_us)
                write_condition(db, route.name, condition)
                routes[route.name] = route, condition
            settled = _settle(db, batch, now_us)
            receipts += [_receipt(one, now_us) for one in settled if _has_reached_someone(one, batch.route)]
        if receipts:
            take_actions(db, receipts)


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
    messages = [_message(one, settings.console_url) for one in due]
    if not route.reaches_people:
        alerts = find_alerts(db, [(one.patient_id, one.alert_id) for one in leased])
        messages = [m._replace(alert=alerts[one.alert_id]) for m, one in zip(messages, leased, strict=True)]
    return Batch(route, condition, leased, messages)


def _message(addressed: Addressed, console_url: str) -> Message:
    delivery, reference, pseudonym = addressed
    link = f"{console_url}/p/{pseudonym}"
    if delivery.patient_id == SYSTEM:
        pseudonym, link = "moodwatch itself", f"{console_url}/"
    return Message(
        page_id(reference, delivery.round), delivery.event, from_us(delivery.queued_us), pseudonym, link
    )


def _settle(db: Connection, batch: Batch, now_us: int) -> list[Delivery]:
    """A success always counts. Anything else does only while the lease is still this pager's."""
    stored = read_deliveries(db, *{delivery.patient_id for delivery in batch.deliveries})
    pending = {delivery.key: delivery for delivery in stored if delivery.state == "pending"}
    settled = []
    for position, leased in enumerate(batch.deliveries):
        reply = batch.replies.get(position)
        if (current := pending.get(leased.key)) and (
            current == leased or (reply and reply.outcome == "sent")
        ):
            settled.append(retries.delivery_after(current, reply, now_us))
    write_deliveries(db, settled)
    return settled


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
