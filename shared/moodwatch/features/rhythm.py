"""How strong, regular and early the 24-hour rhythm is. Hours are those of the local clock."""

from math import nan
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.arrays import Float32s, Float64s, Int64s
from moodwatch.epochs import Epochs
from moodwatch.features.clock import EPOCHS_PER_DAY, EPOCHS_PER_HOUR, hourly_means, local_clock_us
from moodwatch.features.measures import RHYTHM_MEASURES
from moodwatch.features.sleep import find_rest, while_worn
from moodwatch.times import DAY_US, EPOCH_US

# Every hour of the clock must be seen on this many days, or a band left off at night would skew them all.
MIN_DAYS = 3
# Regularity compares each day with the next. It needs every hour of the clock, and this many pairs in all.
MIN_DAY_PAIRS = 1.5

# Row h averages the 5 or the 10 hours from hour h, around the clock.
_FIVE_HOURS, _TEN_HOURS = (((np.arange(24) - np.arange(24)[:, None]) % 24 < n) / n for n in (5, 10))


def measure_rhythm(grid: Epochs, zone: ZoneInfo) -> Float32s:
    """`RHYTHM_MEASURES` over a dense grid of several days."""
    measures = np.full(len(RHYTHM_MEASURES), np.nan, np.float32)
    if not len(grid):
        return measures
    wall_us = local_clock_us(grid.start_us, zone)
    slot = (wall_us - wall_us.min() // DAY_US * DAY_US) // EPOCH_US
    days = int(slot.max()) // EPOCHS_PER_DAY + 1

    measures[0] = _sleep_regularity(grid, slot, days)
    hourly = hourly_means(while_worn(grid, "activity"), slot // EPOCHS_PER_HOUR, days * 24).reshape(days, 24)
    measures[1:] = _activity_rhythm(hourly)
    return measures


def _sleep_regularity(grid: Epochs, slot: Int64s, days: int) -> float:
    """From -100 to 100: how often the patient is in the same state, asleep or awake, a day later."""
    rest = find_rest(grid)
    state = np.zeros(days * EPOCHS_PER_DAY)
    state[slot[rest.seen]] = np.where(rest.asleep[rest.seen], 1, -1)
    agreement = (state[EPOCHS_PER_DAY:] * state[:-EPOCHS_PER_DAY]).reshape(days - 1, 24, EPOCHS_PER_HOUR)
    pairs = np.abs(agreement).sum(axis=(0, 2))
    if pairs.min() < EPOCHS_PER_HOUR / 2 or pairs.sum() < MIN_DAY_PAIRS * EPOCHS_PER_DAY:
        return nan
    # Each hour of the clock weighs the same, however often the band was off in it.
    return float(100 * np.mean(agreement.sum(axis=(0, 2)) / pairs))


def _activity_rhythm(hourly: Float64s) -> tuple[float, float, float]:
    seen = ~np.isnan(hourly)
    days_seen = seen.sum(axis=0)
    if days_seen.min() < MIN_DAYS:
        return nan, nan, nan
    average_day = np.where(seen, hourly, 0).sum(axis=0) / days_seen
    mean, variance = hourly[seen].mean(), hourly[seen].var()
    if variance <= (1e-6 * mean) ** 2:
        return nan, nan, nan

    stability = days_seen @ (average_day - mean) ** 2 / days_seen.sum() / variance
    steps = np.diff(hourly.ravel())
    steps = steps[~np.isnan(steps)]
    variability = steps @ steps / len(steps) / variance if len(steps) else nan
    least, most = (_FIVE_HOURS @ average_day).min(), (_TEN_HOURS @ average_day).max()
    return stability, variability, (most - least) / (most + least) if least >= 0 else nan
