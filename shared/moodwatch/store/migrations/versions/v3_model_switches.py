"""The bundles that score patients, and the switches between them."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, Text

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "bundle_files",
        Column("scorer", Text, primary_key=True),
        Column("name", Text, primary_key=True),
        Column("content", LargeBinary, nullable=False),
    )
    op.create_table(
        "model_switches",
        Column("time_us", BigInteger, primary_key=True, autoincrement=False),
        Column("scorer", Text, nullable=False),
        Column("by_setting", Boolean, nullable=False),
    )
