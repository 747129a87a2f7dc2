"""Every confirmed onset, with the first alert that warned of it or else as a miss."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, select

from moodwatch.alerts import MAX_LEAD_DAYS
from moodwatch.events import Alert, OnsetConfirmed, Polarity
from moodwatch.store.schema.care import onsets
from moodwatch.store.schema.pipeline import scores
from moodwatch.store.writes import insert_rows
from moodwatch.times import DAY_US, from_us, to_us


class Match(NamedTuple):
    patient_id: str
    episode_id: str
    onset_us: int
    polarity: Polarity
    monitored: bool  # an onset from before the first score, or after discharge, is no miss
    alert_id: str | None
    lead_time_days: float | None

    @property
    def confirmation(self) -> OnsetConfirmed:
        return OnsetConfirmed(
            patient_id=self.patient_id,
            episode_id=self.episode_id,
            onset=from_us(self.onset_us),
            polarity=self.polarity,
        )


def read_onsets(db: Connection, patient_id: str) -> list[Match]:
    query = select(onsets).filter_by(patient_id=patient_id).order_by(onsets.c.onset_us, onsets.c.episode_id)
    return [Match(*row) for row in db.execute(query)]


def write_onsets(db: Connection, confirmations: Collection[OnsetConfirmed], alerts: Sequence[Alert]) -> None:
    """All are one patient's. `alerts` are all that the patient has, credited already."""
    if not confirmations:
        return
    [patient_id] = {confirmed.patient_id for confirmed in confirmations}
    if withdrawn := [
        {"withdrawn": confirmed.episode_id} for confirmed in confirmations if confirmed.withdrawn
    ]:
        db.execute(
            delete(onsets).filter_by(patient_id=patient_id, episode_id=bindparam("withdrawn")), withdrawn
        )
    scored = select(scores.c.time_us).filter_by(patient_id=patient_id).order_by(scores.c.time_us)
    scored_us: Sequence[int] = db.scalars(scored).all()
    first_warnings: dict[str | None, Alert] = {}
    for alert in sorted(alerts, key=lambda alert: -(alert.lead_time_days or 0)):
        first_warnings.setdefault(alert.episode_id, alert)
    rows = []
    for confirmed in (confirmed for confirmed in confirmations if not confirmed.withdrawn):
        onset_us, first = to_us(confirmed.onset), first_warnings.get(confirmed.episode_id)
        earliest_us = onset_us - MAX_LEAD_DAYS * DAY_US
        rows.append(
            Match(
                patient_id,
                confirmed.episode_id,
                onset_us,
                confirmed.polarity,
                monitored=bisect_left(scored_us, earliest_us) < bisect_left(scored_us, onset_us),
                alert_id=first.alert_id if first else None,
                lead_time_days=first.lead_time_days if first else None,
            )
        )
    insert_rows(db, onsets, rows, "replace")
