"""What keeps alerts from being made or delivered. The console, the doctor and the watchdog all ask here."""

from sqlalchemy import Connection

from moodwatch.events import Alert
from moodwatch.pipeline import system_state
from moodwatch.steady_clock import LARGE_STEP_US
from moodwatch.store.data import latest_score_us, slowest_through_us
from moodwatch.times import HOUR_US, MINUTE_US
from moodwatch_streams.topics import TOPICS_OF_ROLE

STALLED_AFTER_US = 3 * MINUTE_US  # well within the five minutes by which it must show
LONG_WAIT_US = HOUR_US  # for one score, while every role is at work
HOW_TO_RESET = "stop moodwatch, run `moodwatch clock reset`, and start it again"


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
