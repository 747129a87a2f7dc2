"""Self-reports, daily summaries and clinical events, with every correction."""

from collections.abc import Collection, Iterable
from typing import Annotated

from pydantic import Field, TypeAdapter
from sqlalchemy import Connection, Text, cast, select

from moodwatch.events import Known, Record
from moodwatch.features.chart import Chart
from moodwatch.store.schema.pipeline import records
from moodwatch.store.writes import digest, insert_rows
from moodwatch.times import MAX_TIME_US

_RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="type")])


def write_records(db: Connection, batch: Iterable[Known[Record]]) -> None:
    rows = []
    for known in batch:
        record, body = known.event, known.event.model_dump_json(exclude_none=True)
        rows.append((record.patient_id, known.known_at_us, digest(body.encode()), record.type, body))
    insert_rows(db, records, rows)


def read_records(
    db: Connection,
    patient_id: str,
    known_by_us: int,
    types: Collection[str] | None = None,
    known_from_us: int | None = None,
) -> list[Known[Record]]:
    query = (
        select(cast(records.c.body, Text), records.c.known_at_us)
        .where(records.c.patient_id == patient_id, records.c.known_at_us <= known_by_us)
        .order_by(records.c.known_at_us, records.c.digest)
    )
    if known_from_us is not None:
        query = query.where(records.c.known_at_us >= known_from_us)
    if types is not None:
        query = query.where(records.c.type.in_(types))
    return [Known(_RECORD.validate_json(body), known_at_us) for body, known_at_us in db.execute(query)]


def has_records(db: Connection, patient_id: str) -> bool:
    return db.scalar(select(records.c.type).filter_by(patient_id=patient_id).limit(1)) is not None


def read_chart(db: Connection, patient_id: str, types: Collection[str] | None = None) -> Chart:
    """The patient's records as they stand now."""
    chart = Chart(patient_id, read_records(db, patient_id, MAX_TIME_US, types))
    chart.advance(MAX_TIME_US)
    return chart
