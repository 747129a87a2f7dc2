"""Where the store's time has jumped. An outage does that, and so does a start with a wrong clock."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select

from moodwatch.steady_clock import LARGE_STEP_US
from moodwatch.store.schema.pipeline import chunks, first_inputs, records, time_jumps
from moodwatch.store.writes import insert_rows
from moodwatch.times import DAY_US, HOUR_US, from_us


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

    It is back by over a day and stands within the latest jump, or is back by as much as that was long.
    And no patient's device has borne out the later time.
    """
    back_us = reached_us - shown_us
    if back_us < DAY_US or not (jumps := read_jumps(db)):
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
