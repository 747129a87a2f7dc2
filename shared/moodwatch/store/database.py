"""Opens and migrates the store, and inserts rows in bulk."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from threading import Lock
from typing import Any, Literal

from sqlalchemy import Connection, Engine, NullPool, Table, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from moodwatch.errors import InputError, MoodwatchError
from moodwatch.store.migrations import REVISION, read_revision, upgrade
from moodwatch.store.schema import metadata

Row = tuple[Any, ...]
_COPY_FROM_ROWS = 20  # below this, the staging table costs more than COPY saves
SQLITE_FILE = "moodwatch.sqlite"
# Parameters are health data, and errors reach logs.
_ENGINE_OPTIONS: dict[str, Any] = {"hide_parameters": True}
_TURNSTILES: defaultdict[str, Lock] = defaultdict(Lock)


def digest(content: bytes) -> int:
    """Tells apart rows that share a patient and a time."""
    return int.from_bytes(sha256(content).digest()[:8], "big", signed=True)


def insert_rows(
    db: Connection,
    table: Table,
    rows: Sequence[Row],
    existing: Literal["keep", "replace", "earliest", "add"] = "keep",
    only: Sequence[str] = (),
) -> None:
    """Rows follow the table's columns, with JSON as text. Unless `existing` is "keep", keys must differ.

    With "earliest", a row that is there already takes the earlier of the two `known_at_us`.
    With "replace", `only` can name the columns to replace. With "add", the values are summed.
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
    if existing == "add":
        return "DO UPDATE SET " + ", ".join(f"{n} = {table.name}.{n} + excluded.{n}" for n in names)
    return "DO UPDATE SET " + ", ".join(f"{name} = excluded.{name}" for name in names)


def _copy(db: Connection, staging: str, table: Table, rows: Sequence[Row]) -> None:
    # JSON's binary form is its text.
    types = [column.type.compile(db.dialect).lower().replace("json", "text") for column in table.columns]
    statement = f"COPY {staging} ({', '.join(table.columns.keys())}) FROM STDIN (FORMAT BINARY)"
    with db.connection.cursor().copy(statement) as copy:
        copy.set_types(types)
        for row in rows:
            copy.write_row(row)


def open_embedded(folder: Path) -> Engine:
    """The SQLite file in `folder`, which only its owner may read."""
    if folder.is_file():
        raise InputError(folder, "is a file; name the folder that holds the store")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (file := folder / SQLITE_FILE).exists():
        file.touch(mode=0o600)
    return _migrated(_sqlite(str(file), "journal_mode = WAL", "synchronous = FULL", "secure_delete = ON"))


def open_postgres(url: str) -> Engine:
    return _migrated(peek_postgres(url))


def peek_embedded(folder: Path) -> Engine:
    """The store as it is, for reading only. Its file must exist."""
    return _sqlite(str(folder / SQLITE_FILE), "query_only = ON")


def peek_postgres(url: str) -> Engine:
    """The store as it is, at whatever revision."""
    try:
        address = make_url(url)
    except (ArgumentError, ValueError):
        address = None
    if address is None or address.get_backend_name() not in ("postgres", "postgresql"):
        raise MoodwatchError("the database URL must look like postgresql://user:password@host/database")
    if "@" in f"{address.host}{address.database}":
        # Errors name the host, which would now hold the end of the password.
        raise MoodwatchError("in the database URL, write an @ in the password as %40")
    address = address.set(drivername="postgresql+psycopg")
    options = {} if "connect_timeout" in address.query else {"connect_timeout": 5}
    return create_engine(address, connect_args=options, **_ENGINE_OPTIONS)


@contextmanager
def open_scratch() -> Iterator[Connection]:
    """A store for one run. As it grows, SQLite spills it to a private file that nothing outlives."""
    engine = _sqlite("", "journal_mode = OFF", "synchronous = OFF", "cache_size = -65536", poolclass=NullPool)
    with engine.begin() as db:
        metadata.create_all(db, checkfirst=False)
        yield db


@contextmanager
def reading(store: Engine) -> Iterator[Connection]:
    """A transaction that only reads, and so waits for no writer."""
    with store.connect() as db:
        yield db.execution_options(reads_only=True)


@contextmanager
def explaining_errors(store: Engine) -> Iterator[None]:
    """For a person at a command, who cannot wait out a store that is down, locked or full."""
    try:
        yield
    except DBAPIError as error:
        raise MoodwatchError(f"{_name(store)}: {str(error.orig).splitlines()[0]}") from None


def _sqlite(file: str, *pragmas: str, **options: Any) -> Engine:
    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(file, timeout=120, isolation_level=None, check_same_thread=False)
        for pragma in pragmas:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    url = make_url("sqlite://").set(database=file)
    engine = create_engine(url, creator=connect, **options, **_ENGINE_OPTIONS)

    turnstile = _TURNSTILES[file]

    @event.listens_for(engine, "begin")
    def take_write_lock(connection: Connection) -> None:
        if connection.get_execution_options().get("reads_only"):
            connection.exec_driver_sql("BEGIN")
            return
        # A time read inside a transaction is then in order with every other writer's. SQLite lets a busy
        # writer starve one that waits, so that one holds the turnstile until it has had its turn.
        with turnstile:
            connection.exec_driver_sql("BEGIN IMMEDIATE")

    return engine


def _migrated(store: Engine) -> Engine:
    with explaining_errors(store):
        with reading(store) as db:
            revision = read_revision(db)
        if revision not in (None, *map(str, range(1, int(REVISION) + 1))):
            raise MoodwatchError(f"{_name(store)}: {_why_unknown(str(revision))}")
        if revision != REVISION:
            with store.begin() as db:
                upgrade(db)
    return store


def _why_unknown(revision: str) -> str:
    if not revision.isdecimal():
        return "this database is another program's; give moodwatch one of its own"
    return (
        f"this store was written by a newer moodwatch (revision {revision}; this one reads up to {REVISION})."
        " Nothing was changed; upgrade moodwatch"
    )


def _name(store: Engine) -> str:
    """Without the password."""
    return str(store.url.database if store.name == "sqlite" else store.url.set(query={}))
