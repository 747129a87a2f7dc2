"""Where the store's time has jumped. An outage does that, and so does a start with a wrong clock."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from moodwatch.steady_clock import LARGE_STEP_US
from moodwatch.store.schema.pipeline import time_jumps
from moodwatch.store.writes import insert_rows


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
    """Whether a clock that shows `shown_us` fits the time before some jump better than the store's own.

    It has then been put right: it stands within the jump, or is back by as much as the jump was long.
    """
    back_us = reached_us - shown_us
    return back_us >= LARGE_STEP_US and any(
        back_us < jump.length_us + LARGE_STEP_US
        and (shown_us < jump.to_us or back_us > jump.length_us - LARGE_STEP_US)
        for jump in read_jumps(db)
    )
