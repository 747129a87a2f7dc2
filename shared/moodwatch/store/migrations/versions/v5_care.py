"""The alerts' lifecycle, care teams, routes and deliveries."""

from typing import Any
from zlib import crc32

from alembic import op
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Integer,
    Text,
    bindparam,
    column,
    select,
    table,
    text,
)

from moodwatch.store.migrations.building import create_table

revision = "5"
down_revision = "4"

_NEED_WHEN_OPEN = {"onset": 1, "review": 3, "technical": 5}
_WEEK_US = 7 * 24 * 3_600_000_000
_STANDINGS = f"""
INSERT INTO standings (patient_id, time_us, status, onset_risk, risk_scale, polarity, well_us)
SELECT s.patient_id, s.time_us, s.status, s.onset_risk, {{risk_scale}}, {{polarity}}, totals.well_us
FROM scores s JOIN (
    SELECT patient_id, max(time_us) AS last_us, sum(
        CASE WHEN NOT is_well OR gap_us IS NULL THEN 0
        WHEN gap_us > {_WEEK_US} THEN {_WEEK_US} ELSE gap_us END
    ) AS well_us
    FROM (
        SELECT patient_id, time_us, onset_risk IS NOT NULL AND {{episode_polarity}} IS NULL AS is_well,
            time_us - lag(time_us) OVER (PARTITION BY patient_id ORDER BY time_us) AS gap_us
        FROM scores
    ) gaps GROUP BY patient_id
) totals ON s.patient_id = totals.patient_id AND s.time_us = totals.last_us
"""


def upgrade() -> None:
    _create_tables()
    op.add_column("alerts", Column("need", Integer))
    op.add_column("alerts", Column("waited_us", BigInteger))
    op.add_column("alerts", Column("unconfirmed", Boolean))
    op.create_index("alerts_by_need", "alerts", ["need", "time_us", "patient_id", "kind"])
    op.create_index("alerts_by_kind", "alerts", ["kind", "unconfirmed", "time_us", "waited_us", "patient_id"])
    db = op.get_bind()
    _give_alerts_a_status(db)
    field = "body ->> '{}'" if db.dialect.name == "postgresql" else "json_extract(body, '$.{}')"
    fields = {name: field.format(name) for name in ("risk_scale", "polarity", "episode_polarity")}
    op.execute(_STANDINGS.format(**fields))
    _confirm_onsets_again(db)


def _create_tables() -> None:
    patient = {"patient_id": Text}
    alert = {**patient, "alert_id": Text}
    risk = {"onset_risk": Double}
    create_table("suppressions", {**patient, "time_us": BigInteger, "kind": Text}, {"cause": Text}, risk)
    create_table(
        "onsets",
        {**patient, "episode_id": Text},
        {"onset_us": BigInteger, "polarity": Text, "monitored": Boolean},
        {"alert_id": Text, "lead_time_days": Double},
    )
    create_table(
        "standings",
        patient,
        {"time_us": BigInteger, "status": Text, "risk_scale": Text, "well_us": BigInteger},
        {**risk, "polarity": Text},
    )
    create_table("teams", {"name": Text}, {"body": JSON})
    create_table("patient_teams", patient, {"team": Text})
    op.create_index("patient_teams_by_team", "patient_teams", ["team"])
    create_table("pseudonyms", patient, {"pseudonym": Text})
    op.create_index("pseudonyms_by_name", "pseudonyms", ["pseudonym"], unique=True)
    create_table(
        "routes",
        {"name": Text},
        {"body": JSON, "failures": Integer, "not_before_us": BigInteger, "paced_us": BigInteger},
        {"last_sent_us": BigInteger, "error": Text},
    )
    create_table(
        "pagings",
        alert,
        {"reference": Text, "round": Integer, "next_rung_us": BigInteger, "unrouted": Boolean},
        {"due_us": BigInteger},
    )
    op.create_index("pagings_by_time", "pagings", ["due_us"])
    op.create_index("pagings_by_reference", "pagings", ["reference"], unique=True)
    create_table(
        "deliveries",
        {**alert, "route": Text, "round": Integer, "event": Text},
        {"state": Text, "attempts": Integer, "queued_us": BigInteger, "due_us": BigInteger},
        {"member": Text, "sent_us": BigInteger, "error": Text},
    )
    op.create_index("deliveries_by_state", "deliveries", ["state", "route", "due_us"])


def _give_alerts_a_status(db: Connection) -> None:
    """Until now only the policy's state knew which alerts were open."""
    states = table("stage_states", column("stage"), column("body", JSON))
    alerts = table(
        "alerts",
        *map(column, ("patient_id", "alert_id", "need")),
        column("body", JSON),
        column("unconfirmed", Boolean),
    )
    open_ids = {
        queue["alert"]["alert_id"]
        for state in db.scalars(select(states.c.body).where(states.c.stage == "alerting"))
        for queue in state.get("queues", {}).values()
        if queue["is_open"]
    }
    rows: list[dict[str, Any]] = [
        {
            "patient": body["patient_id"],
            "alert": body["alert_id"],
            "body": body | {"status": "open" if body["alert_id"] in open_ids else "resolved"},
            "need": _NEED_WHEN_OPEN[body["kind"]] if body["alert_id"] in open_ids else None,
            "unconfirmed": body["kind"] == "onset" and not body.get("episode_id"),
        }
        for body in db.scalars(select(alerts.c.body))
    ]
    if rows:
        is_row = alerts.c.patient_id == bindparam("patient"), alerts.c.alert_id == bindparam("alert")
        db.execute(alerts.update().where(*is_row), rows)


def _confirm_onsets_again(db: Connection) -> None:
    """The stages then fill `onsets`."""
    wakeup = text("INSERT INTO wakeups VALUES (:patient_id, 0, 'onset', :shard) ON CONFLICT DO NOTHING")
    for patient_id in db.scalars(
        text("SELECT DISTINCT patient_id FROM records WHERE type = 'episode'")
    ).all():
        db.execute(wakeup, {"patient_id": patient_id, "shard": crc32(patient_id.encode()) >> 1})
