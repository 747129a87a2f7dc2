"""Escalation follows from whom each page was for. Erasures reach the rejected records that they missed."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Connection, Text, column, false, select, table, text

from moodwatch.store.data import erase_rejections, names_by_rejection
from moodwatch.store.erasure import erased_among
from moodwatch.times import wall_clock_us

revision = "6"
down_revision = "5"

_PLAN_AGAIN = """
UPDATE pagings SET due_us = :now_us WHERE (due_us IS NULL OR due_us > :now_us) AND (patient_id, alert_id) IN (
    SELECT patient_id, alert_id FROM alerts WHERE need IS NOT NULL
    UNION SELECT patient_id, alert_id FROM deliveries WHERE state != 'sent'
)
"""


def upgrade() -> None:
    op.add_column("routes", Column("answer_error", Text))
    op.add_column("deliveries", Column("audience", Text))
    op.add_column("deliveries", Column("team", Text))
    for name in ("unreached", "rerouted"):
        op.add_column("pagings", Column(name, Boolean, nullable=False, server_default=false()))
    for name in ("round", "next_rung_us"):
        op.drop_column("pagings", name)
    db = op.get_bind()
    _address_deliveries(db)
    db.execute(text(_PLAN_AGAIN), {"now_us": wall_clock_us()})
    if db.scalar(text("SELECT count(*) FROM erasures")):
        erase_rejections(db, {one for one, names in names_by_rejection(db) if erased_among(db, names)})


def _address_deliveries(db: Connection) -> None:
    """Until now only a member was recorded. For the rest, the route as it stands is the best guide."""
    deliveries = table("deliveries", *map(column, ("route", "member", "audience", "team")))
    db.execute(deliveries.update().where(deliveries.c.member.is_not(None)).values(audience="member"))
    for route in db.scalars(select(table("routes", column("body", JSON)).c.body)).all():
        if route["channel"] != "fhir" and route["audience"] != "member":
            own = deliveries.update().where(
                deliveries.c.route == route["name"], deliveries.c.member.is_(None)
            )
            db.execute(own.values(audience=route["audience"], team=route["recipient"]))
