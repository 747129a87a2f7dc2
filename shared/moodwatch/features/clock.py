"""Epochs as the patient's own clock sees them."""

from math import atan2, hypot, nan, tau
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.arrays import Float32s, Float64s, Int64s
from moodwatch.times import DAY_US, EPOCH_US, HOUR_US, SECOND_US, from_us

EPOCHS_PER_HOUR = HOUR_US // EPOCH_US
EPOCHS_PER_DAY = DAY_US // EPOCH_US

# No zone has changed its clocks and changed them back within this time.
_STEADY_US = 6 * DAY_US


def local_clock_us(time_us: Int64s, zone: ZoneInfo) -> Int64s:
    """What the clocks in `zone` showed at each of these ascending times, as if it were UTC."""
    first_us, last_us = (_offset_us(time_us[index], zone) for index in (0, -1))
    if first_us == last_us and time_us[-1] - time_us[0] <= _STEADY_US:
        return time_us + first_us
    half = len(time_us) // 2
    return np.concatenate([local_clock_us(time_us[:half], zone), local_clock_us(time_us[half:], zone)])


def hourly_means(values: Float32s, hour: Int64s, hours: int) -> Float64s:
    """The mean in each of `hours` bins, or NaN where less than a quarter of an hour was measured."""
    seen = np.isfinite(values)
    counts = np.bincount(hour[seen], minlength=hours)
    sums = np.bincount(hour[seen], values[seen], minlength=hours)
    return sums / np.where(counts >= EPOCHS_PER_HOUR / 4, counts, np.nan)


def _offset_us(time_us: int, zone: ZoneInfo) -> int:
    offset = zone.utcoffset(from_us(time_us).astimezone(zone))
    return round(offset.total_seconds()) * SECOND_US if offset else 0


# A phase runs from 03:00 to 03:00, so that a peak that slips past midnight reads as late and not as early.
EARLIEST_PHASE_H = 3
_HOUR_ANGLES = (np.arange(24) + 0.5) * tau / 24
_COSINOR = np.column_stack([np.ones(24), np.cos(_HOUR_ANGLES), np.sin(_HOUR_ANGLES)])


def peak_hour(hourly: Float64s) -> float:
    """The acrophase: when a 24-hour cosine, fitted to one day's hourly means by least squares, peaks."""
    seen = ~np.isnan(hourly)
    design = _COSINOR[seen]
    level, cosine, sine = np.linalg.solve(design.T @ design, design.T @ hourly[seen])
    if hypot(cosine, sine) <= 1e-6 * abs(level):
        return nan
    return (atan2(sine, cosine) * 24 / tau - EARLIEST_PHASE_H) % 24 + EARLIEST_PHASE_H
