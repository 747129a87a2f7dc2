"""Gives an alert its lead time once the onset that it warned of is confirmed."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

from moodwatch.events import Alert, OnsetConfirmed
from moodwatch.times import DAY_US, HORIZON_DAYS, to_us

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
        if (revised := alert.model_copy(update=_credit(alert, in_order))) != alert:
            changed.append(revised)
    return changed


def _credit(alert: Alert, in_order: Sequence[OnsetConfirmed]) -> dict[str, object]:
    """The first opening that an onset follows in time gives the earliest such onset, and its longest lead."""
    for opened in alert.warnings:
        following = bisect_right(in_order, opened, key=lambda confirmed: confirmed.onset)
        if following < len(in_order):
            confirmed = in_order[following]
            if (lead_days := (to_us(confirmed.onset) - to_us(opened)) / DAY_US) <= MAX_LEAD_DAYS:
                return {
                    "episode_id": confirmed.episode_id,
                    "onset": confirmed.onset,
                    "lead_time_days": lead_days,
                }
    return {"episode_id": None, "onset": None, "lead_time_days": None}
