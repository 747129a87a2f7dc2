"""The daily measures and the five-minute signals that are compared with a patient's own past."""

from dataclasses import dataclass

import numpy as np

from moodwatch.arrays import Float32s, Float64s, Int64s
from moodwatch.epochs import COLUMN, Epochs
from moodwatch.events import SELF_REPORT_ITEMS


@dataclass(frozen=True)
class Measure:
    """`typical_sd` is an assumed day-to-day spread, which steadies a baseline of only a few days.

    `persistence` is the assumed correlation between nearby days, for which they count as fewer.
    """

    name: str
    typical_sd: float
    logarithmic: bool = False
    clock_time: bool = False
    persistence: float = 0.15


WRISTBAND_MEASURES = (
    Measure("sleep_hours", 1.2),
    Measure("sleep_onset_h", 1.1, clock_time=True),
    Measure("wake_h", 1.1, clock_time=True),
    Measure("sleep_midpoint_h", 0.9, clock_time=True),
    Measure("sleep_efficiency", 0.06),
    Measure("nap_hours", 0.7),
    Measure("activity_mean", 0.25, logarithmic=True),
    Measure("activity_phase_h", 1.4, clock_time=True),
    Measure("resting_hr_bpm", 3.0, persistence=0.4),
    Measure("heart_rate_phase_h", 1.8, clock_time=True),
)
# Kept apart from the wristband's, because each device has its own bias.
SUMMARY_MEASURES = (
    Measure("summary_sleep_hours", 1.2),
    Measure("summary_steps", 0.45, logarithmic=True),
    Measure("summary_resting_hr_bpm", 2.5, persistence=0.8),  # vendors smooth it over days
)
SELF_REPORT_MEASURES = tuple(Measure(item, 12.0, persistence=0.3) for item in SELF_REPORT_ITEMS)
MEASURES = WRISTBAND_MEASURES + SUMMARY_MEASURES + SELF_REPORT_MEASURES
MEASURE_COLUMN = {measure.name: index for index, measure in enumerate(MEASURES)}
IS_CLOCK_TIME = np.array([measure.clock_time for measure in MEASURES])

# A week can be scored from any one of these.
SUFFICIENT_MEASURES = (
    "sleep_hours",
    "activity_mean",
    "resting_hr_bpm",
    *(measure.name for measure in SUMMARY_MEASURES + SELF_REPORT_MEASURES),
)

# BD-Net's seven channels.
SIGNALS = (
    "activity",
    "activity_sd",
    "eda_tonic_us",
    "eda_phasic_us",
    "heart_rate_bpm",
    "rmssd_ms",
    "temperature_c",
)
# Skewed signals are logged after adding about their smallest meaningful value.
_LOG_OFFSETS = {
    "activity": 1.0,
    "activity_sd": 1.0,
    "eda_tonic_us": 0.05,
    "eda_phasic_us": 0.005,
    "rmssd_ms": 1.0,
}


def measure_means(daily: Float64s) -> tuple[Float64s, Int64s]:
    """The mean of each column of (days, MEASURES), or 0 without a day, and how many days it has."""
    days = np.isfinite(daily).sum(axis=0)
    means = np.nansum(daily, axis=0) / np.maximum(days, 1)
    # 23:00 and 01:00 average to midnight, not to noon.
    angles = np.nansum(np.exp(2j * np.pi / 24 * daily[:, IS_CLOCK_TIME]), axis=0)
    means[IS_CLOCK_TIME] = np.angle(angles) * 24 / (2 * np.pi)
    return means, days


def signal_matrix(epochs: Epochs) -> Float32s:
    """The `SIGNALS` of each epoch, on the scale on which they are normalized."""
    matrix = epochs.values[:, [COLUMN[name] for name in SIGNALS]]
    for name, offset in _LOG_OFFSETS.items():
        column = SIGNALS.index(name)
        matrix[:, column] = np.log(np.maximum(matrix[:, column], 0) + offset)
    return matrix


def signal_moments(epochs: Epochs) -> Float64s:
    """The count, sum and sum of squares of each signal. They add up across days."""
    matrix = signal_matrix(epochs).astype(np.float64)
    measured = np.isfinite(matrix)
    matrix[~measured] = 0
    return np.stack([measured.sum(axis=0), matrix.sum(axis=0), np.square(matrix).sum(axis=0)])
