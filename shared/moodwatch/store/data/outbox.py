"""A stage's output, saved with its other writes, so that a crash before publishing loses none of it."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from moodwatch.events import Alert, EpochBlock, PolicyInput, Rejection, encode
from moodwatch.store.schema import outbox

Output = EpochBlock | PolicyInput | Alert | Rejection
UNCLAIMED = -1  # in place of a partition, for alerts that changed outside the alerter


class Unsent(NamedTuple):
    position: int
    payload: bytes


def queue_outputs(db: Connection, topic: str, partition: int, outputs: Iterable[Output]) -> None:
    """`topic` and `partition` name the partition that was being processed, whose owner sends them."""
    rows = [
        {"topic": topic, "partition": partition, "patient_id": o.patient_id or "", "payload": encode(o)}
        for o in outputs
    ]
    if rows:
        db.execute(insert(outbox), rows)


def claim_outputs(db: Connection, partition: int, is_own: Callable[[str], bool]) -> None:
    """Gives the partition the unclaimed alerts of its own patients, in order among their other versions."""
    unclaimed = db.execute(
        select(outbox.c.position, outbox.c.patient_id).filter_by(topic="scores", partition=UNCLAIMED)
    )
    if own := [position for position, patient_id in unclaimed if is_own(patient_id)]:
        db.execute(update(outbox).where(outbox.c.position.in_(own)).values(partition=partition))


def drop_unclaimed(db: Connection) -> None:
    """For a runner that has no topics to send them to."""
    db.execute(delete(outbox).filter_by(partition=UNCLAIMED))


def read_unsent(db: Connection, topic: str, partition: int) -> list[Unsent]:
    query = select(outbox.c.position, outbox.c.payload).filter_by(topic=topic, partition=partition)
    return [Unsent(*row) for row in db.execute(query.order_by(outbox.c.position))]


def mark_sent(db: Connection, sent: Sequence[Unsent]) -> None:
    db.execute(delete(outbox).where(outbox.c.position.in_([unsent.position for unsent in sent])))
