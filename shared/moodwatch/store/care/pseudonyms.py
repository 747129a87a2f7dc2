"""What a page calls a patient. It is random, since their id may be a hospital number."""

import secrets
from collections.abc import Collection

from sqlalchemy import Connection, select

from moodwatch.store.schema.care import pseudonyms
from moodwatch.store.writes import insert_rows

_LETTERS = "23456789ABCDEFGHJKMNPQRSTVWXYZ"  # none that is mistaken for another when read out


def pseudonyms_of(db: Connection, patient_ids: Collection[str]) -> dict[str, str]:
    """Of those patients who have been paged about."""
    rows = db.execute(select(pseudonyms).where(pseudonyms.c.patient_id.in_(patient_ids)))
    return {row.patient_id: row.pseudonym for row in rows}


def give_pseudonyms(db: Connection, patient_ids: Collection[str]) -> None:
    """A patient who has one keeps it."""
    insert_rows(db, pseudonyms, [(patient_id, _new_pseudonym()) for patient_id in patient_ids])


def patient_called(db: Connection, pseudonym: str) -> str | None:
    patient_id: str | None = db.scalar(select(pseudonyms.c.patient_id).filter_by(pseudonym=pseudonym.upper()))
    return patient_id


def _new_pseudonym() -> str:
    return "-".join("".join(secrets.choice(_LETTERS) for _ in range(5)) for _ in range(2))
