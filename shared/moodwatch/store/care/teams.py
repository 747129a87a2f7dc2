"""Care teams, whose patient each patient is, and what a page calls them."""

import secrets
from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, func, select, true

from moodwatch.alerts import Team
from moodwatch.errors import MoodwatchError
from moodwatch.store.care.escalations import plan_again
from moodwatch.store.database import insert_rows
from moodwatch.store.schema import patient_teams, pseudonyms, teams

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


def save_team(db: Connection, team: Team) -> None:
    plan_again(db)
    insert_rows(db, teams, [(team.name, team.model_dump_json())], "replace")


def list_teams(db: Connection) -> list[Team]:
    return [Team.model_validate(body) for body in db.scalars(select(teams.c.body).order_by(teams.c.name))]


def require_team(db: Connection, name: str) -> Team:
    if (body := db.scalar(select(teams.c.body).filter_by(name=name))) is None:
        raise MoodwatchError(f"there is no team named {name!r}; `moodwatch team add` makes one")
    return Team.model_validate(body)


def remove_team(db: Connection, name: str) -> None:
    require_team(db, name)
    if patients := count_patients(db).get(name):
        raise MoodwatchError(f"{name!r} still has patients ({patients}); assign them to another team first")
    db.execute(delete(teams).filter_by(name=name))


def assign_team(db: Connection, name: str | None, patient_ids: Iterable[str]) -> None:
    """A patient has one team. With None they have none, and their alerts take the fallback route."""
    patient_ids = sorted(set(patient_ids))
    plan_again(db, patient_ids)
    if name is None:
        db.execute(delete(patient_teams).where(patient_teams.c.patient_id.in_(patient_ids)))
    else:
        require_team(db, name)
        insert_rows(db, patient_teams, [(patient_id, name) for patient_id in patient_ids], "replace")


def teams_of(db: Connection, patient_ids: Collection[str]) -> dict[str, str]:
    rows = db.execute(select(patient_teams).where(patient_teams.c.patient_id.in_(patient_ids)))
    return {row.patient_id: row.team for row in rows}


def count_patients(db: Connection) -> dict[str, int]:
    rows = db.execute(select(patient_teams.c.team, func.count()).group_by(patient_teams.c.team))
    return {row[0]: row[1] for row in rows}


def within_teams(patient_id: ColumnElement[Any], names: Collection[str] | None) -> ColumnElement[bool]:
    """Limits a query to these teams' patients. None is every patient, with a team or without."""
    if names is None:
        return true()
    return patient_id.in_(select(patient_teams.c.patient_id).where(patient_teams.c.team.in_(names)))
