"""What keeps alerts from being made or delivered. The console, the doctor and the watchdog all ask here."""

import asyncio
import logging

from sqlalchemy import Connection, Engine

from moodwatch.alerts import Fault
from moodwatch.errors import MoodwatchError
from moodwatch.events import SYSTEM, Alert
from moodwatch.pipeline import TICK_S, TOPICS_OF_ROLE, report_faults, system_state
from moodwatch.store import reading
from moodwatch.store.data import latest_score_us, slowest_through_us
from moodwatch.times import HOUR_US, LARGE_STEP_US, MINUTE_US, in_words, wall_clock_us
from moodwatch_streams.metrics import LOST_RECORDS

log = logging.getLogger(__name__)
STALLED_AFTER_US = 3 * MINUTE_US  # well within the five minutes by which it must show
LONG_WAIT_US = HOUR_US  # for one score, while every role is at work
HOW_TO_RESET = "stop moodwatch, run `moodwatch clock reset`, and start it again"


def report_loss(db: Connection, topic: str, partition: int, offsets: range) -> None:
    """A few of the offsets may have been ticks, or the ends of transactions. Nobody can tell any more."""
    reason = (
        f"Kafka dropped {len(offsets):,} records before they were read: offsets {offsets[0]} to {offsets[-1]}"
        f" of {topic}, partition {partition}"
    )
    if topic == "scores":
        reason += ". The store still had them, so no alert is lost"
    report_faults(db, [Fault(SYSTEM, "lost_records", reason)], wall_clock_us())
    log.error("%s", reason)
    LOST_RECORDS.labels(topic).inc(len(offsets))


def role_marks_us(db: Connection) -> dict[str, int]:
    """How far each role has come, in the order in which they wait for one another. 0 if it never ran."""
    # The embedded runner does the work of four roles, and leaves the scorer's mark.
    roles = TOPICS_OF_ROLE if db.dialect.name == "postgresql" else {"scorer": TOPICS_OF_ROLE["scorer"]}
    through_us = slowest_through_us(db)
    return {
        role: min(through_us.get(topic, 0) for topic in topics)
        for role, topics in {**roles, "pager": ("pager",)}.items()
    }


def stalled_roles(db: Connection, now_us: int, patience_us: int = STALLED_AFTER_US) -> dict[str, int]:
    """The roles that have stopped or are behind, each with its mark."""
    return {role: mark_us for role, mark_us in role_marks_us(db).items() if mark_us < now_us - patience_us}


def stalled_worker(db: Connection, now_us: int, patience_us: int = STALLED_AFTER_US) -> str | None:
    """The first on the way to an alert. The later ones wait for it, so they only seem stalled."""
    return next((role for role in stalled_roles(db, now_us, patience_us) if role != "pager"), None)


def store_ahead_us(db: Connection, now_us: int) -> int:
    """How far the store's time, or a score in it, lies after `now_us`. 0 unless a clock is or was wrong."""
    ahead_us = max(*role_marks_us(db).values(), latest_score_us(db)) - now_us
    return ahead_us if ahead_us >= LARGE_STEP_US else 0


def system_faults(db: Connection) -> list[tuple[Alert, bool]]:
    """The system's own alerts that are open or whose fault goes on, each with whether it does.

    Resolving an alert does not mend its cause, so it hides none here. Late scores are told by the marks.
    """
    return [
        (queue.alert, queue.reported_us is not None)
        for queue in system_state(db).queues.values()
        if queue.alert.fault != "late_scores" and (queue.reported_us or queue.alert.status != "resolved")
    ]


def is_running(store: Engine) -> bool:
    """Whether any role leaves a mark within a few ticks."""
    before_us = _marks_us(store)
    for _ in range(4):
        asyncio.run(asyncio.sleep(TICK_S / 2))  # `time.sleep` fails under libfaketime
        if _marks_us(store) != before_us:
            return True
    return False


def require_agreed_clock(store: Engine) -> None:
    """For a command that dates a change by this machine's clock. A wrong one would misplace it."""

    def ahead_us() -> int:
        reached_us = max(_marks_us(store))
        return reached_us and wall_clock_us() - reached_us

    # The clock is rightly ahead of a system that has been stopped.
    if ahead_us() >= LARGE_STEP_US and not is_running(store):
        return
    if abs(step_us := ahead_us()) < LARGE_STEP_US:
        return
    raise MoodwatchError(
        f"this machine's clock is {ahead_or_back(step_us)} from moodwatch's own time, so nothing"
        f" was changed. Put this clock right or, if it is right, {HOW_TO_RESET}"
    )


def _marks_us(store: Engine) -> list[int]:
    with reading(store) as db:
        return list(role_marks_us(db).values())


def ahead_or_back(step_us: int) -> str:
    return f"{in_words(abs(step_us))} {'ahead' if step_us > 0 else 'back'}"
