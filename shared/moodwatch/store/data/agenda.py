"""What the stages remember, and the work that falls due. In the store, it outlives any worker."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple
from zlib import crc32

from pydantic import BaseModel
from sqlalchemy import Connection, Select, Text, bindparam, cast, delete, func, select, update

from moodwatch.epochs import DueEpoch
from moodwatch.store.database import insert_rows
from moodwatch.store.schema import due_epochs, first_inputs, stage_states, wakeups

_NEW = "{}"
Cause = Literal["score", "onset", "late_data", "action", "rating"]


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


class Wakeup(NamedTuple):
    patient_id: str
    due_us: int
    cause: Cause


def schedule_epochs(db: Connection, partition: int, dues: Iterable[DueEpoch]) -> None:
    insert_rows(db, due_epochs, [(partition, due.due_us, due.patient_id, due.start_us) for due in dues])


def take_due_epochs(db: Connection, partition: int, through_us: int, limit: int) -> list[DueEpoch]:
    """Removes and returns the most recent epochs, so that a backlog does not hold up live patients."""
    is_due = due_epochs.c.partition == partition, due_epochs.c.due_us <= through_us
    query = (
        select(due_epochs.c.patient_id, due_epochs.c.start_us, due_epochs.c.due_us)
        .where(*is_due)
        .order_by(due_epochs.c.start_us.desc(), due_epochs.c.due_us)
        .limit(limit)
    )
    dues = [DueEpoch(*row) for row in db.execute(query)]
    if dues:
        is_taken = (due_epochs.c[field] == bindparam(field) for field in DueEpoch._fields)
        db.execute(delete(due_epochs).where(is_due[0], *is_taken), [due._asdict() for due in dues])
    return dues


def earliest_due_epoch_us(db: Connection, partition: int) -> int | None:
    earliest_us: int | None = db.scalar(
        select(func.min(due_epochs.c.due_us)).where(due_epochs.c.partition == partition)
    )
    return earliest_us


def schedule_wakeups(db: Connection, batch: Iterable[Wakeup]) -> None:
    insert_rows(db, wakeups, [(*wakeup, crc32(wakeup.patient_id.encode()) >> 1, None) for wakeup in batch])


def patients_to_wake(
    db: Connection, through_us: int, limit: int, partition: int = 0, partitions: int = 1
) -> list[str]:
    query = (
        select(wakeups.c.patient_id)
        .where(wakeups.c.due_us <= through_us, wakeups.c.shard % partitions == partition)
        .group_by(wakeups.c.patient_id)
        .having(func.coalesce(func.max(wakeups.c.held_until_us), 0) <= through_us)
    )
    return list(db.scalars(query.order_by(wakeups.c.patient_id).limit(limit)))


def due_wakeups(db: Connection, patient_ids: Collection[str], through_us: int) -> dict[str, list[Wakeup]]:
    query = select(wakeups.c.patient_id, wakeups.c.due_us, wakeups.c.cause).where(
        wakeups.c.patient_id.in_(patient_ids), wakeups.c.due_us <= through_us
    )
    due: dict[str, list[Wakeup]] = {patient_id: [] for patient_id in patient_ids}
    for wakeup in sorted(Wakeup(*row) for row in db.execute(query)):
        due[wakeup.patient_id].append(wakeup)
    return due


def drop_wakeups(db: Connection, batch: Sequence[Wakeup]) -> None:
    if batch:
        is_dropped = (wakeups.c[field] == bindparam(field) for field in Wakeup._fields)
        db.execute(delete(wakeups).where(*is_dropped), [wakeup._asdict() for wakeup in batch])


def hold_wakeups(db: Connection, patient_ids: Collection[str], through_us: int, until_us: int) -> None:
    """The patients are not woken before `until_us`, unless what is due by `through_us` is done first."""
    is_held = wakeups.c.patient_id.in_(patient_ids), wakeups.c.due_us <= through_us
    db.execute(update(wakeups).where(*is_held).values(held_until_us=until_us))


def note_first_inputs(db: Connection, known_at_us: Mapping[tuple[str, str], int]) -> list[Wakeup]:
    """Takes a time for each (patient, event type), and returns a wake-up for those that are firsts."""
    query = select(first_inputs).where(first_inputs.c.patient_id.in_({key[0] for key in known_at_us}))
    noted = {(patient_id, kind): time_us for patient_id, kind, time_us in db.execute(query)}
    firsts = [
        (*key, time_us) for key, time_us in known_at_us.items() if time_us < noted.get(key, time_us + 1)
    ]
    insert_rows(db, first_inputs, firsts, "earliest")
    return [Wakeup(patient_id, time_us, "score") for patient_id, _, time_us in firsts]
