"""The first tables, as hypertables where TimescaleDB is to be had."""

from alembic import op
from sqlalchemy import JSON, REAL, BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text, text

from moodwatch.store.migrations.building import create_table

revision = "1"
down_revision = None

_HOUR_US = 3_600_000_000
# Written out, because a migration must not change when the product's list does.
_FEATURES = (
    "worn activity activity_sd heart_rate_bpm rmssd_ms eda_tonic_us eda_phasic_us temperature_c"
    " still sdnn_ms lf_ms2 hf_ms2 eda_responses_per_min eda_response_amplitude_us"
)


def upgrade() -> None:
    patient = {"patient_id": Text}
    create_table(
        "chunks",
        {**patient, "start_us": BigInteger, "digest": BigInteger},
        {"end_us": BigInteger, "known_at_us": BigInteger, "samples": LargeBinary},
    )
    create_table(
        "epochs",
        {**patient, "start_us": BigInteger, "known_at_us": BigInteger},
        {},
        dict.fromkeys(_FEATURES.split(), REAL),
        sqlite_with_rowid=False,
    )
    create_table(
        "records", {**patient, "known_at_us": BigInteger, "digest": BigInteger}, {"type": Text, "body": JSON}
    )
    create_table(
        "scores", {**patient, "time_us": BigInteger}, {"status": Text, "body": JSON}, {"onset_risk": Double}
    )
    create_table("alerts", {**patient, "alert_id": Text}, {"time_us": BigInteger, "kind": Text, "body": JSON})
    create_table(
        "rejected",
        {"rejection_id": Text},
        {"time_us": BigInteger, "topic": Text, "reason": Text, "payload": LargeBinary},
        patient,
    )
    op.create_table(
        "gateways",
        Column("name", Text, primary_key=True),
        Column("token_sha256", Text, unique=True),
        Column("clinical", Boolean, nullable=False),
    )
    create_table("gateway_patients", {"name": Text, **patient}, {})
    create_table("erasures", {"patient_sha256": Text}, {"erased_us": BigInteger})
    create_table("first_inputs", {**patient, "type": Text}, {"known_at_us": BigInteger})
    create_table("due_epochs", {"lane": Integer, "due_us": BigInteger, **patient, "start_us": BigInteger}, {})
    create_table("wakeups", {**patient, "due_us": BigInteger, "cause": Text}, {"shard": Integer})
    op.create_index("wakeups_by_time", "wakeups", ["due_us"])
    create_table("stage_states", {**patient, "stage": Text}, {"body": JSON})
    create_table(
        "progress", {"topic": Text, "lane": Integer}, {"next_offset": BigInteger, "through_us": BigInteger}
    )
    op.create_table(
        "outbox",
        Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("topic", Text, nullable=False),
        Column("lane", Integer, nullable=False),
        Column("patient_id", Text, nullable=False),
        Column("payload", LargeBinary, nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":
        _tune_postgres()


def _tune_postgres() -> None:
    # Samples come compressed, and belong in the row that is read with them.
    op.execute("ALTER TABLE chunks SET (toast_tuple_target = 8160)")
    op.execute("ALTER TABLE chunks ALTER samples SET STORAGE EXTERNAL")
    # Only a preloaded TimescaleDB has this setting.
    if op.get_bind().scalar(text("SELECT current_setting('timescaledb.disable_load', true)")) is None:
        return
    op.execute("CREATE EXTENSION IF NOT EXISTS timescaledb")
    for table, span_us in {"chunks": 6 * _HOUR_US, "epochs": 28 * 24 * _HOUR_US}.items():
        by_time = f"by_range('start_us', {span_us})"
        op.execute(f"SELECT create_hypertable('{table}', {by_time}, create_default_indexes => false)")
