"""What every table is declared with."""

from typing import Any

from sqlalchemy import Column, MetaData

metadata = MetaData()


def key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)
