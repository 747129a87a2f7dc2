"""What the revisions create their tables with."""

from typing import Any

from alembic import op
from sqlalchemy import Column


def create_table(
    name: str,
    key: dict[str, Any],
    required: dict[str, Any],
    optional: dict[str, Any] | None = None,
    **options: Any,
) -> None:
    op.create_table(
        name,
        *(Column(column, kind, primary_key=True, autoincrement=False) for column, kind in key.items()),
        *(Column(column, kind, nullable=False) for column, kind in required.items()),
        *(Column(column, kind) for column, kind in (optional or {}).items()),
        **options,
    )
