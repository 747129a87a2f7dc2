"""The pager's agenda: the alerts that it must look at, and the pages to close after an erasure.

An alert is put on it in the transaction that changes the alert, so none is missed.
"""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, func, insert, select, tuple_, update

from moodwatch.alerts import FOLLOW_UPS, Route
from moodwatch.events import Alert
from moodwatch.store.database import insert_rows
from moodwatch.store.schema import (
    ALERT_IS_OPEN,
    alerts,
    deliveries,
    escalations,
    progress,
    pseudonyms,
    routes,
    unindexed,
)
from moodwatch.times import wall_clock_us

_STAND_IN = "\terased-"  # no patient's id has a control character
_OF_ALERT = (escalations.c.patient_id == alerts.c.patient_id) & (escalations.c.alert_id == alerts.c.alert_id)
_KEY = tuple_(escalations.c.patient_id, escalations.c.alert_id)


def queue_closings(db: Connection, patient_id: str, now_us: int) -> None:
    """Call it before the patient's rows are deleted."""
    by_name = {body["name"]: Route.model_validate(body) for body in db.scalars(select(routes.c.body))}
    histories = defaultdict(list)
    for row in db.execute(select(deliveries).filter_by(patient_id=patient_id)):
        if row.route in by_name and "resolve" in FOLLOW_UPS[by_name[row.route].channel]:
            histories[row.alert_id, row.route].append(row)
    closings: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    for (alert_id, name), history in histories.items():
        # An attempt may be under way, and would open the alert again if it were overtaken.
        due_us = max([now_us, *(row.due_us for row in history if row.state == "pending")])
        for paging_round in _open_rounds(by_name[name], history):
            closings[alert_id].append({"route": name, "round": paging_round, "due_us": due_us})
    if not closings:
        return

    stand_in = {"patient_id": _STAND_IN + secrets.token_hex(12)}
    db.execute(update(pseudonyms).filter_by(patient_id=patient_id).values(stand_in))
    for alert_id, rows in closings.items():
        # The alert's id is a hash of the patient's. Only the health record needs it, to find its Flag.
        is_needed = not all(by_name[row["route"]].reaches_people for row in rows)
        key = stand_in | {"alert_id": alert_id if is_needed else secrets.token_hex(12)}
        escalation = update(escalations).filter_by(patient_id=patient_id, alert_id=alert_id)
        db.execute(escalation.values(**key, due_us=None, unrouted=False, unreached=False))
        fresh = {"event": "resolve", "state": "pending", "attempts": 0, "queued_us": now_us}
        db.execute(insert(deliveries), [key | fresh | row for row in rows])


def release_closings(db: Connection, route: str, references: Collection[str], now_us: int) -> None:
    """The attempts that these alerts' closings waited for have ended."""
    owners = select(escalations).where(escalations.c.reference.in_(references))
    for owner in db.execute(owners.where(escalations.c.patient_id.startswith(_STAND_IN))).all():
        own = update(deliveries).filter_by(patient_id=owner.patient_id, alert_id=owner.alert_id)
        db.execute(own.filter_by(route=route, attempts=0).values(due_us=now_us))


def is_stand_in(patient_id: str) -> bool:
    return patient_id.startswith(_STAND_IN)


def forget_closed(db: Connection) -> None:
    stand_ins = select(pseudonyms.c.patient_id).where(pseudonyms.c.patient_id.startswith(_STAND_IN))
    for stand_in in db.scalars(stand_ins).all():
        is_done = deliveries.c.state.in_(["sent", "withdrawn"])
        db.execute(delete(deliveries).filter_by(patient_id=stand_in).where(is_done))
        left = db.scalars(select(deliveries.c.alert_id).filter_by(patient_id=stand_in)).all()
        db.execute(
            delete(escalations).filter_by(patient_id=stand_in).where(escalations.c.alert_id.not_in(left))
        )
        if not left:
            db.execute(delete(pseudonyms).filter_by(patient_id=stand_in))


