"""Records that could not be used, kept beside the reason: whole, but for the identifiers in a note."""

from collections.abc import Collection, Iterator
from functools import partial
from hashlib import sha256

import msgpack
from more_itertools import chunked
from sqlalchemy import Connection, delete, select, union

from moodwatch.errors import MoodwatchError
from moodwatch.events import SYSTEM, Rejection
from moodwatch.privacy import names_in
from moodwatch.store.database import insert_rows
from moodwatch.store.schema import first_inputs, outbox, records, rejected
from moodwatch.times import from_us

_DESCRIPTION = [column for column in rejected.columns if column is not rejected.c.payload]
_IDS_PER_QUERY = 5000


def reject(
    db: Connection, payload: bytes, *, topic: str, patient_id: str | None, time_us: int, reason: str
) -> Rejection:
    rejection_id = sha256(f"{topic}\n{patient_id}\n".encode() + payload).hexdigest()[:24]
    row = rejection_id, time_us, topic, patient_id, reason
    insert_rows(db, rejected, [(*row, payload)])
    return _rejection(*row)


def list_rejections(db: Connection, patient_id: str | None = None) -> Iterator[Rejection]:
    """A patient's are those that came for them, and those that name them and no other known patient."""
    query = select(*_DESCRIPTION).order_by(rejected.c.time_us, rejected.c.rejection_id)
    if patient_id is None:
        yield from (_rejection(*row) for row in db.execute(query))
        return
    own = {
        rejection_id
        for rejection_id, names in names_by_rejection(db)
        if patient_id in names and known_among(db, names) <= {patient_id}
    }
    for row in db.execute(query):
        if row.patient_id == patient_id or row.rejection_id in own:
            yield _rejection(*row)


def names_in_record(db: Connection, payload: bytes, key: str | None) -> set[str]:
    """Whatever could be the id of a patient whom it is about."""
    return names_in(payload, key, partial(known_among, db))


def names_by_rejection(db: Connection, skipped: Collection[str] = ()) -> Iterator[tuple[str, set[str]]]:
    """One payload at a time, since together they may not fit in memory."""
    for rejection_id, key in db.execute(select(rejected.c.rejection_id, rejected.c.patient_id)).all():
        if rejection_id not in skipped:
            yield rejection_id, names_in_record(db, read_payload(db, rejection_id) or b"", key)


def known_among(db: Connection, names: Collection[str]) -> set[str]:
    """Those under which something has been taken in."""
    known = set[str]()
    for some in chunked(names, _IDS_PER_QUERY):
        queries = (select(t.c.patient_id).where(t.c.patient_id.in_(some)) for t in (first_inputs, records))
        known.update(db.scalars(union(*queries)))
    return known - {SYSTEM}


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


def erase_rejections(db: Connection, rejection_ids: Collection[str]) -> int:
    """With the notices of them that have not reached the `rejected` topic yet."""
    if not rejection_ids:
        return 0
    notices = [
        position
        for position, payload in db.execute(select(outbox.c.position, outbox.c.payload))
        if msgpack.unpackb(payload).get("rejection_id") in rejection_ids
    ]
    for position in notices:
        db.execute(delete(outbox).filter_by(position=position))
    return len(notices) + forget_rejections(db, rejection_ids)


def _rejection(rejection_id: str, time_us: int, topic: str, patient_id: str | None, reason: str) -> Rejection:
    return Rejection(
        rejection_id=rejection_id, time=from_us(time_us), topic=topic, patient_id=patient_id, reason=reason
    )
