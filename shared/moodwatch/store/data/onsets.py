"""Every confirmed onset, with the alert that warned of it, and how well the alerts have served so far."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, select

from moodwatch.alerts import MAX_LEAD_DAYS
from moodwatch.events import Alert, OnsetConfirmed, Polarity
from moodwatch.store.care import within_teams
from moodwatch.store.database import insert_rows
from moodwatch.store.schema import alerts, onsets, scores, standings
from moodwatch.times import DAY_US, MINUTE_US, YEAR_DAYS, from_us, to_us


@dataclass(frozen=True)
class Figures:
    onsets: int  # of monitored patients
    lead_times_days: list[float]  # one for each onset that was caught
    false_alerts: int
    well_years: float
    minutes_to_acknowledge: list[float]  # from a live onset alert to a clinician's first answer

    @property
    def sensitivity(self) -> float | None:
        return len(self.lead_times_days) / self.onsets if self.onsets else None

    @property
    def false_alerts_per_year(self) -> float | None:
        return self.false_alerts / self.well_years if self.well_years else None


def programme_figures(db: Connection, teams: Collection[str] | None, now_us: int) -> Figures:
    """The last 14 days count neither for false alerts nor as time, since an onset may still follow."""
    judged_until_us = now_us - MAX_LEAD_DAYS * DAY_US
    leads = select(onsets.c.lead_time_days).where(
        onsets.c.monitored, within_teams(onsets.c.patient_id, teams)
    )
    leads_days: list[float | None] = list(db.scalars(leads))
    theirs = alerts.c.kind == "onset", within_teams(alerts.c.patient_id, teams)
    false = select(func.count()).where(*theirs, alerts.c.unconfirmed, alerts.c.time_us <= judged_until_us)
    waits = select(alerts.c.waited_us).where(*theirs, alerts.c.waited_us.is_not(None))
    spans = select(standings.c.well_us, standings.c.time_us).where(
        within_teams(standings.c.patient_id, teams)
    )
    well_us = sum(
        max(span_us - max(last_us - judged_until_us, 0), 0) for span_us, last_us in db.execute(spans)
    )
    return Figures(
        onsets=len(leads_days),
        lead_times_days=[days for days in leads_days if days is not None],
        false_alerts=db.scalar(false) or 0,
        well_years=well_us / DAY_US / YEAR_DAYS,
        minutes_to_acknowledge=[wait_us / MINUTE_US for wait_us in db.scalars(waits)],
    )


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
