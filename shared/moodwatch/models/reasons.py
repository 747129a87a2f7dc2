"""What changed this week, in words that a clinician can check against the patient."""

from collections.abc import Iterable

import numpy as np

from moodwatch.features import MEASURE_COLUMN, MEASURES, Week, recent_shifts

MAX_REASONS = 4
_NOTABLE_SHIFT = 1.5
_NOTABLE_DAY_Z = 1.0

_SLEPT = "slept {amount:.1f} h {way} than usual on {days} of {measured} nights", "less", "more"
_RESTING_HR = "resting heart rate {amount:.0f} bpm {way} usual on {days} of {measured} days", "below", "above"
_RATED = " rated {amount:.0f} points {way} usual on {days} of {measured} days"
_WORDING = {
    "sleep_hours": _SLEPT,
    "summary_sleep_hours": _SLEPT,
    "sleep_midpoint_h": (
        "sleep came {amount:.1f} h {way} than usual on {days} of {measured} nights",
        "earlier",
        "later",
    ),
    "activity_mean": ("moved {amount:.0%} {way} than usual on {days} of {measured} days", "less", "more"),
    "activity_phase_h": (
        "activity peaked {amount:.1f} h {way} than usual on {days} of {measured} days",
        "earlier",
        "later",
    ),
    "summary_steps": (
        "took {amount:.0%} {way} steps than usual on {days} of {measured} days",
        "fewer",
        "more",
    ),
    "resting_hr_bpm": _RESTING_HR,
    "summary_resting_hr_bpm": _RESTING_HR,
    **{
        item: (label + _RATED, "below", "above")
        for item, label in {
            "mood": "mood",
            "sleep_quality": "sleep quality",
            "energy": "energy",
            "social": "social contact",
            "depressive": "depressive symptoms",
            "manic": "manic symptoms",
            "irritability": "irritability",
        }.items()
    },
}


def explain(week: Week, among: Iterable[str] = _WORDING) -> tuple[str, ...]:
    """The largest departures from the patient's baseline among the named measures, largest first."""
    shifts = np.nan_to_num(recent_shifts(week))
    reasons: dict[str, str] = {}
    for name in sorted(among, key=lambda name: -abs(shifts[MEASURE_COLUMN[name]])):
        column = MEASURE_COLUMN[name]
        if abs(shifts[column]) < _NOTABLE_SHIFT:
            break
        z = week.daily_z[:, column]
        unusual = z[z * np.sign(shifts[column]) >= _NOTABLE_DAY_Z]
        if not len(unusual):
            continue
        change = unusual.mean() * week.baseline.sd[column]
        template, down, up = _WORDING[name]
        # Two devices may report the same thing, which is said once.
        reasons.setdefault(
            template,
            template.format(
                amount=abs(np.expm1(change) if MEASURES[column].logarithmic else change),
                way=up if change > 0 else down,
                days=len(unusual),
                measured=np.isfinite(z).sum(),
            ),
        )
    return tuple(reasons.values())[:MAX_REASONS]
