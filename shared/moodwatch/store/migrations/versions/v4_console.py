"""The console's accounts, sessions and audit log, and each patient's latest weeks."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Integer, Text

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.create_table(
        "accounts",
        Column("name", Text, primary_key=True),
        Column("password_hash", Text),
        Column("coordinator", Boolean, nullable=False),
        Column("disabled", Boolean, nullable=False),
    )
    op.create_table(
        "sessions",
        Column("token_sha256", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("started_us", BigInteger, nullable=False),
        Column("active_us", BigInteger, nullable=False),
    )
    op.create_table(
        "sign_in_links",
        Column("name", Text, primary_key=True),
        Column("token_sha256", Text, nullable=False),
        Column("expires_us", BigInteger, nullable=False),
    )
    op.create_table(
        "sign_in_attempts",
        Column("subject_sha256", Text, primary_key=True),
        Column("since_us", BigInteger, nullable=False),
        Column("attempts", Integer, nullable=False),
    )
    op.create_table(
        "audit_log",
        Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("time_us", BigInteger, nullable=False),
        Column("account", Text, nullable=False),
        Column("address", Text, nullable=False),
        Column("action", Text, nullable=False),
        Column("patient_sha256", Text),
    )
    op.create_index("audit_log_by_time", "audit_log", ["time_us"])
    op.create_index("audit_log_by_patient", "audit_log", ["patient_sha256"])
    op.create_table(
        "snapshots",
        Column("patient_id", Text, primary_key=True),
        Column("time_us", BigInteger, nullable=False),
        Column("simulated", Boolean, nullable=False),
        Column("week_means", JSON, nullable=False),
        Column("body", JSON, nullable=False),
    )