def _open_rounds(route: Route, history: Sequence[Row[Any]]) -> Iterator[int]:
    """An attempt that got no answer may still have arrived."""
    arrived = {
        row.round for row in history if row.state == "sent" or (row.state == "pending" and row.attempts)
    }
    closed = {row.round for row in history if (row.event, row.state) == ("resolve", "sent")}
    if arrived and not route.reaches_people:  # one Flag serves every round, and the last ends it
        arrived = {max(row.round for row in history)}
    yield from sorted(arrived - closed)


class Escalation(NamedTuple):
    patient_id: str
    alert_id: str
    # Stands for the alert outside. Its own id is a hash, which would confirm a guess at the patient's.
    reference: str
    due_us: int | None
    unrouted: bool = False
    unreached: bool = False
    rerouted: bool = False


def tell_pager(db: Connection, changed: Iterable[Alert]) -> None:
    """Of alerts from history it hears only to end a snooze, or to close pages of an earlier round."""
    rows = [
        Escalation(alert.patient_id, alert.alert_id, secrets.token_hex(12), wall_clock_us())
        for alert in changed
        if alert.pages or alert.status == "snoozed" or alert.round > 1
    ]
    insert_rows(db, escalations, rows, "replace", only=["due_us"])


def plan_again(db: Connection, patient_ids: Collection[str] | None = None, now_us: int | None = None) -> None:
    """Call it before changing teams, routes or accounts, which may change who an alert must go to."""
    # The pagers' turn, so that none plans by the old arrangement while the new one is being written.
    db.execute(select(progress).filter_by(topic="pager").with_for_update())
    is_open = select(alerts.c.need).where(_OF_ALERT, alerts.c.need.is_not(None)).exists()
    unsent = select(deliveries.c.patient_id, deliveries.c.alert_id).where(
        deliveries.c.state.in_(["pending", "refused"]), deliveries.c.event == "trigger"
    )
    change = update(escalations).where(is_open | _KEY.in_(unsent))
    if patient_ids is not None:
        change = change.where(escalations.c.patient_id.in_(patient_ids))
    db.execute(change.values(due_us=now_us or wall_clock_us(), rerouted=True))


def look_again(db: Connection, keys: Collection[tuple[str, str]], now_us: int) -> None:
    """Given pairs of a patient and an alert's id. One that is being changed will be due anyway."""
    if keys:
        query = select(escalations).where(escalations.c.patient_id.in_({key[0] for key in keys}))
        found = (Escalation(*row) for row in db.execute(query.with_for_update(skip_locked=True)))
        write_escalations(
            db, [escalation._replace(due_us=now_us) for escalation in found if escalation[:2] in keys]
        )


def earliest_escalation_us(db: Connection) -> int | None:
    due_us: int | None = db.scalar(select(func.min(escalations.c.due_us)))
    return due_us


def lock_due_escalations(db: Connection, now_us: int, limit: int) -> list[Escalation]:
    """It passes over an alert that is being changed, which will be due again afterwards."""
    query = (
        select(escalations).where(escalations.c.due_us <= now_us).order_by(escalations.c.due_us).limit(limit)
    )
    return [Escalation(*row) for row in db.execute(query.with_for_update(skip_locked=True))]


def write_escalations(db: Connection, batch: Sequence[Escalation]) -> None:
    insert_rows(db, escalations, batch, "replace")


def find_escalation(db: Connection, reference: str) -> Escalation | None:
    row = db.execute(select(escalations).filter_by(reference=reference)).first()
    return Escalation(*row) if row else None


def unrouted_alerts(db: Connection) -> int:
    """Onset alerts that wait for an answer and have no route to anybody."""
    query = (
        select(func.count()).select_from(alerts.join(escalations, _OF_ALERT)).where(escalations.c.unrouted)
    )
    return db.scalar(query.where(ALERT_IS_OPEN, unindexed(alerts.c.kind) == "onset")) or 0


def unreached_alerts(db: Connection) -> int:
    """Unanswered alerts whose pages have reached nobody who is responsible, besides `unrouted_alerts`."""
    query = (
        select(func.count()).select_from(alerts.join(escalations, _OF_ALERT)).where(escalations.c.unreached)
    )
    is_unrouted = escalations.c.unrouted & (unindexed(alerts.c.kind) == "onset")
    return db.scalar(query.where(ALERT_IS_OPEN, ~is_unrouted)) or 0
