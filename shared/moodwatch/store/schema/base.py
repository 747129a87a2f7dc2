"""What every table is declared with."""

from typing import Any

from sqlalchemy import Column, ColumnElement, MetaData, literal_column

metadata = MetaData()


def key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def unindexed(text: ColumnElement[Any]) -> ColumnElement[Any]:
    """The same value. SQLite has no statistics, and would else prefer this column's index to a better one."""
    return text.concat(literal_column("''"))


def required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)
