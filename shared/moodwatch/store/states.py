"""What a stage remembers about a patient between batches."""

from collections.abc import Collection, Mapping
from typing import TypeVar

from pydantic import BaseModel
from sqlalchemy import Connection, Text, cast, select

from moodwatch.store.schema.pipeline import stage_states
from moodwatch.store.writes import insert_rows

StateT = TypeVar("StateT", bound=BaseModel)


def read_states(
    db: Connection, patient_ids: Collection[str], stage: str, kind: type[StateT]
) -> dict[str, StateT]:
    """Locks the states until the transaction ends, in case two workers both think that they own one."""
    insert_rows(db, stage_states, [(patient_id, stage, "{}") for patient_id in sorted(patient_ids)])
    query = select(stage_states.c.patient_id, cast(stage_states.c.body, Text)).filter_by(stage=stage)
    query = query.where(stage_states.c.patient_id.in_(patient_ids)).order_by(stage_states.c.patient_id)
    return {row[0]: kind.model_validate_json(row[1]) for row in db.execute(query.with_for_update())}


def write_states(db: Connection, stage: str, states: Mapping[str, BaseModel]) -> None:
    rows = [(patient_id, stage, state.model_dump_json()) for patient_id, state in states.items()]
    insert_rows(db, stage_states, rows, "replace")
