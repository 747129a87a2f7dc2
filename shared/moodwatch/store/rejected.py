"""Records that could not be used, kept beside the reason: whole, but for the identifiers in a note."""

from collections.abc import Collection, Iterator
from hashlib import sha256

from sqlalchemy import Connection, delete, select

from moodwatch.errors import MoodwatchError
from moodwatch.events import Rejection
from moodwatch.store.schema.pipeline import rejected
from moodwatch.store.writes import insert_rows
from moodwatch.times import from_us

_DESCRIPTION = [column for column in rejected.columns if column is not rejected.c.payload]


def reject(
    db: Connection, payload: bytes, *, topic: str, patient_id: str | None, time_us: int, reason: str
) -> Rejection:
    rejection_id = sha256(f"{topic}\n{patient_id}\n".encode() + payload).hexdigest()[:24]
    row = rejection_id, time_us, topic, patient_id, reason
    insert_rows(db, rejected, [(*row, payload)])
    return _rejection(*row)


def list_rejections(db: Connection, patient_id: str | None = None) -> Iterator[Rejection]:
    query = select(*_DESCRIPTION).order_by(rejected.c.time_us, rejected.c.rejection_id)
    for row in db.execute(query if patient_id is None else query.filter_by(patient_id=patient_id)):
        yield _rejection(*row)


def require_rejections(db: Connection, rejection_ids: Collection[str]) -> None:
    for rejection_id in rejection_ids:
        if db.scalar(select(rejected.c.topic).filter_by(rejection_id=rejection_id)) is None:
            raise MoodwatchError(
                f"there is no rejected record {rejection_id!r}; `moodwatch rejected list` shows them"
            )


def read_payload(db: Connection, rejection_id: str) -> bytes | None:
    payload: bytes | None = db.scalar(select(rejected.c.payload).filter_by(rejection_id=rejection_id))
    return payload


def forget_rejections(db: Connection, rejection_ids: Collection[str]) -> int:
    return sum(db.execute(delete(rejected).filter_by(rejection_id=one)).rowcount for one in rejection_ids)


def _rejection(rejection_id: str, time_us: int, topic: str, patient_id: str | None, reason: str) -> Rejection:
    return Rejection(
        rejection_id=rejection_id, time=from_us(time_us), topic=topic, patient_id=patient_id, reason=reason
    )
