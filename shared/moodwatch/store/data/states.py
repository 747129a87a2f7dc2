"""What a stage remembers about a patient between batches."""

from collections.abc import Collection, Mapping

from pydantic import BaseModel
from sqlalchemy import Connection, Select, Text, cast, select

from moodwatch.store.schema.data import stage_states
from moodwatch.store.writes import insert_rows

_NEW = "{}"


def lock_states(db: Connection, patient_ids: Collection[str], stage: str) -> dict[str, str]:
    """As `read_states`, and locks them until the transaction ends, in case two workers both own one."""
    insert_rows(db, stage_states, [(patient_id, stage, _NEW) for patient_id in sorted(patient_ids)])
    return {row[0]: row[1] for row in db.execute(_states(patient_ids, stage).with_for_update())}


def read_states(db: Connection, patient_ids: Collection[str], stage: str) -> dict[str, str]:
    """Each state as JSON, so that one that cannot be read need not keep the others from being used."""
    stored = {row[0]: row[1] for row in db.execute(_states(patient_ids, stage))}
    return {patient_id: stored.get(patient_id, _NEW) for patient_id in patient_ids}


def patients_with_state(db: Connection, stage: str) -> list[str]:
    return list(db.scalars(select(stage_states.c.patient_id).filter_by(stage=stage)))


def write_states(db: Connection, stage: str, states: Mapping[str, BaseModel]) -> None:
    rows = [(patient_id, stage, state.model_dump_json()) for patient_id, state in states.items()]
    insert_rows(db, stage_states, rows, "replace")


def _states(patient_ids: Collection[str], stage: str) -> Select[str, str]:
    query = select(stage_states.c.patient_id, cast(stage_states.c.body, Text)).filter_by(stage=stage)
    return query.where(stage_states.c.patient_id.in_(patient_ids)).order_by(stage_states.c.patient_id)
