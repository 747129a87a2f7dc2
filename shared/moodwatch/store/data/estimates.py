"""The side models' estimates, and their own agenda, which the daily scores never wait for."""

import json
from collections.abc import Collection, Iterable
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, delete, select

from moodwatch.store.database import insert_rows
from moodwatch.store.schema import due_estimates, estimates, records
from moodwatch.times import MAX_TIME_US

Kind = Literal["recurrence", "comorbidity"]


class StoredEstimate(NamedTuple):
    patient_id: str
    kind: Kind
    time_us: int  # it uses only what was known by then
    model: str
    trained_on_simulated: bool
    details: dict[str, Any] | None  # None where the model failed


class DueEstimate(NamedTuple):
    kind: Kind
    due_us: int
    patient_id: str


def write_estimate(db: Connection, estimate: StoredEstimate) -> None:
    insert_rows(db, estimates, [(*estimate[:-1], json.dumps(estimate.details))], "replace")


def latest_estimate(
    db: Connection, patient_id: str, kind: Kind, by_us: int = MAX_TIME_US
) -> StoredEstimate | None:
    query = select(estimates).filter_by(patient_id=patient_id, kind=kind).where(estimates.c.time_us <= by_us)
    row = db.execute(query.order_by(estimates.c.time_us.desc()).limit(1)).first()
    return StoredEstimate(*row) if row else None


def schedule_estimates(db: Connection, dues: Iterable[DueEstimate]) -> None:
    insert_rows(db, due_estimates, list(dues))


def next_due_estimate(db: Connection, kind: Kind, through_us: int) -> DueEstimate | None:
    query = select(due_estimates).filter_by(kind=kind).where(due_estimates.c.due_us <= through_us)
    row = db.execute(query.order_by(due_estimates.c.due_us, due_estimates.c.patient_id).limit(1)).first()
    return DueEstimate(*row) if row else None


def skip_to_recent(db: Connection, due: DueEstimate, through_us: int, count: int) -> DueEstimate:
    """The oldest of the patient's `count` latest due estimates of this kind, or `due` if there are fewer."""
    query = select(due_estimates).filter_by(kind=due.kind, patient_id=due.patient_id)
    query = query.where(due_estimates.c.due_us <= through_us).order_by(due_estimates.c.due_us.desc())
    row = db.execute(query.offset(count - 1).limit(1)).first()
    return DueEstimate(*row) if row else due


def take_due_estimate(db: Connection, due: DueEstimate) -> bool:
    """With the patient's earlier ones. False if another worker has made it, or the patient is erased."""
    own = delete(due_estimates).filter_by(kind=due.kind, patient_id=due.patient_id)
    return bool(db.execute(own.where(due_estimates.c.due_us <= due.due_us)).rowcount)


def patients_to_estimate_anew(db: Connection, kind: Kind, model: str, types: Collection[str]) -> list[str]:
    """Those with a record of one of the types whose latest estimate is not a success of this model."""
    query = select(records.c.patient_id).where(records.c.type.in_(types)).distinct()
    latest = {patient_id: latest_estimate(db, patient_id, kind) for patient_id in db.scalars(query).all()}
    return [
        patient_id
        for patient_id, estimate in latest.items()
        if estimate is None or estimate.model != model or estimate.details is None
    ]
