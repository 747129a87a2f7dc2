"""How well the alerts have served so far, by the episodes that clinicians have recorded."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from moodwatch.alerts import MAX_LEAD_DAYS
from moodwatch.store.care import within_teams
from moodwatch.store.schema.care import onsets, standings
from moodwatch.store.schema.pipeline import alerts
from moodwatch.times import DAY_US, MINUTE_US, YEAR_DAYS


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
