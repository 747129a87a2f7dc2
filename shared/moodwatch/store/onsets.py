"""Every confirmed onset, with the first alert that warned of it or else as a miss."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from moodwatch.alerts.lead_time import MAX_LEAD_DAYS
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


def write_onsets(db: Connection, confirmations: Iterable[OnsetConfirmed], alerts: Sequence[Alert]) -> None:
    """`alerts` are all of the patient's, credited already."""
    rows = []
    for confirmed in confirmations:
        if confirmed.withdrawn:
            db.execute(
                delete(onsets).filter_by(patient_id=confirmed.patient_id, episode_id=confirmed.episode_id)
            )
            continue
        onset_us = to_us(confirmed.onset)
        before = scores.c.time_us.between(onset_us - MAX_LEAD_DAYS * DAY_US, onset_us - 1)
        scored = select(scores.c.time_us).filter_by(patient_id=confirmed.patient_id).where(before).limit(1)
        warnings = (alert for alert in alerts if alert.episode_id == confirmed.episode_id)
        first = max(warnings, key=lambda alert: alert.lead_time_days or 0, default=None)
        rows.append(
            Match(
                confirmed.patient_id,
                confirmed.episode_id,
                onset_us,
                confirmed.polarity,
                monitored=db.scalar(scored) is not None,
                alert_id=first.alert_id if first else None,
                lead_time_days=first.lead_time_days if first else None,
            )
        )
    insert_rows(db, onsets, rows, "replace")
