"""A score waits for every partition, so one stalled worker could silence all alerts. This says so."""

from sqlalchemy import Connection

from moodwatch.events import SYSTEM, Alert, Score
from moodwatch.store.health import has_open_alert, oldest_due_score_us
from moodwatch.times import HOUR_US, floor_to, from_us
from moodwatch_streams.stages.alerting import raise_alerts

LONG_WAIT_US = HOUR_US


def report_long_wait(db: Connection, through_us: int, now_us: int) -> list[Alert]:
    """One technical alert while a score is overdue for want of its inputs, resolved when that ends."""
    late_from_us = now_us - LONG_WAIT_US
    is_late = through_us <= late_from_us and (oldest_due_score_us(db) or now_us) <= late_from_us
    if is_late == has_open_alert(db, SYSTEM):
        return []
    # The policy treats the system as one more patient, whose only possible fault is lateness.
    verdict = Score(
        patient_id=SYSTEM,
        time=from_us(floor_to(now_us, HOUR_US) if is_late else now_us),
        status="scored",
        scorer="watchdog",
        onset_risk=0,
        risk_scale="ranking",
        alert_threshold=1,
        gaps=("late_scores",) if is_late else (),
        live=True,
    )
    return raise_alerts(db, [verdict])
