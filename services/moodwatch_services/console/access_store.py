"""Where accounts, sessions and the audit log are kept."""

from pathlib import Path

from sqlalchemy import Engine

from moodwatch.store.database import open_embedded
from moodwatch_streams.settings import Settings


def access_folder(settings: Settings) -> Path:
    return settings.data / "console"


def open_access_store(settings: Settings, store: Engine) -> Engine:
    """SQLite has one writer at a time. With a file of its own, a page is audited while the scorer writes."""
    return store if settings.is_deployed else open_embedded(access_folder(settings))
