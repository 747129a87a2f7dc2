"""Opening and migrating the store."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, Engine, NullPool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from moodwatch.errors import MoodwatchError
from moodwatch.store.schema import metadata

SQLITE_FILE = "moodwatch.sqlite"
_MIGRATION_LOCK = 0x6D6F6F64
# Parameters are health data, and errors reach logs.
_ENGINE_OPTIONS: dict[str, Any] = {"hide_parameters": True}
_TURNSTILES: defaultdict[str, Lock] = defaultdict(Lock)


def open_embedded(folder: Path) -> Engine:
    """The SQLite file in `folder`, which only its owner may read."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    file = folder / SQLITE_FILE
    file.touch(mode=0o600)
    return _migrated(_sqlite(str(file), "journal_mode = WAL", "synchronous = FULL", "secure_delete = ON"))


def open_postgres(url: str) -> Engine:
    try:
        address = make_url(url)
    except (ArgumentError, ValueError):
        address = None
    if address is None or address.get_backend_name() not in ("postgres", "postgresql"):
        raise MoodwatchError("the database URL must look like postgresql://user:password@host/database")
    address = address.set(drivername="postgresql+psycopg")
    options = {} if "connect_timeout" in address.query else {"connect_timeout": 5}
    return _migrated(create_engine(address, connect_args=options, **_ENGINE_OPTIONS))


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


def _migrated(engine: Engine) -> Engine:
    config = Config()
    config.set_main_option("script_location", "moodwatch.store:migrations")
    name = engine.url.database if engine.name == "sqlite" else engine.url.set(query={}).render_as_string()
    try:
        with engine.begin() as connection:
            if engine.name == "postgresql":
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except DBAPIError as error:
        raise MoodwatchError(f"{name}: {str(error.orig).splitlines()[0]}") from None
    except CommandError:
        raise MoodwatchError(f"{name}: this store was written by a newer moodwatch") from None
    return engine
