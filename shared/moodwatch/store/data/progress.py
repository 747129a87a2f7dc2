"""How far each role has come, and where the store's time has jumped.

Progress is saved with the work itself, so the two always agree. An embedded store's time never runs back,
whatever a process's clock says. Read the clock only once the write lock is held, so that nobody is still
writing what was known earlier.
"""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from moodwatch.store.database import insert_rows
from moodwatch.store.schema import chunks, first_inputs, progress, records, time_jumps
from moodwatch.times import DAY_US, HOUR_US, LARGE_STEP_US, from_us

SCORER = "clock"  # the topic that a deployed scorer reads
ARRIVALS = "arrivals"


class Jump(NamedTuple):
    from_us: int
    to_us: int

    @property
    def length_us(self) -> int:
        return self.to_us - self.from_us


def note_jump(db: Connection, jump: Jump) -> None:
    """Only if it is long, and not from the start of time."""
    if jump.from_us > 0 and jump.length_us >= LARGE_STEP_US:
        insert_rows(db, time_jumps, [jump], "replace")


def read_jumps(db: Connection, ended_after_us: int = 0) -> list[Jump]:
    """The latest first."""
    query = select(time_jumps).where(time_jumps.c.to_us > ended_after_us)
    return [Jump(*row) for row in db.execute(query.order_by(time_jumps.c.from_us.desc()))]


def running_time_before_us(db: Connection, time_us: int, span_us: int) -> int:
    """The moment from which the system had run for `span_us` by `time_us`."""
    start_us = time_us - span_us
    for jump in read_jumps(db):
        if jump.from_us < time_us and jump.to_us > start_us:
            start_us -= min(jump.to_us, time_us) - jump.from_us
    return start_us


def undoes_a_jump(db: Connection, reached_us: int, shown_us: int) -> bool:
    """Whether a clock that shows `shown_us` has surely been put right, and has not just gone wrong.

    It is back by over a day and stands within the latest long jump, or is back by as much as that was long.
    And no patient's device has borne out the later time.
    """
    back_us = reached_us - shown_us
    if back_us < DAY_US or not (jumps := [jump for jump in read_jumps(db) if jump.length_us >= DAY_US]):
        return False
    is_within = jumps[0].from_us - LARGE_STEP_US < shown_us < jumps[0].to_us
    fits = abs(back_us - jumps[0].length_us) < LARGE_STEP_US or (is_within and back_us < jumps[0].length_us)
    return fits and not _has_data_dated_after(db, shown_us + HOUR_US)


def _has_data_dated_after(db: Connection, time_us: int) -> bool:
    patient_id = first_inputs.c.patient_id  # so that the keys of the large tables can be used
    sample = select(chunks).where(chunks.c.patient_id == patient_id, chunks.c.start_us > time_us)
    dated = func.coalesce(records.c.body["time"].as_string(), records.c.body["date"].as_string())
    report = select(records).where(
        records.c.patient_id == patient_id,
        records.c.known_at_us > time_us,
        records.c.type.in_(["self_report", "daily_summary"]),
        dated > from_us(time_us).isoformat(),
    )
    return db.scalar(select(patient_id).where(sample.exists() | report.exists()).limit(1)) is not None


class Progress(NamedTuple):
    next_offset: int = 0
    through_us: int = 0  # everything known by then has been worked off


def lock_progress(db: Connection, topic: str, partition: int) -> Progress:
    """Holds the partition until the transaction ends, in case two workers both think that they own it."""
    query = select(progress.c.next_offset, progress.c.through_us).filter_by(topic=topic, partition=partition)
    if (row := db.execute(query.with_for_update()).first()) is None:
        insert_rows(db, progress, [(topic, partition, *Progress())])
        row = db.execute(query.with_for_update()).one()
    return Progress(*row)


def write_progress(db: Connection, topic: str, partition: int, reached: Progress) -> None:
    insert_rows(db, progress, [(topic, partition, *reached)], "replace")


def slowest_through_us(db: Connection) -> dict[str, int]:
    """By topic, how far its slowest partition has come."""
    slowest = select(progress.c.topic, func.min(progress.c.through_us)).group_by(progress.c.topic)
    return {row[0]: row[1] for row in db.execute(slowest)}


def processed_through_us(db: Connection, topics: Collection[str], partitions: int) -> int:
    """Everything known by this time, on every partition of the topics, is in the store."""
    times_us: list[int] = list(db.scalars(select(progress.c.through_us).where(progress.c.topic.in_(topics))))
    return min(times_us) if len(times_us) >= len(topics) * partitions else 0


def furthest_through_us(db: Connection, topic: str) -> int:
    return db.scalar(select(func.max(progress.c.through_us)).filter_by(topic=topic)) or 0


def stamp_arrival(db: Connection, now_us: int) -> int:
    """When what arrives now is known: after all that has been scored."""
    through_us = slowest_through_us(db)
    known_at_us = max(now_us, through_us.get(SCORER, 0) + 1)
    if known_at_us >= max(through_us.get(SCORER, 0) + LARGE_STEP_US, through_us.get(ARRIVALS, 0)):
        # Either no scorer runs, or this process has a wrong clock, which the scorer will then see.
        write_progress(db, ARRIVALS, 0, Progress(through_us=known_at_us))
    return known_at_us


def stamp_between_scores(db: Connection, now_us: int) -> int:
    """As `stamp_arrival`, for what goes into the store past the broker, while scorers run.

    It waits for their steps to end and holds up the next, so none of them scores a later time without it.
    """
    scorers = select(progress).filter_by(topic=SCORER).order_by(progress.c.partition)
    db.execute(scorers.with_for_update()).close()
    return stamp_arrival(db, max(now_us, furthest_through_us(db, SCORER) + 1))


def move_mark(db: Connection, now_us: int) -> int:
    """Shows that the scorer lives. Everything known by the time that it returns is in the store."""
    marks_us = slowest_through_us(db)
    through_us = max(now_us - 1, marks_us.get(SCORER, 0))
    note_jump(db, Jump(marks_us.get(SCORER) or marks_us.get(ARRIVALS, 0), through_us))
    write_progress(db, SCORER, 0, Progress(through_us=through_us))
    return through_us
