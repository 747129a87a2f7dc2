"""How strongly each measure shows a lasting shift from the baseline, and that shift in words."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from moodwatch.arrays import Float64s
from moodwatch.features.baseline import TYPICAL_SD
from moodwatch.features.chart import WEEK_DAYS
from moodwatch.features.measure_types import Measure
from moodwatch.features.measures import MEASURE_COLUMN, MEASURES
from moodwatch.features.units import MIDDLING_ITEMS
from moodwatch.features.week import SHIFT_DAYS, Week
from moodwatch.times import local_date

DOWN, UP = 0, 1
_IS_BY_DEVICE = np.array([measure.source in ("wristband", "summary") for measure in MEASURES])
_IS_RATING = np.array([measure.source == "assessment" for measure in MEASURES])
_IS_ACTIVITY = np.array([measure.logarithmic for measure in MEASURES])
_PERSISTENCE = np.array([measure.persistence for measure in MEASURES])

# Real days are odd far more often than a normal distribution allows, so they follow Student's t.
_DEGREES_OF_FREEDOM, _SCALE_SDS = np.where(_IS_ACTIVITY, 2, 4), 0.8
# A shift is small, or at least large. Sizes are in units of that scale.
_SMALL_SHIFT, _LARGE_SHIFT = 1.1, 4.0
# A device's large shifts are mostly a cold, a journey or a loose strap. What people report is meant.
_FURTHEST = np.where(_IS_BY_DEVICE, 5, 7)
_LARGE_SHARE = np.tile(np.where(_IS_BY_DEVICE, 0.01, 0.1), (2, 1, 1))
_LARGE_SHARE[UP, :, _IS_ACTIVITY] = 0  # a walking holiday, if nothing else changes
_LARGE_SHARE[..., MEASURE_COLUMN["irritability"]] = 0  # it has many causes, and a safety limit of its own
_WAYS = np.array([-1, 1])[:, None, None]
_MIN_DAYS = 2  # one day is no shift, however odd
_WEIGHT_OF_A_WEEK = 2  # of a rating or a weekly self-report, against one day's

# A move towards the middle is a recovery. A rise counts from the lower of these, and a fall from the other.
_MIDDLES = {
    **dict.fromkeys(("sleep_hours", "summary_sleep_hours"), (5, 10)),
    **dict.fromkeys(MIDDLING_ITEMS, (45, 70)),
}
_MIDDLE = np.array([_MIDDLES.get(measure.name, (-np.inf, np.inf)) for measure in MEASURES]).T

_NOTABLE_Z = 3  # of a shift's mean, in its standard errors
_MOST_VALUES_TOLD = 7


def shift_evidence(week: Week) -> Float64s:
    """The log likelihood ratio of a shift against none, as (DOWN or UP, first day, MEASURES).

    The first days run from today backwards. A measure with too few values since then gives NaN.
    """
    moved = _latest_moves(week)
    is_measured = np.isfinite(moved[UP])
    moved = np.where(is_measured, moved / _SCALE_SDS, 0).clip(-_FURTHEST, _FURTHEST)
    misses = np.stack([moved - _SMALL_SHIFT, np.minimum(moved - _LARGE_SHIFT, 0)])
    ratios = (_DEGREES_OF_FREEDOM + moved**2) / (_DEGREES_OF_FREEDOM + misses**2)
    summed = (np.log(ratios) * is_measured).cumsum(axis=2) * (_DEGREES_OF_FREEDOM + 1) / 2
    # Days that hang together count as fewer, and all of them share the error of a short baseline.
    days = is_measured.cumsum(axis=0)
    inflation = 1 + np.maximum(days - 1, 0) * _PERSISTENCE + days / np.maximum(week.baseline.days, 1)
    reports = week.sources.get("self_report")
    is_weekly = ~_IS_BY_DEVICE if reports and reports.wait_days >= WEEK_DAYS - 1 else _IS_RATING
    small, large = np.exp(summed * np.where(is_weekly, _WEIGHT_OF_A_WEEK, 1) / inflation)
    evidence = np.log((1 - _LARGE_SHARE) * small + _LARGE_SHARE * large)
    return np.where(days >= np.where(is_weekly, 1, _MIN_DAYS), evidence, np.nan)


def _latest_moves(week: Week) -> Float64s:
    """How far each day lies down and up, in standard deviations, from today backwards."""
    baseline = week.baseline
    low, high = _MIDDLE * baseline.typical_sd / TYPICAL_SD  # self-reports may be on a narrow scale
    to_middle = np.fmax([baseline.centre - high, low - baseline.centre], 0) / baseline.sd
    moves: Float64s = _WAYS * week.recent_z[::-1][: _days_since_episode(week)] - to_middle[:, None]
    return moves


def _days_since_episode(week: Week) -> int:
    """The days of an episode that is over are no warning of the next."""
    ends_us = week.episode_spans.end_us
    if not len(ends_us) or ends_us.max() > week.time_us:
        return SHIFT_DAYS
    since_days = (week.days[-1] - local_date(int(ends_us.max()), week.profile.zone)).days
    return min(max(since_days, WEEK_DAYS), SHIFT_DAYS)


class Shift(NamedTuple):
    way: int
    column: int
    days: int  # since it began, today included
    clarity: float  # its mean in standard errors


def find_shifts(week: Week) -> list[Shift]:
    """Of each measure that has moved, the step that best fits its latest values. Clearest first."""
    moved = _latest_moves(week)
    summed = np.nan_to_num(moved).clip(-2 * _FURTHEST, 2 * _FURTHEST).cumsum(axis=1)
    fits = summed / np.sqrt(np.maximum(np.isfinite(moved).cumsum(axis=1), 1))
    found = [
        Shift(way, column, int(own[:, column].argmax()) + 1, float(own[:, column].max()))
        for way, own in enumerate(fits)
        for column in np.flatnonzero(own.max(axis=0) >= _NOTABLE_Z).tolist()
    ]
    return sorted(found, key=lambda shift: -shift.clarity)


def tell_shift(week: Week, shift: Shift) -> str | None:
    """The measure's values since then, beside its usual one. None if most of them have not moved."""
    column, measure, z = shift.column, MEASURES[shift.column], week.recent_z[-shift.days :, shift.column]
    rows = np.flatnonzero(np.isfinite(z))[-_MOST_VALUES_TOLD:]
    change_z = float(np.median(z[rows]))
    if not measure.wording or change_z * _WAYS.flat[shift.way] < _SCALE_SDS / 2:
        return None
    change = change_z * week.baseline.sd[column]
    what = measure.wording.tell(np.expm1(change) if measure.logarithmic else change)
    values = tell_values(measure, week.recent[-shift.days :, column][rows], shift.days - int(rows[0]))
    return f"{what}: {values}, against a usual {measure.written(week.baseline.usual[column])}"


def tell_values(measure: Measure, values: Iterable[float], days: int) -> str:
    """As in "4.1, 3.0 and 2.5 hours in the last 3 days"."""
    *earlier, latest = map(measure.written, values)
    unit = f" {measure.unit}" if measure.unit in ("hours", "bpm") else ""
    when = "today" if days == 1 else f"in the last {days} days"
    return f"{', '.join(earlier)}{' and ' * bool(earlier)}{latest}{unit} {when}"
