"""What keeps one patient's failure, or a wrong clock, from stopping the rest.

It also mends two kinds of record that could be stored: those that cannot be read back, and versions of
one record that were known at the very same moment.
"""

import json
from collections import defaultdict
from hashlib import sha256
from itertools import groupby
from typing import Any

import msgpack
from alembic import op
from pydantic import ValidationError
from sqlalchemy import JSON, BigInteger, Column, Connection, Row, Text, text

from moodwatch.errors import describe_invalid
from moodwatch.store.data import identity_of, parse_record
from moodwatch.store.migrations.building import create_table

revision = "7"
down_revision = "6"

_RECORDS = text(
    "SELECT patient_id, known_at_us, digest, type, CAST(body AS text) AS body FROM records"
    " ORDER BY patient_id, known_at_us"
)
_IS_ROW = "patient_id = :patient_id AND known_at_us = :known_at_us AND digest = :digest"
_ON_EMA = ("self_report", "daily_summary", "zone_change")


def upgrade() -> None:
    op.add_column("wakeups", Column("held_until_us", BigInteger))
    create_table("time_jumps", {"from_us": BigInteger}, {"to_us": BigInteger})
    key = {"patient_id": Text, "time_us": BigInteger, "withdrawn_us": BigInteger}
    create_table("withdrawn_scores", key, {"body": JSON})
    _rename()
    _mend_records(op.get_bind())
    _give_queues_a_status(op.get_bind())
    _give_late_scores_their_own_queue(op.get_bind())


def _rename() -> None:
    for table in ("due_epochs", "progress", "outbox"):
        op.alter_column(table, "lane", new_column_name="partition")
    op.rename_table("pagings", "escalations")
    for name, column in (("time", "due_us"), ("reference", "reference")):
        op.drop_index(f"pagings_by_{name}")
        op.create_index(f"escalations_by_{name}", "escalations", [column], unique=name == "reference")


def _mend_records(db: Connection) -> None:
    unreadable, delayed = [], []
    rows = db.execute(_RECORDS.execution_options(yield_per=10_000))
    for _, known_at_once in groupby(rows, key=lambda row: row[:2]):
        versions = defaultdict(list)
        for row in known_at_once:
            try:
                versions[identity_of(parse_record(row.body))].append(row)
            except ValidationError as error:
                unreadable.append((row, describe_invalid(error.errors())))
        for tied in versions.values():
            # Their order of arrival was not kept. The longest has counted so far, and still does.
            tied.sort(key=lambda row: (len(row.body), row.body))
            delayed += [{**row._asdict(), "delay_us": place} for place, row in enumerate(tied) if place]

    for row, reason in unreadable:
        _set_aside(db, row, reason)
    for fields in delayed:
        db.execute(text(f"UPDATE records SET known_at_us = known_at_us + :delay_us WHERE {_IS_ROW}"), fields)


def _set_aside(db: Connection, row: Row[Any], reason: str) -> None:
    topic, payload = "ema" if row.type in _ON_EMA else "clinical", msgpack.packb(json.loads(row.body))
    rejection_id = sha256(f"{topic}\n{row.patient_id}\n".encode() + payload).hexdigest()[:24]
    keep = text(
        "INSERT INTO rejected (rejection_id, time_us, topic, patient_id, reason, payload)"
        " VALUES (:id, :known_at_us, :topic, :patient_id, :reason, :payload) ON CONFLICT DO NOTHING"
    )
    db.execute(
        keep, {**row._asdict(), "id": rejection_id, "topic": topic, "reason": reason, "payload": payload}
    )
    db.execute(text(f"DELETE FROM records WHERE {_IS_ROW}"), row._asdict())


def _give_queues_a_status(db: Connection) -> None:
    """A state that has not been written since revision 4 marks an alert as open beside it, and not in it."""
    old = "stage = 'alerting' AND CAST(body AS text) LIKE '%is_open%'"
    for row in db.execute(text(f"SELECT patient_id, CAST(body AS text) FROM stage_states WHERE {old}")).all():
        state = json.loads(row[1])
        for queue in state["queues"].values():
            if not queue.pop("is_open", True):
                queue["alert"]["status"] = "resolved"
        db.execute(
            text("UPDATE stage_states SET body = :body WHERE stage = 'alerting' AND patient_id = :id"),
            {"body": json.dumps(state), "id": row.patient_id},
        )


def _give_late_scores_their_own_queue(db: Connection) -> None:
    is_system = "patient_id = '(moodwatch)' AND stage = 'alerting'"
    state = json.loads(
        db.scalar(text(f"SELECT CAST(body AS text) FROM stage_states WHERE {is_system}")) or "{}"
    )
    if queue := state.get("queues", {}).pop("technical/None", None):
        is_open = queue["alert"].get("status") != "resolved"
        state["queues"]["technical/late_scores"] = queue | {
            "reported_us": state["last_score_us"] if is_open else None
        }
        db.execute(
            text(f"UPDATE stage_states SET body = :body WHERE {is_system}"), {"body": json.dumps(state)}
        )
