"""Brings a store up to date. Alembic is slow to import, so it is loaded only when there is work for it."""

from sqlalchemy import Connection, inspect, text

REVISION = "9"  # the last in `versions`
_LOCK = 0x6D6F6F64


def read_revision(db: Connection) -> str | None:
    """None for a database that is not a store yet."""
    is_store = inspect(db).has_table("alembic_version")
    return db.scalar(text("SELECT version_num FROM alembic_version")) if is_store else None


def upgrade(db: Connection, revision: str = REVISION) -> None:
    from alembic import command
    from alembic.config import Config

    if db.dialect.name == "postgresql":
        db.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_LOCK})")
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", "moodwatch.store:migrations")
    command.upgrade(config, revision)
