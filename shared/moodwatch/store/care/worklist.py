"""What a care team has before it now. `teams` of None means every patient, with a team or without."""

from collections.abc import Collection
from typing import Any, get_args

from sqlalchemy import ColumnElement, Connection, func, select, true

from moodwatch.events import SYSTEM, Alert, AlertKind
from moodwatch.store import schema
from moodwatch.store.care.teams import within_teams
from moodwatch.store.data import ALERT_JSON, Standing
from moodwatch.store.schema import ALERT_IS_OPEN, alerts, unindexed

_KIND, _PATIENT = unindexed(alerts.c.kind), unindexed(alerts.c.patient_id)


def open_alerts(
    db: Connection,
    teams: Collection[str] | None,
    kind: AlertKind | None = None,
    search: str = "",
    limit: int = 200,
    offset: int = 0,
) -> list[Alert]:
    """Emergencies, then the unanswered, acknowledged and snoozed; then by kind, urgency and age."""
    query = select(ALERT_JSON).where(_is_open_for(teams), _matches(_PATIENT, search))
    query = query if kind is None else query.where(_KIND == kind)  # noqa: SIM300
    query = query.order_by(alerts.c.need, alerts.c.time_us, alerts.c.patient_id).limit(limit)
    return [Alert.model_validate_json(body) for body in db.scalars(query.offset(offset))]


def count_open(db: Connection, teams: Collection[str] | None) -> dict[AlertKind, int]:
    query = select(_KIND, func.count()).where(_is_open_for(teams)).group_by(_KIND)
    return dict.fromkeys(get_args(AlertKind), 0) | {row[0]: row[1] for row in db.execute(query)}


def standings(
    db: Connection, teams: Collection[str] | None, search: str = "", limit: int = 200, offset: int = 0
) -> list[Standing]:
    """The highest risk first."""
    columns = schema.standings.c
    query = select(schema.standings).where(
        within_teams(columns.patient_id, teams), _matches(columns.patient_id, search)
    )
    query = query.order_by(columns.onset_risk.desc().nulls_last(), columns.patient_id).limit(limit)
    return [Standing(*row) for row in db.execute(query.offset(offset))]


def _is_open_for(teams: Collection[str] | None) -> ColumnElement[bool]:
    is_theirs = within_teams(_PATIENT, teams) | (_PATIENT == SYSTEM)
    return ALERT_IS_OPEN & is_theirs


def _matches(patient_id: ColumnElement[Any], search: str) -> ColumnElement[bool]:
    if not (search := search.replace("\0", "").strip()):
        return true()
    called = schema.pseudonyms.c.pseudonym == search.upper()
    return patient_id.icontains(search, autoescape=True) | patient_id.in_(
        select(schema.pseudonyms.c.patient_id).where(called)
    )
