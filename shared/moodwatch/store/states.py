"""What a stage remembers about a patient between batches."""

from typing import TypeVar

from pydantic import BaseModel
from sqlalchemy import Connection, select

from moodwatch.store.schema.pipeline import stage_states
from moodwatch.store.writes import insert_rows

StateT = TypeVar("StateT", bound=BaseModel)


def read_state(db: Connection, patient_id: str, stage: str, kind: type[StateT]) -> StateT:
    """Locks the state until the transaction ends, in case two workers both think that they own it."""
    insert_rows(db, stage_states, [(patient_id, stage, "{}")])
    query = select(stage_states.c.body).filter_by(patient_id=patient_id, stage=stage).with_for_update()
    return kind.model_validate(db.scalar(query))


def write_state(db: Connection, patient_id: str, stage: str, state: BaseModel) -> None:
    insert_rows(db, stage_states, [(patient_id, stage, state.model_dump_json())], "replace")
