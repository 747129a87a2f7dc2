"""The side models' estimates, and their agenda."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "estimates",
        Column("patient_id", Text, primary_key=True),
        Column("kind", Text, primary_key=True),
        Column("time_us", BigInteger, primary_key=True),
        Column("model", Text, nullable=False),
        Column("trained_on_simulated", Boolean, nullable=False),
        Column("details", JSON, nullable=False),
    )
    op.create_table(
        "due_estimates",
        Column("kind", Text, primary_key=True),
        Column("due_us", BigInteger, primary_key=True),
        Column("patient_id", Text, primary_key=True),
    )
