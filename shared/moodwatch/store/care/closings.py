"""Closes the pages of a patient who is being erased.

The `resolve` messages wait in the pager's outbox like any others, under a random stand-in for the patient's
id. They keep only what their destination was sent before, and are deleted once it has taken them.
"""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select, update

from moodwatch.alerts import FOLLOW_UPS, Route
from moodwatch.store.schema.care import deliveries, escalations, pseudonyms, routes

_STAND_IN = "\terased-"  # no patient's id has a control character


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
