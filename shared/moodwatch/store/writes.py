"""Bulk inserts that say what happens when a row is there already."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any, Literal

from sqlalchemy import Connection, Table

Row = tuple[Any, ...]
_COPY_FROM_ROWS = 20  # below this, the staging table costs more than COPY saves


def digest(content: bytes) -> int:
    """Tells apart rows that share a patient and a time."""
    return int.from_bytes(sha256(content).digest()[:8], "big", signed=True)


def insert_rows(
    db: Connection,
    table: Table,
    rows: Sequence[Row],
    existing: Literal["keep", "replace", "earliest"] = "keep",
    only: Sequence[str] = (),
) -> None:
    """Rows follow the table's columns, with JSON as text. Unless `existing` is "keep", keys must differ.

    With "earliest", a row that is there already takes the earlier of the two `known_at_us`.
    With "replace", `only` can name the columns to replace.
    """
    if not rows:
        return
    columns = ", ".join(table.columns.keys())
    clause = f"ON CONFLICT ({', '.join(table.primary_key.columns.keys())}) {_action(table, existing, only)}"
    if db.dialect.name == "postgresql" and len(rows) >= _COPY_FROM_ROWS:
        # COPY cannot skip duplicates, so it fills a staging table.
        staging = f"staged_{table.name}"
        db.exec_driver_sql(
            f"CREATE TEMP TABLE IF NOT EXISTS {staging} (LIKE {table.name}) ON COMMIT DELETE ROWS"
        )
        _copy(db, staging, table, rows)
        moved = f"WITH moved AS (DELETE FROM {staging} RETURNING {columns})"
        db.exec_driver_sql(f"{moved} INSERT INTO {table.name} ({columns}) SELECT * FROM moved {clause}")
    else:
        marks = ", ".join(["?" if db.dialect.name == "sqlite" else "%s"] * len(table.columns))
        db.exec_driver_sql(f"INSERT INTO {table.name} ({columns}) VALUES ({marks}) {clause}", list(rows))


def _action(table: Table, existing: str, only: Sequence[str]) -> str:
    if existing == "keep":
        return "DO NOTHING"
    if existing == "earliest":
        is_earlier = f"excluded.known_at_us < {table.name}.known_at_us"
        return f"DO UPDATE SET known_at_us = excluded.known_at_us WHERE {is_earlier}"
    names = only or [column.name for column in table.columns if not column.primary_key]
    return "DO UPDATE SET " + ", ".join(f"{name} = excluded.{name}" for name in names)


def _copy(db: Connection, staging: str, table: Table, rows: Sequence[Row]) -> None:
    # JSON's binary form is its text.
    types = [column.type.compile(db.dialect).lower().replace("json", "text") for column in table.columns]
    statement = f"COPY {staging} ({', '.join(table.columns.keys())}) FROM STDIN (FORMAT BINARY)"
    with db.connection.cursor().copy(statement) as copy:
        copy.set_types(types)
        for row in rows:
            copy.write_row(row)
