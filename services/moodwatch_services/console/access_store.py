"""Where accounts, sessions and the audit log are kept."""

from functools import cache
from pathlib import Path

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from moodwatch.store import SQLITE_FILE, open_embedded, peek_embedded, reading
from moodwatch.store.access import list_accounts, replace_accounts
from moodwatch_streams.settings import Settings

_FOLDER = "console"
_peek = cache(peek_embedded)  # the pager looks ten times a second


def access_folder(settings: Settings) -> Path:
    return settings.data / _FOLDER


def open_access_store(settings: Settings, store: Engine) -> Engine:
    """SQLite has one writer at a time. With a file of its own, a page is audited while the scorer writes."""
    return store if settings.is_deployed else open_embedded(access_folder(settings))


def copy_accounts(store: Engine, now_us: int) -> None:
    """Gives an embedded store the accounts without their passwords, so that paging can go by them."""
    if store.name != "sqlite":
        return
    folder = Path(store.url.database or "").parent / _FOLDER
    if not (folder / SQLITE_FILE).is_file():
        return
    try:
        with reading(_peek(folder)) as db:
            copies = [account._replace(password_hash=None) for account in list_accounts(db)]
    except DBAPIError:
        return  # pages must go out even so, by the last copy
    with reading(store) as db:
        if list_accounts(db) == copies:
            return
    with store.begin() as db:
        replace_accounts(db, copies, now_us)
