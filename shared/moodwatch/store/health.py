"""Counts that show whether the system keeps up. None of them tells anything about a patient."""

from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from moodwatch.store.pagings import earliest_paging_us
from moodwatch.store.schema.pipeline import alerts, due_epochs, outbox, progress, rejected, wakeups


@dataclass(frozen=True)
class Health:
    through_us: dict[str, int]  # by topic, for its slowest partition
    rejected_records: int
    unsent_outputs: dict[str, int]  # by the topic whose stage gave them
    oldest_due_epoch_us: int | None
    oldest_due_score_us: int | None
    oldest_due_paging_us: int | None


def read_health(db: Connection) -> Health:
    slowest = select(progress.c.topic, func.min(progress.c.through_us)).group_by(progress.c.topic)
    unsent = select(outbox.c.topic, func.count()).group_by(outbox.c.topic)
    return Health(
        through_us={row[0]: row[1] for row in db.execute(slowest)},
        rejected_records=db.scalar(select(func.count()).select_from(rejected)) or 0,
        unsent_outputs={row[0]: row[1] for row in db.execute(unsent)},
        oldest_due_epoch_us=db.scalar(select(func.min(due_epochs.c.due_us))),
        oldest_due_score_us=oldest_due_score_us(db),
        oldest_due_paging_us=earliest_paging_us(db),
    )


def has_open_alert(db: Connection, patient_id: str) -> bool:
    needs = db.scalars(select(alerts.c.need).filter_by(patient_id=patient_id))
    return any(need is not None for need in needs)


def oldest_due_score_us(db: Connection) -> int | None:
    due_us: int | None = db.scalar(select(func.min(wakeups.c.due_us)).where(wakeups.c.cause == "score"))
    return due_us
