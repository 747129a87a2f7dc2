"""Each patient's latest score, and for how long they have been scored while well."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from moodwatch.events import Score
from moodwatch.store.schema.care import standings
from moodwatch.store.writes import insert_rows
from moodwatch.times import DAY_US, to_us

_LONGEST_COVER_US = 7 * DAY_US  # a score speaks for its week, not for a longer break before it


class Standing(NamedTuple):
    patient_id: str
    time_us: int
    status: str
    onset_risk: float | None
    risk_scale: str
    polarity: str | None
    well_us: int


def read_standings(db: Connection, patient_ids: Collection[str]) -> dict[str, Standing]:
    rows = db.execute(select(standings).where(standings.c.patient_id.in_(patient_ids)))
    return {row.patient_id: Standing(*row) for row in rows}


def update_standings(db: Connection, batch: Sequence[Score]) -> None:
    if not batch:
        return
    latest = read_standings(db, {score.patient_id for score in batch})
    for score in sorted(batch, key=lambda score: score.time):
        before, time_us, well_us = latest.get(score.patient_id), to_us(score.time), 0
        if before:
            if time_us <= before.time_us:
                continue
            is_well = score.onset_risk is not None and score.episode_polarity is None
            well_us = before.well_us + is_well * min(time_us - before.time_us, _LONGEST_COVER_US)
        latest[score.patient_id] = Standing(
            score.patient_id,
            time_us,
            score.status,
            score.onset_risk,
            score.risk_scale,
            score.polarity,
            well_us,
        )
    insert_rows(db, standings, list(latest.values()), "replace")
