"""Gives an alert its lead time once the onset that it warned of is confirmed."""

from collections.abc import Iterable

from moodwatch.events import Alert, OnsetConfirmed
from moodwatch.horizon import HORIZON_DAYS
from moodwatch.times import DAY_US, to_us

# The horizon, plus the week in which the policy holds back a repeat of the alert.
MAX_LEAD_DAYS = HORIZON_DAYS + 7


def credit_onset(alerts: Iterable[Alert], *onsets: OnsetConfirmed) -> list[Alert]:
    """The alerts that change when each is credited with the first of these onsets to follow it in time."""
    standing = (confirmed for confirmed in onsets if not confirmed.withdrawn)
    in_order = sorted(standing, key=lambda confirmed: (confirmed.onset, confirmed.episode_id))
    episode_ids = {None, *(confirmed.episode_id for confirmed in onsets)}
    changed = []
    for alert in alerts:
        if alert.kind != "onset" or alert.raised_by or alert.episode_id not in episode_ids:
            continue
        credit: dict[str, object] = dict.fromkeys(("episode_id", "onset", "lead_time_days"))
        for confirmed in in_order:
            leads_days = ((to_us(confirmed.onset) - to_us(time)) / DAY_US for time in alert.openings)
            if lead_days := next((days for days in leads_days if 0 < days <= MAX_LEAD_DAYS), None):
                credit = dict(zip(credit, (confirmed.episode_id, confirmed.onset, lead_days), strict=True))
                break
        if (revised := alert.model_copy(update=credit)) != alert:
            changed.append(revised)
    return changed
