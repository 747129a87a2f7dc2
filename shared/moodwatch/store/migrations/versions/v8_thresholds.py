"""A site's own alert threshold. Records may now hold more rating scales, and changes of safety limits."""

from alembic import op
from sqlalchemy import Column, Double

revision = "8"
down_revision = "7"


def upgrade() -> None:
    op.add_column("model_switches", Column("threshold", Double))
