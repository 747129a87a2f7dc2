"""Counts that show whether the system keeps up. None of them tells anything about a patient."""

from collections import Counter
from dataclasses import dataclass
from typing import get_args

from sqlalchemy import Connection, func, or_, select

from moodwatch.events import Alert, FaultCause
from moodwatch.store.care import earliest_escalation_us
from moodwatch.store.data import ALERT_JSON, slowest_through_us
from moodwatch.store.schema import ALERT_IS_OPEN, alerts, due_epochs, outbox, rejected, unindexed, wakeups


@dataclass(frozen=True)
class Health:
    through_us: dict[str, int]  # by topic, for its slowest partition
    rejected_records: int
    unsent_outputs: dict[str, int]  # by the topic whose stage gave them
    oldest_due_epoch_us: int | None
    oldest_due_score_us: int | None
    oldest_due_escalation_us: int | None


def read_health(db: Connection) -> Health:
    unsent = select(outbox.c.topic, func.count()).group_by(outbox.c.topic)
    return Health(
        through_us=slowest_through_us(db),
        rejected_records=db.scalar(select(func.count()).select_from(rejected)) or 0,
        unsent_outputs={row[0]: row[1] for row in db.execute(unsent)},
        oldest_due_epoch_us=db.scalar(select(func.min(due_epochs.c.due_us))),
        oldest_due_score_us=oldest_due_score_us(db),
        oldest_due_escalation_us=earliest_escalation_us(db),
    )


def oldest_due_score_us(db: Connection) -> int | None:
    """A patient who is held has an alert of their own, or is being imported."""
    is_waiting = wakeups.c.cause == "score", wakeups.c.held_until_us.is_(None)
    due_us: int | None = db.scalar(select(func.min(wakeups.c.due_us)).where(*is_waiting))
    return due_us


def count_open_failures(db: Connection) -> Counter[str]:
    """By cause, the open alerts about something that moodwatch itself failed at."""
    causes = {*get_args(FaultCause), "model_failed"}
    is_candidate = or_(*(ALERT_JSON.contains(f'"{cause}"') for cause in causes))
    query = select(ALERT_JSON).where(ALERT_IS_OPEN, unindexed(alerts.c.kind) == "technical", is_candidate)
    found = (Alert.model_validate_json(body) for body in db.scalars(query))
    return Counter(cause for alert in found for cause in alert.causes if cause in causes)
