"""How far an embedded store's time has come. It never runs back, whatever a process's clock says.

Read the clock only once the write lock is held. Nobody is then still writing what was known earlier.
"""

from sqlalchemy import Connection

from moodwatch.steady_clock import LARGE_STEP_US
from moodwatch.store.data.jumps import Jump, note_jump
from moodwatch.store.data.progress import Progress, slowest_through_us, write_progress

SCORER = "clock"  # the topic that a deployed scorer reads
ARRIVALS = "arrivals"


def stamp_arrival(db: Connection, now_us: int) -> int:
    """When what arrives now is known: after all that has been scored."""
    through_us = slowest_through_us(db)
    known_at_us = max(now_us, through_us.get(SCORER, 0) + 1)
    if known_at_us >= max(through_us.get(SCORER, 0) + LARGE_STEP_US, through_us.get(ARRIVALS, 0)):
        # Either no scorer runs, or this process has a wrong clock, which the scorer will then see.
        write_progress(db, ARRIVALS, 0, Progress(through_us=known_at_us))
    return known_at_us


def move_mark(db: Connection, now_us: int) -> int:
    """Shows that the scorer lives. Everything known by the time that it returns is in the store."""
    marks_us = slowest_through_us(db)
    through_us = max(now_us - 1, marks_us.get(SCORER, 0))
    note_jump(db, Jump(marks_us.get(SCORER) or marks_us.get(ARRIVALS, 0), through_us))
    write_progress(db, SCORER, 0, Progress(through_us=through_us))
    return through_us
