"""Erasing a patient for good. Kafka may still hold their records, so a mark keeps those from coming back."""

from collections.abc import Collection, Iterable
from contextlib import closing
from hashlib import sha256

from sqlalchemy import Connection, Engine, delete, func, select

from moodwatch.errors import MoodwatchError
from moodwatch.store.care import queue_closings
from moodwatch.store.data import erase_rejections, names_by_rejection
from moodwatch.store.database import insert_rows, reading
from moodwatch.store.schema import erasures, metadata, progress

_PATIENT_TABLES = [table for table in metadata.tables.values() if "patient_id" in table.columns]
_LOCK = 0x65726173


def erase_and_scrub(store: Engine, patient_id: str, now_us: int) -> int:
    with reading(store) as db:  # first, since there may be many, and every worker waits for an erasure
        unrelated = {
            rejection_id for rejection_id, names in names_by_rejection(db) if patient_id not in names
        }
    with store.begin() as db:
        rows = erase_patient(db, patient_id, now_us, unrelated)
    if store.name == "sqlite":
        # SQLite zeroes what is deleted, but its log still holds the old pages.
        with closing(store.raw_connection()) as outside_transaction:
            outside_transaction.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return rows


def erase_patient(db: Connection, patient_id: str, now_us: int, unrelated: Collection[str] = ()) -> int:
    """Returns the number of rows removed. The id can never be used again.

    `unrelated` are rejected records that are already known not to name the patient.
    """
    # Every worker holds one of these rows while it writes, so none is midway through this patient.
    db.execute(select(progress).order_by(progress.c.topic, progress.c.partition).with_for_update())
    if db.dialect.name == "postgresql":
        db.execute(select(func.pg_advisory_xact_lock(_LOCK)))
    insert_rows(db, erasures, [(patient_mark(patient_id), now_us)])
    queue_closings(db, patient_id, now_us)
    naming = {one for one, names in names_by_rejection(db, unrelated) if patient_id in names}
    return erase_rejections(db, naming) + sum(
        db.execute(delete(table).filter_by(patient_id=patient_id)).rowcount for table in _PATIENT_TABLES
    )


def hold_off_erasure(db: Connection) -> None:
    """Until the transaction ends, for a writer that is no worker. SQLite has one writer at a time anyway."""
    if db.dialect.name == "postgresql":
        db.execute(select(func.pg_advisory_xact_lock_shared(_LOCK)))


def holds_patient(db: Connection, patient_id: str) -> bool:
    queries = (
        select(table.c.patient_id).filter_by(patient_id=patient_id).limit(1) for table in _PATIENT_TABLES
    )
    return any(db.scalar(query) for query in queries)


def refuse_erased(db: Connection, patient_ids: Iterable[str]) -> None:
    if erased := erased_among(db, patient_ids):
        raise MoodwatchError(f"{min(erased)!r} has been erased, and that id cannot be used again")


def erased_among(db: Connection, patient_ids: Iterable[str]) -> set[str]:
    marks: set[str] = set(db.scalars(select(erasures.c.patient_sha256)))
    return (
        {patient_id for patient_id in set(patient_ids) if patient_mark(patient_id) in marks}
        if marks
        else set()
    )


def patient_mark(patient_id: str) -> str:
    return sha256(patient_id.encode()).hexdigest()
