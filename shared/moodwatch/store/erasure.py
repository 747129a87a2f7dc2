"""Erasing a patient for good. Kafka may still hold their records, so a mark keeps those from coming back."""

from collections.abc import Iterable
from contextlib import closing
from hashlib import sha256

from sqlalchemy import Connection, Engine, delete, select

from moodwatch.errors import MoodwatchError
from moodwatch.store.schema import metadata
from moodwatch.store.schema.pipeline import erasures, progress
from moodwatch.store.writes import insert_rows

_PATIENT_TABLES = [table for table in metadata.tables.values() if "patient_id" in table.columns]


def erase_and_scrub(store: Engine, patient_id: str, now_us: int) -> int:
    with store.begin() as db:
        rows = erase_patient(db, patient_id, now_us)
    if store.name == "sqlite":
        # SQLite zeroes what is deleted, but its log still holds the old pages.
        with closing(store.raw_connection()) as outside_transaction:
            outside_transaction.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return rows


def erase_patient(db: Connection, patient_id: str, now_us: int) -> int:
    """Returns the number of rows removed. The id can never be used again."""
    # Every worker holds one of these rows while it writes, so none is midway through this patient.
    db.execute(select(progress).order_by(progress.c.topic, progress.c.lane).with_for_update())
    insert_rows(db, erasures, [(patient_mark(patient_id), now_us)])
    return sum(
        db.execute(delete(table).filter_by(patient_id=patient_id)).rowcount for table in _PATIENT_TABLES
    )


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
