"""How far each partition has been processed. It is saved with the work itself, so the two always agree."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from moodwatch.store.schema.pipeline import progress
from moodwatch.store.writes import insert_rows


class Progress(NamedTuple):
    next_offset: int = 0
    through_us: int = 0  # everything known by then has been worked off


def lock_progress(db: Connection, topic: str, lane: int) -> Progress:
    """Holds the partition until the transaction ends, in case two workers both think that they own it."""
    query = select(progress.c.next_offset, progress.c.through_us).filter_by(topic=topic, lane=lane)
    if (row := db.execute(query.with_for_update()).first()) is None:
        insert_rows(db, progress, [(topic, lane, *Progress())])
        row = db.execute(query.with_for_update()).one()
    return Progress(*row)


def write_progress(db: Connection, topic: str, lane: int, reached: Progress) -> None:
    insert_rows(db, progress, [(topic, lane, *reached)], "replace")


def slowest_through_us(db: Connection) -> dict[str, int]:
    """By topic, how far its slowest partition has come."""
    slowest = select(progress.c.topic, func.min(progress.c.through_us)).group_by(progress.c.topic)
    return {row[0]: row[1] for row in db.execute(slowest)}


def processed_through_us(db: Connection, topics: Collection[str], lanes: int) -> int:
    """Everything known by this time, on every partition of the topics, is in the store."""
    times_us: list[int] = list(db.scalars(select(progress.c.through_us).where(progress.c.topic.in_(topics))))
    return min(times_us) if len(times_us) >= len(topics) * lanes else 0


def furthest_through_us(db: Connection, topic: str) -> int:
    return db.scalar(select(func.max(progress.c.through_us)).filter_by(topic=topic)) or 0
