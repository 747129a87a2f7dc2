"""How many patients are being monitored."""

from sqlalchemy import Connection, func, select

from moodwatch.store.schema.care import patient_teams
from moodwatch.store.schema.pipeline import wakeups


def count_monitored(db: Connection) -> dict[str | None, int]:
    """By team, of those who have a score to come. That leaves out the discharged."""
    teams = wakeups.outerjoin(patient_teams, patient_teams.c.patient_id == wakeups.c.patient_id)
    query = select(patient_teams.c.team, func.count(wakeups.c.patient_id.distinct())).select_from(teams)
    rows = db.execute(query.where(wakeups.c.cause == "score").group_by(patient_teams.c.team))
    return {team: count for team, count in rows}  # noqa: C416 (rows are not typed as pairs)
