"""What every page warns of, because no page can then be taken at its word."""

from sqlalchemy import Connection

from moodwatch.store import oldest_due_score_us
from moodwatch.store.care import earliest_escalation_us, list_routes
from moodwatch.times import MINUTE_US, in_words
from moodwatch_streams.stoppages import LONG_WAIT_US, stalled_roles, stalled_worker, system_faults

_PAGER_PATIENCE_US = 2 * MINUTE_US


def read_stoppages(db: Connection, now_us: int) -> list[str]:
    """In words. They come from the roles' marks, so they show even if only the console is alive."""
    stoppages = []
    if role := stalled_worker(db, now_us):
        stoppages.append(f"the {role} has stopped or is behind, so alerts may be missing")
    if late_us := scores_late_since_us(db, now_us):
        stoppages.append(
            f"scoring is behind: a score was due {in_words(now_us - late_us)} ago, so alerts may be missing"
        )
    if pager_is_stalled(db, now_us):
        stoppages.append("the pager is not running, so nobody is being paged")
    return stoppages + [alert.reasons[0] for alert, _ in system_faults(db)]


def scores_late_since_us(db: Connection, now_us: int) -> int | None:
    due_us = oldest_due_score_us(db)
    return due_us if due_us and due_us < now_us - LONG_WAIT_US else None


def pager_is_stalled(db: Connection, now_us: int) -> bool:
    """A site without routes needs no pager."""
    is_overdue = (earliest_escalation_us(db) or now_us) < now_us - _PAGER_PATIENCE_US
    return bool(list_routes(db)) and (is_overdue or "pager" in stalled_roles(db, now_us))
