"""Who saw and did what in the console. Rows are only ever added."""

from typing import NamedTuple

from sqlalchemy import Connection, insert, select, union

from moodwatch.store.erasure import patient_mark
from moodwatch.store.schema import audit_log, first_inputs, stage_states


class Entry(NamedTuple):
    time_us: int
    account: str
    address: str
    action: str
    patient_sha256: str | None


def record(
    db: Connection, time_us: int, account: str, address: str, action: str, patient_id: str | None = None
) -> None:
    entry = Entry(time_us, account, address, action, patient_mark(patient_id) if patient_id else None)
    db.execute(insert(audit_log), entry._asdict())


def has_entry(db: Connection, since_us: int, account: str, action: str) -> bool:
    query = select(audit_log.c.position).filter_by(account=account, action=action)
    return db.scalar(query.where(audit_log.c.time_us >= since_us).limit(1)) is not None


def read_entries(
    db: Connection, since_us: int, account: str | None = None, patient_id: str | None = None
) -> list[Entry]:
    query = select(*(audit_log.c[field] for field in Entry._fields)).where(audit_log.c.time_us >= since_us)
    if account is not None:
        query = query.filter_by(account=account)
    if patient_id is not None:
        query = query.filter_by(patient_sha256=patient_mark(patient_id))
    return [Entry(*row) for row in db.execute(query.order_by(audit_log.c.position))]


def patients_by_mark(db: Connection) -> dict[str | None, str]:
    """Names the log's patients, as far as the patients' own store still holds them."""
    patient_ids = db.scalars(union(select(first_inputs.c.patient_id), select(stage_states.c.patient_id)))
    return {patient_mark(patient_id): patient_id for patient_id in patient_ids}
