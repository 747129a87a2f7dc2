"""Where accounts, sessions and the audit log are kept."""

from sqlalchemy import Engine

from moodwatch.store.database import open_embedded
from moodwatch_streams.settings import Settings


def open_access_store(settings: Settings, store: Engine) -> Engine:
    """SQLite has one writer at a time. With a file of its own, a page is audited while the scorer writes."""
    return store if settings.is_deployed else open_embedded(settings.data / "console")
