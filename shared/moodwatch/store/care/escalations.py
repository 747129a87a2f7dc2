"""The pager's agenda. An alert is put on it in the transaction that changes the alert, so none is missed."""

import secrets
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, func, select, tuple_, update

from moodwatch.events import Alert
from moodwatch.store.schema.base import unindexed
from moodwatch.store.schema.care import deliveries, escalations
from moodwatch.store.schema.data import alerts, progress
from moodwatch.store.writes import insert_rows
from moodwatch.times import wall_clock_us

_OF_ALERT = (escalations.c.patient_id == alerts.c.patient_id) & (escalations.c.alert_id == alerts.c.alert_id)
_KEY = tuple_(escalations.c.patient_id, escalations.c.alert_id)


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
    return db.scalar(query.where(alerts.c.need >= 0, unindexed(alerts.c.kind) == "onset")) or 0


def unreached_alerts(db: Connection) -> int:
    """Unanswered alerts whose pages have reached nobody who is responsible, besides `unrouted_alerts`."""
    query = (
        select(func.count()).select_from(alerts.join(escalations, _OF_ALERT)).where(escalations.c.unreached)
    )
    is_unrouted = escalations.c.unrouted & (unindexed(alerts.c.kind) == "onset")
    return db.scalar(query.where(alerts.c.need >= 0, ~is_unrouted)) or 0
