"""The store: whether it opens, is this release's, can be written, and has room."""

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection, text

from moodwatch.errors import InputError, require_extra
from moodwatch.store import SQLITE_FILE, explaining_errors, metadata, peek_embedded, peek_postgres, reading
from moodwatch.store.migrations import REVISION, read_revision
from moodwatch_services.console import access_folder
from moodwatch_services.doctor.findings import Finding, failed, ok, skipped, warning
from moodwatch_services.settings import ServerSettings

ItemT = TypeVar("ItemT")
StoreCheck = Callable[[Connection, ServerSettings], Iterator[Finding]]
_LEAST_FREE_BYTES = 10**9
_LOW_FREE_SHARE = 0.1
_PRIVILEGES = "SELECT", "INSERT", "UPDATE", "DELETE"


def read_with(
    settings: ServerSettings, read: Callable[[Connection, ServerSettings], Iterator[ItemT]]
) -> Iterator[ItemT]:
    if settings.database_url:
        require_extra("deployed")
        store = peek_postgres(settings.database_url.get_secret_value())
    elif (settings.data / SQLITE_FILE).is_file():
        store = peek_embedded(settings.data)
    else:
        raise InputError(settings.data, "holds no store")
    try:
        with explaining_errors(store), reading(store) as db:
            yield from read(db, settings)
    finally:
        store.dispose()


def check_opens(db: Connection, settings: ServerSettings) -> Iterator[Finding]:
    if settings.database_url:
        is_secure = _ask(db, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
        version = _setting(db, "server_version").split()[0]
        yield ok(f"PostgreSQL {version} answers, {'over' if is_secure else 'without'} TLS")
        if refused := _refused_relations(db):
            yield failed(
                f"this user may not read and write {refused[0]}, or {len(refused) - 1} more like it",
                f"Connect as the owner, or grant {', '.join(_PRIVILEGES)} on tables and USAGE on sequences.",
            )
            return
    else:
        yield ok(f"{settings.data.resolve() / SQLITE_FILE} opens")
    revision = read_revision(db)
    if revision == REVISION:
        yield ok(f"it is at revision {revision}")
    elif revision is None:
        yield failed("it has no tables", "Run `moodwatch init`, as a user who may create them.")
    elif revision.isdecimal() and int(revision) < int(REVISION):
        yield failed(f"it is at revision {revision} of {REVISION}", "Back it up, and run `moodwatch init`.")
    else:
        yield failed("it was written by a newer moodwatch", "Upgrade moodwatch on this machine.")


def check_writable(db: Connection, settings: ServerSettings) -> Iterator[Finding]:
    return _check_postgres(db) if settings.database_url else _check_files(settings)


def check_disk(db: Connection, settings: ServerSettings) -> Iterator[Finding]:
    folder = settings.data
    if settings.database_url:
        # Only a privileged user is told the folder, and it is the server's only if that is this machine.
        folder = Path(_setting(db, "data_directory"))
        is_here = _ask(db, "SELECT coalesce(inet_server_addr() = inet_client_addr(), true)")
        if not (is_here and folder.is_absolute() and os.access(folder, os.F_OK)):
            size_gb = _ask(db, "SELECT pg_database_size(current_database())") / 1e9
            yield skipped(f"it holds {size_gb:.1f} GB; its free disk cannot be seen from here")
            return
    total, _, free = shutil.disk_usage(folder)
    found = f"{free / 1e9:.1f} GB of its disk is free ({free / total:.0%})"
    if free >= max(_LEAST_FREE_BYTES, _LOW_FREE_SHARE * total):
        yield ok(found)
    else:
        remedy = "Add space, or lower MOODWATCH_RAW_RETENTION_DAYS. A full disk stops every alert."
        yield (failed if free < _LEAST_FREE_BYTES else warning)(found, remedy)


def _check_files(settings: ServerSettings) -> Iterator[Finding]:
    folder = settings.data
    files = [folder / SQLITE_FILE, *access_folder(settings).glob(SQLITE_FILE)]
    if not all(os.access(path, os.W_OK) for file in files for path in (file, file.parent)):
        yield failed("this user may not write to it", "Run moodwatch as the owner of its folder.")
    elif folder.stat().st_mode & 0o011 and any(file.stat().st_mode & 0o066 for file in files):
        yield failed("other users of this machine can read it", f"Run `chmod -R go= {folder}`.")
    else:
        yield ok("this user, and no other, can read and write it")


def _check_postgres(db: Connection) -> Iterator[Finding]:
    if _ask(db, "SELECT pg_is_in_recovery()") or _setting(db, "default_transaction_read_only") == "on":
        yield failed("it is read-only", "Point MOODWATCH_DATABASE_URL at the primary.")
    elif unsafe := [name for name in ("fsync", "synchronous_commit") if _setting(db, name) == "off"]:
        yield failed(f"{unsafe[0]} is off, so a crash loses what was acknowledged", "Turn it on.")
    else:
        yield ok("this user can write every table, and a commit waits for the disk")
    version = _ask(db, "SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'")
    if version is None:
        yield warning(
            "TimescaleDB is not in use, so expired samples are deleted row by row",
            "That will do for a small cohort. For a large one, preload it before `moodwatch init`.",
        )
    elif _setting(db, "timescaledb.restoring") == "on":
        yield failed("TimescaleDB is still restoring", "Run `SELECT timescaledb_post_restore()`.")
    else:
        yield ok(f"TimescaleDB {version} is in use")


def _refused_relations(db: Connection) -> list[str]:
    query = text(
        "SELECT DISTINCT name FROM unnest(CAST(:names AS text[])) name, unnest(CAST(:needs AS text[])) need"
        " WHERE NOT has_table_privilege(to_regclass(name), need)"
        " UNION SELECT relname::text FROM pg_class WHERE relnamespace = to_regnamespace(current_schema())"
        " AND CASE WHEN relkind = 'S' THEN NOT has_sequence_privilege(oid, 'USAGE') END ORDER BY 1"
    )
    return list(db.scalars(query, {"names": list(metadata.tables), "needs": list(_PRIVILEGES)}))


def _setting(db: Connection, name: str) -> str:
    """Empty if there is no such setting, or this user may not see it."""
    return db.scalar(text("SELECT setting FROM pg_settings WHERE name = :name"), {"name": name}) or ""


def _ask(db: Connection, query: str) -> Any:
    return db.scalar(text(query))
