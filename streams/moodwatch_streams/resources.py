"""Opens the store that the settings name."""

from typing import TYPE_CHECKING

from sqlalchemy import Engine

from moodwatch.errors import InputError, require_extra
from moodwatch.store import SQLITE_FILE, open_embedded, open_postgres
from moodwatch_streams.settings import Settings

if TYPE_CHECKING:
    pass


def open_store(settings: Settings, create: bool = True) -> Engine:
    if settings.is_deployed and settings.database_url:
        require_extra("deployed")
        return open_postgres(settings.database_url.get_secret_value())
    if not create and not (settings.data / SQLITE_FILE).exists():
        raise InputError(settings.data, "holds no store; check --data, or run `moodwatch init`")
    return open_embedded(settings.data)
