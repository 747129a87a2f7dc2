"""How strongly each measure shows a lasting shift from the baseline, and that shift in words."""

from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from moodwatch.arrays import Float64s, Int64s
from moodwatch.features.chart import WEEK_DAYS
from moodwatch.features.measures import MEASURE_COLUMN, MEASURES
from moodwatch.features.units import MIDDLING_ITEMS
from moodwatch.features.week import SHIFT_DAYS, Week
from moodwatch.times import local_date, short_day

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
_LARGE_SHARE[UP, :, _IS_ACTIVITY] = 0.0002  # for its first week or so, a walking holiday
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

RATING_STANDS_DAYS = 35  # so that a monthly one holds until the next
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
    is_weekly = ~_IS_BY_DEVICE if reports and reports.is_weekly else _IS_RATING
    small, large = np.exp(summed * np.where(is_weekly, _WEIGHT_OF_A_WEEK, 1) / inflation)
    evidence = np.log((1 - _LARGE_SHARE) * small + _LARGE_SHARE * large)
    return np.where(days >= np.where(is_weekly, 1, _MIN_DAYS), evidence, np.nan)


def _latest_moves(week: Week) -> Float64s:
    """How far each day lies down and up, in standard deviations, from today backwards."""
    baseline = week.baseline
    low, high = _MIDDLE * baseline.scale_shares
    to_middle = np.fmax([baseline.centre - high, low - baseline.centre], 0) / baseline.sd
    rows = _latest_rows(week)
    z = np.where(rows >= 0, np.take_along_axis(week.recent_z, rows, axis=0), np.nan)
    moves: Float64s = _WAYS * z - to_middle[:, None]
    return moves


def _latest_rows(week: Week) -> Int64s:
    """Each measure's rows of `week.recent`, from today backwards. One that does not count is -1.

    A scale's latest rating counts as today's, since it stands until the next.
    """
    ages_days = np.isfinite(week.recent_z[::-1]).argmax(axis=0) * _IS_RATING
    days_back = np.arange(SHIFT_DAYS)[:, None] + np.where(ages_days < RATING_STANDS_DAYS, ages_days, 0)
    return np.where(days_back < _days_since_episode(week), len(week.recent) - 1 - days_back, -1)


def latest_levels(week: Week, names: Iterable[str]) -> list[float]:
    """Of those measures that the week has: the mean of the latest three values, in standard deviations."""
    columns = (week.daily_z[:, MEASURE_COLUMN[name]] for name in names)
    return [float(latest.mean()) for z in columns if len(latest := z[np.isfinite(z)][-3:])]


def _days_since_episode(week: Week) -> int:
    """The days of an episode that is over are no warning of the next."""
    ends_us = week.episode_spans.end_us
    if not len(ends_us) or ends_us.max() > week.time_us:
        return len(week.recent)
    return max((week.days[-1] - local_date(int(ends_us.max()), week.profile.zone)).days, WEEK_DAYS)


class Shift(NamedTuple):
    way: int
    column: int
    rows: Int64s  # of `week.recent`, with its latest values
    clarity: float  # its mean in standard errors


def find_shifts(week: Week) -> list[Shift]:
    """Of each measure that has moved, the step that best fits its latest values. Clearest first."""
    moved, rows = _latest_moves(week), _latest_rows(week)
    is_measured = np.isfinite(moved[UP])
    days = is_measured.cumsum(axis=0)
    fits = np.nan_to_num(moved).clip(-2 * _FURTHEST, 2 * _FURTHEST).cumsum(axis=1) / np.sqrt(
        np.maximum(days, 1)
    )
    found = []
    for way, column in np.argwhere(fits.max(axis=1) >= _NOTABLE_Z).tolist():
        fit = fits[way, :, column]
        since = slice(int(np.where(days[:, column] <= _MOST_VALUES_TOLD, fit, -np.inf).argmax()) + 1)
        found.append(Shift(way, column, rows[since, column][is_measured[since, column]][::-1], fit.max()))
    return sorted(found, key=lambda shift: -shift.clarity)


def tell_shift(week: Week, shift: Shift) -> str | None:
    """The measure's values since then, beside its usual one. None if most of them have not moved."""
    column, measure = shift.column, MEASURES[shift.column]
    if not measure.wording or not len(shift.rows):
        return None
    change = float(np.median(week.baseline.offsets(week.recent[shift.rows])[:, column]))
    if change * _WAYS.flat[shift.way] < _SCALE_SDS / 2 * week.baseline.sd[column]:
        return None
    if measure.unit == "points":
        change = round(change, 0 if abs(change) >= 1 else 2)
    what = measure.wording.tell(np.expm1(change) if measure.logarithmic else change)
    usual = measure.written(week.baseline.usual[column])
    return f"{what}: {tell_values(week, column, shift.rows)}, against a usual {usual}"


def tell_values(week: Week, column: int, rows: Int64s) -> str:
    """Of these rows of `week.recent`, as in "4.1, 3.0 and 2.5 hours from 3 Mar to 5 Mar"."""
    measure = MEASURES[column]
    *earlier, latest = map(measure.written, week.recent[rows, column].tolist())
    unit = f" {measure.unit}" if measure.unit in ("hours", "bpm") else ""
    first, last = (week.days[-1] - timedelta(len(week.recent) - 1 - int(row)) for row in rows[[0, -1]])
    when = f"from {short_day(first)} to {short_day(last)}" if earlier else f"on {short_day(last)}"
    return f"{', '.join(earlier)}{' and ' * bool(earlier)}{latest}{unit} {when}"
