"""Who may send data over HTTP, and for whom. Tokens are stored only as hashes."""

import secrets
from collections.abc import Collection, Iterable
from hashlib import sha256
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, select, update

from moodwatch.errors import MoodwatchError
from moodwatch.store.database import insert_rows
from moodwatch.store.schema import gateway_patients, gateways

_BY_TOKEN = select(gateways.c.name, gateways.c.clinical).where(gateways.c.token_sha256 == bindparam("hashed"))
_ASSIGNED = select(gateway_patients.c.patient_id).where(
    gateway_patients.c.name == bindparam("name"),
    gateway_patients.c.patient_id.in_(bindparam("patient_ids", expanding=True)),
)


class Gateway(NamedTuple):
    name: str
    clinical: bool  # may also send profiles, episodes and notes


def issue_token(db: Connection, gateway: Gateway) -> str:
    """Any earlier token of this gateway stops working."""
    token = f"mw_{secrets.token_urlsafe(32)}"
    insert_rows(db, gateways, [(gateway.name, hash_token(token), gateway.clinical)], "replace")
    return token


def revoke_token(db: Connection, name: str) -> None:
    _require(db, name)
    db.execute(update(gateways).filter_by(name=name).values(token_sha256=None))


def assign_patients(db: Connection, name: str, patient_ids: Iterable[str]) -> None:
    _require(db, name)
    insert_rows(db, gateway_patients, [(name, patient_id) for patient_id in patient_ids])


def unassign_patient(db: Connection, patient_id: str, name: str | None = None) -> bool:
    """From one gateway, or from all. Returns whether they were assigned."""
    removal = delete(gateway_patients).filter_by(patient_id=patient_id)
    if name is not None:
        _require(db, name)
        removal = removal.filter_by(name=name)
    return bool(db.execute(removal).rowcount)


def find_gateway(db: Connection, token: str) -> Gateway | None:
    row = db.execute(_BY_TOKEN, {"hashed": hash_token(token)}).first()
    return Gateway(*row) if row else None


def serves_all(db: Connection, name: str, patient_ids: Collection[str]) -> bool:
    return set(db.scalars(_ASSIGNED, {"name": name, "patient_ids": list(patient_ids)})) == set(patient_ids)


def gateways_of(db: Connection, patient_id: str) -> list[str]:
    return sorted(db.scalars(select(gateway_patients.c.name).filter_by(patient_id=patient_id)))


def list_gateways(db: Connection) -> list[tuple[Gateway, bool, int]]:
    """Each gateway, whether its token works, and how many patients it serves."""
    patients = select(func.count()).where(gateway_patients.c.name == gateways.c.name).scalar_subquery()
    rows = db.execute(select(gateways, patients).order_by(gateways.c.name))
    return [(Gateway(name, clinical), hashed is not None, count) for name, hashed, clinical, count in rows]


def _require(db: Connection, name: str) -> None:
    if db.scalar(select(gateways.c.name).filter_by(name=name)) is None:
        raise MoodwatchError(f"there is no gateway named {name!r}; `moodwatch gateway add` makes one")


def hash_token(token: str) -> str:
    # A token is 256 random bits, so a slow hash would add nothing.
    return sha256(token.encode()).hexdigest()
