"""Self-reports, daily summaries and clinical events, with every correction."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Annotated

from pydantic import ConfigDict, Field, TypeAdapter
from sqlalchemy import Connection, Text, cast, select

from moodwatch.events import Known, Record
from moodwatch.features import Chart
from moodwatch.store.database import digest, insert_rows
from moodwatch.store.schema import records
from moodwatch.times import MAX_TIME_US, SECOND_US

_RECORD: TypeAdapter[Record] = TypeAdapter(
    Annotated[Record, Field(discriminator="type")], config=ConfigDict(hide_input_in_errors=True)
)
_SAME_MOMENT_US = 5 * SECOND_US  # far more than the versions of one moment can be spread over


def parse_record(body: str) -> Record:
    return _RECORD.validate_json(body)


def in_order_of_arrival(db: Connection, batch: Sequence[Known[Record]]) -> list[Known[Record]]:
    """Makes each version known after the one that it corrects, if only by a microsecond.

    One request, or one batch on Kafka, gives all of its records the same time. With the order in
    `known_at_us` itself, it survives an export too. A mere repeat of the standing version is left out.
    """
    if not batch:
        return []
    times_us = [known.known_at_us for known in batch]
    query = select(cast(records.c.body, Text), records.c.known_at_us).where(
        records.c.patient_id.in_({known.event.patient_id for known in batch}),
        records.c.known_at_us.between(min(times_us), max(times_us) + _SAME_MOMENT_US),
    )
    versions = defaultdict(list)
    for body, known_at_us in db.execute(query.order_by(records.c.known_at_us)):
        stored = parse_record(body)
        versions[identity_of(stored)].append(Known(stored, known_at_us))

    ordered = []
    for known in batch:
        own = versions[identity_of(known.event)]
        place = bisect_right(own, known.known_at_us + _SAME_MOMENT_US, key=lambda other: other.known_at_us)
        if place and (standing := own[place - 1]).known_at_us >= known.known_at_us:
            if standing.event == known.event:
                continue
            known = Known(known.event, standing.known_at_us + 1)
        own.insert(place, known)
        ordered.append(known)
    return ordered


def identity_of(record: Record) -> Hashable:
    """What the versions of one record share. Statuses of different times are ordered by those times."""
    return record.patient_id, record.type, record.key, getattr(record, "time", None)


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
    return [Known(parse_record(body), known_at_us) for body, known_at_us in db.execute(query)]


def has_records(db: Connection, patient_id: str) -> bool:
    return db.scalar(select(records.c.type).filter_by(patient_id=patient_id).limit(1)) is not None


def read_chart(
    db: Connection, patient_id: str, types: Collection[str] | None = None, at_us: int = MAX_TIME_US
) -> Chart:
    """The patient's records as they stood at `at_us`. By default, those that are dated ahead count too."""
    chart = Chart(patient_id, read_records(db, patient_id, at_us, types))
    chart.advance(at_us)
    return chart
