"""Scores, which are never rewritten, with each patient's latest; alerts; and what was held back."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, get_args

from sqlalchemy import Connection, Text, cast, select

from moodwatch.alerts import Suppression
from moodwatch.events import Alert, AlertKind, Score
from moodwatch.store.database import Row, insert_rows
from moodwatch.store.schema import FIRST_NEED, alerts, scores, standings, suppressions, unindexed
from moodwatch.times import DAY_US, MAX_TIME_US, to_us

_LONGEST_COVER_US = 7 * DAY_US  # a score speaks for its week, not for a longer break before it
ALERT_JSON = cast(alerts.c.body, Text)


class Standing(NamedTuple):
    patient_id: str
    time_us: int
    status: str
    onset_risk: float | None
    risk_scale: str
    polarity: str | None
    well_us: int


def read_standings(db: Connection, patient_ids: Collection[str]) -> dict[str, Standing]:
    rows = db.execute(select(standings).where(standings.c.patient_id.in_(patient_ids)))
    return {row.patient_id: Standing(*row) for row in rows}


def update_standings(db: Connection, batch: Sequence[Score]) -> None:
    if not batch:
        return
    latest = read_standings(db, {score.patient_id for score in batch})
    for score in sorted(batch, key=lambda score: score.time):
        before, time_us, well_us = latest.get(score.patient_id), to_us(score.time), 0
        if before:
            if time_us <= before.time_us:
                continue
            is_well = score.onset_risk is not None and score.episode_polarity is None
            well_us = before.well_us + is_well * min(time_us - before.time_us, _LONGEST_COVER_US)
        latest[score.patient_id] = Standing(
            score.patient_id,
            time_us,
            score.status,
            score.onset_risk,
            score.risk_scale,
            score.polarity,
            well_us,
        )
    insert_rows(db, standings, list(latest.values()), "replace")


def write_scores(db: Connection, batch: Iterable[Score]) -> None:
    batch = list(batch)
    rows = [(s.patient_id, to_us(s.time), s.status, s.onset_risk, s.model_dump_json()) for s in batch]
    insert_rows(db, scores, rows)
    update_standings(db, batch)


def read_scores(db: Connection, patient_id: str, after_us: int = -MAX_TIME_US) -> list[Score]:
    query = select(cast(scores.c.body, Text)).where(
        scores.c.patient_id == patient_id, scores.c.time_us > after_us
    )
    return [Score.model_validate_json(body) for body in db.scalars(query.order_by(scores.c.time_us))]


def write_alerts(db: Connection, batch: Iterable[Alert]) -> None:
    latest = {alert.alert_id: alert for alert in batch}
    insert_rows(db, alerts, [_row(alert) for alert in latest.values()], "replace")


def read_alerts(db: Connection, patient_id: str) -> list[Alert]:
    query = select(ALERT_JSON).where(alerts.c.patient_id == patient_id)
    return [
        Alert.model_validate_json(body)
        for body in db.scalars(query.order_by(alerts.c.time_us, alerts.c.kind, alerts.c.alert_id))
    ]


def find_alerts(db: Connection, keys: Collection[tuple[str, str]]) -> dict[str, Alert]:
    """By id, given pairs of a patient and an alert's id."""
    query = select(ALERT_JSON).where(
        alerts.c.patient_id.in_({patient_id for patient_id, _ in keys}),
        unindexed(alerts.c.alert_id).in_({alert_id for _, alert_id in keys}),
    )
    return {alert.alert_id: alert for alert in map(Alert.model_validate_json, db.scalars(query))}


def write_suppressions(db: Connection, batch: Sequence[Suppression]) -> None:
    insert_rows(db, suppressions, batch)


def read_suppressions(db: Connection, patient_id: str) -> list[Suppression]:
    query = select(suppressions).filter_by(patient_id=patient_id)
    return [
        Suppression(*row) for row in db.execute(query.order_by(suppressions.c.time_us, suppressions.c.kind))
    ]


def _row(alert: Alert) -> Row:
    is_models_warning = bool(alert.warnings)
    answers = (step for step in alert.history if step.by and step.status != "delivered")
    answer = next(answers, None) if is_models_warning and alert.live else None
    waited_us = max(to_us(answer.time) - to_us(alert.live_since or alert.time), 0) if answer else None
    return (
        *(alert.patient_id, alert.alert_id, to_us(alert.time), alert.kind, alert.model_dump_json()),
        *(_need(alert), waited_us, is_models_warning and not alert.episode_id),
    )


def _need(alert: Alert) -> int | None:
    """The alert's place in a worklist, lowest first. A resolved one has none."""
    if alert.status == "resolved":
        return None
    if alert.is_emergency and alert.status != "snoozed":
        return FIRST_NEED + (not alert.awaits_answer)
    group = 3 if alert.causes == ("run_in",) else {"acknowledged": 1, "snoozed": 2}.get(alert.status, 0)
    return 10 * group + 2 * get_args(AlertKind).index(alert.kind) + (not alert.is_urgent)
