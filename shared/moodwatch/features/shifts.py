"""How strongly each measure shows a lasting shift from the baseline, and that shift in words."""

from collections.abc import Iterable

import numpy as np

from moodwatch.arrays import Float64s
from moodwatch.features.chart import WEEK_DAYS
from moodwatch.features.measure_types import Measure
from moodwatch.features.measures import MEASURES
from moodwatch.features.week import SHIFT_DAYS, Week
from moodwatch.times import local_date

DOWN, UP = 0, 1
# Real days are odd far more often than a normal distribution allows, so they follow Student's t.
_DEGREES_OF_FREEDOM, _SCALE_SDS = 4, 0.8
_SMALL_SHIFT, _LARGE_SHIFT = 1.0, 4.0  # in units of that scale
_SHIFTS = np.outer([-1, 1], [_SMALL_SHIFT, _LARGE_SHIFT])[..., None, None]
# A device's large shifts are mostly a cold, a journey or a loose strap. What people report is meant.
_LARGE_SHARE = np.array([0.01 if own.source in ("wristband", "summary") else 0.1 for own in MEASURES])
_WEIGHT_OF_A_RATING = 2  # it sums up a week or two, where a day's measure is one day's
_PERSISTENCE = np.array([measure.persistence for measure in MEASURES])
_WEIGHTS = np.array([_WEIGHT_OF_A_RATING if own.source == "assessment" else 1 for own in MEASURES])
_MOST_VALUES_TOLD = 7


def shift_evidence(week: Week) -> Float64s:
    """The log likelihood ratio of a shift against none, as (DOWN or UP, first day, MEASURES).

    The first days run from today backwards. A measure that has no value since then gives NaN.
    """
    z = week.recent_z[::-1][: _days_since_episode(week)]
    is_measured = np.isfinite(z)
    # Beyond the largest shift, further would otherwise count for less.
    z = np.where(is_measured, z / _SCALE_SDS, 0).clip(-_LARGE_SHIFT - 1, _LARGE_SHIFT + 1)
    ratios = (_DEGREES_OF_FREEDOM + z**2) / (_DEGREES_OF_FREEDOM + (z - _SHIFTS) ** 2)
    summed = (np.log(ratios) * is_measured).cumsum(axis=2) * (_DEGREES_OF_FREEDOM + 1) / 2
    # Days that hang together count as fewer, and all of them share the error of a short baseline.
    days = is_measured.cumsum(axis=0)
    inflation = 1 + np.maximum(days - 1, 0) * _PERSISTENCE + days / np.maximum(week.baseline.days, 1)
    small, large = np.exp(summed * _WEIGHTS / inflation).swapaxes(0, 1)
    return np.where(days > 0, np.log((1 - _LARGE_SHARE) * small + _LARGE_SHARE * large), np.nan)


def _days_since_episode(week: Week) -> int:
    """The days of an episode that is over are no warning of the next."""
    ends_us = week.episode_spans.end_us
    if not len(ends_us) or ends_us.max() > week.time_us:
        return SHIFT_DAYS
    since_days = (week.days[-1] - local_date(int(ends_us.max()), week.profile.zone)).days
    return min(max(since_days, WEEK_DAYS), SHIFT_DAYS)


def tell_shift(week: Week, column: int, way: int, days: int) -> str | None:
    """The measure's values in the last `days`, beside its usual one. None if they have not moved that way."""
    measure, z = MEASURES[column], week.recent_z[-days:, column]
    rows = np.flatnonzero(np.isfinite(z))[-_MOST_VALUES_TOLD:]
    if not measure.wording or not len(rows):
        return None
    change = float(np.median(z[rows])) * week.baseline.sd[column]
    if (change > 0) != (way == UP) or not change:
        return None
    what = measure.wording.tell(np.expm1(change) if measure.logarithmic else change)
    values = tell_values(measure, week.recent[-days:, column][rows], days - int(rows[0]))
    return f"{what}: {values}, against a usual {measure.written(week.baseline.usual[column])}"


def tell_values(measure: Measure, values: Iterable[float], days: int) -> str:
    """As in "4.1, 3.0 and 2.5 hours in the last 3 days"."""
    *earlier, latest = map(measure.written, values)
    unit = f" {measure.unit}" if measure.unit in ("hours", "bpm") else ""
    when = "today" if days == 1 else f"in the last {days} days"
    return f"{', '.join(earlier)}{' and ' * bool(earlier)}{latest}{unit} {when}"
