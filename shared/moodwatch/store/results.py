"""Scores, which are never rewritten, and alerts, which gain a lead time."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from moodwatch.events import Alert, Score
from moodwatch.store.schema.pipeline import alerts, scores
from moodwatch.store.writes import insert_rows
from moodwatch.times import to_us


def write_scores(db: Connection, batch: Iterable[Score]) -> None:
    rows = [(s.patient_id, to_us(s.time), s.status, s.onset_risk, s.model_dump_json()) for s in batch]
    insert_rows(db, scores, rows)


def read_scores(db: Connection, patient_id: str) -> list[Score]:
    query = select(scores.c.body).where(scores.c.patient_id == patient_id).order_by(scores.c.time_us)
    return [Score.model_validate(body) for body in db.scalars(query)]


def write_alerts(db: Connection, batch: Iterable[Alert]) -> None:
    rows = {a.alert_id: (a.patient_id, a.alert_id, to_us(a.time), a.kind, a.model_dump_json()) for a in batch}
    insert_rows(db, alerts, list(rows.values()), "replace")


def read_alerts(db: Connection, patient_id: str) -> list[Alert]:
    query = select(alerts.c.body).where(alerts.c.patient_id == patient_id)
    return [
        Alert.model_validate(body) for body in db.scalars(query.order_by(alerts.c.time_us, alerts.c.kind))
    ]
