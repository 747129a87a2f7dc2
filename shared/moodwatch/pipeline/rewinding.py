"""The way back from a clock that ran ahead."""

import logging

from sqlalchemy import Connection

from moodwatch.alerts import Fault
from moodwatch.events import SYSTEM
from moodwatch.pipeline.alerting import report_faults, rewind_alerts
from moodwatch.pipeline.scoring import rewind_scoring
from moodwatch.store.data import (
    SCORER,
    latest_score_us,
    rewind_arrivals,
    rewind_bookkeeping,
    slowest_through_us,
    undoes_a_jump,
)
from moodwatch.times import CLOCK, in_words, utc_minute

log = logging.getLogger(__name__)


def rewind(db: Connection, now_us: int) -> int:
    """Sets the store's time back to `now_us`, and returns how many scores that withdrew."""
    ahead_us = max(*slowest_through_us(db).values(), latest_score_us(db)) - now_us
    rewind_arrivals(db, now_us)
    withdrawn = rewind_scoring(db, now_us)
    rewind_bookkeeping(db, now_us)
    rewind_alerts(db, now_us)
    reason = (
        f"the store's time had been {in_words(ahead_us)} ahead, and was set back at {utc_minute(now_us)}."
        f" Scores withdrawn: {withdrawn:,}. Samples that seemed too old meanwhile wait for"
        " `moodwatch rejected resend`"
    )
    report_faults(db, [Fault(SYSTEM, "clock_step", reason)], now_us)
    return withdrawn


def undo_false_jump(db: Connection, now_us: int) -> None:
    """Rewinds if the clock has been put right. For the embedded runner, which has the store to itself."""
    reached_us, shown_us = slowest_through_us(db).get(SCORER, 0), now_us + CLOCK.step_us()
    if undoes_a_jump(db, reached_us, shown_us):
        CLOCK.follow_machine()
        log.error("the clock was put right, and %d scores were withdrawn", rewind(db, shown_us - 1))
