"""Raw samples, kept until their epochs can no longer change."""

from collections.abc import Iterable, Iterator

from sqlalchemy import Connection, bindparam, delete, func, select, text

from moodwatch.events import MAX_CHUNK_SPAN_US, Chunk, Known
from moodwatch.signals import PackedChunk, pack_samples
from moodwatch.store.database import digest, insert_rows
from moodwatch.store.schema import chunks
from moodwatch.times import MAX_TIME_US

_OVERLAPPING = (
    chunks.c.patient_id == bindparam("patient_id"),
    chunks.c.start_us >= bindparam("earliest_start_us"),
    chunks.c.start_us < bindparam("end_us"),
    chunks.c.end_us > bindparam("start_us"),
)
_CHUNKS = select(chunks.c.start_us, chunks.c.end_us, chunks.c.known_at_us, chunks.c.samples).where(
    *_OVERLAPPING
)
_NEWEST = select(func.max(chunks.c.known_at_us)).where(*_OVERLAPPING)
_IS_HYPERTABLE = text("SELECT EXISTS (SELECT FROM pg_inherits WHERE inhparent = 'chunks'::regclass)")


def write_chunks(db: Connection, batch: Iterable[Known[Chunk]]) -> None:
    rows = {}
    for known in sorted(batch, key=lambda known: -known.known_at_us):
        chunk, samples = known.event, pack_samples(known.event)
        key = chunk.patient_id, chunk.start_us, digest(samples)
        rows[key] = (*key, chunk.end_us, known.known_at_us, samples)
    insert_rows(db, chunks, list(rows.values()), "earliest")


def read_chunks(db: Connection, patient_id: str, start_us: int, end_us: int) -> list[PackedChunk]:
    return [PackedChunk(*row) for row in db.execute(_CHUNKS, _span(patient_id, start_us, end_us))]


def stream_chunks(db: Connection, patient_id: str) -> Iterator[PackedChunk]:
    query = _CHUNKS.order_by(chunks.c.start_us).execution_options(yield_per=256)
    return (PackedChunk(*row) for row in db.execute(query, _span(patient_id, 0, MAX_TIME_US)))


def newest_chunk_known_at_us(db: Connection, patient_id: str, start_us: int, end_us: int) -> int:
    return db.scalar(_NEWEST, _span(patient_id, start_us, end_us)) or 0


def drop_chunks(db: Connection, before_us: int) -> None:
    if db.dialect.name == "postgresql" and db.scalar(_IS_HYPERTABLE):
        db.execute(text("SELECT drop_chunks('chunks', older_than => CAST(:us AS bigint))"), {"us": before_us})
    else:
        db.execute(delete(chunks).where(chunks.c.start_us < before_us))


def _span(patient_id: str, start_us: int, end_us: int) -> dict[str, str | int]:
    return {
        "patient_id": patient_id,
        "earliest_start_us": start_us - MAX_CHUNK_SPAN_US,
        "start_us": start_us,
        "end_us": end_us,
    }
