"""A stage's output, saved with its other writes, so that a crash before publishing loses none of it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from moodwatch.events import Alert, EpochBlock, PolicyInput, Rejection
from moodwatch.events.wire import encode
from moodwatch.store.schema.pipeline import outbox

Output = EpochBlock | PolicyInput | Alert | Rejection


class Unsent(NamedTuple):
    position: int
    payload: bytes


def queue_outputs(db: Connection, topic: str, lane: int, outputs: Iterable[Output]) -> None:
    """`topic` and `lane` name the partition that was being processed, whose owner sends them."""
    rows = [
        {"topic": topic, "lane": lane, "patient_id": o.patient_id or "", "payload": encode(o)}
        for o in outputs
    ]
    if rows:
        db.execute(insert(outbox), rows)


def read_unsent(db: Connection, topic: str, lane: int) -> list[Unsent]:
    query = select(outbox.c.position, outbox.c.payload).filter_by(topic=topic, lane=lane)
    return [Unsent(*row) for row in db.execute(query.order_by(outbox.c.position))]


def mark_sent(db: Connection, sent: Sequence[Unsent]) -> None:
    db.execute(delete(outbox).where(outbox.c.position.in_([unsent.position for unsent in sent])))
