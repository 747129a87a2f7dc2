"""What is usual for one patient, from recent days on which they were well."""

from dataclasses import dataclass

import numpy as np

from moodwatch.arrays import Float32s, Float64s, Int64s
from moodwatch.epochs import COLUMN, Epochs
from moodwatch.features.measures import IS_CLOCK_TIME, MEASURES, measure_means

BASELINE_DAYS = 56
MIN_BASELINE_DAYS = 4
MIN_BASELINE_EPOCHS = 288
_TYPICAL_SD_WEIGHT_DAYS = 7
_MIN_SIGNAL_SD = 0.05

_TYPICAL_SD = np.array([measure.typical_sd for measure in MEASURES])
_LOGARITHMIC = np.array([measure.logarithmic for measure in MEASURES])


@dataclass(frozen=True)
class Baseline:
    """A centre is NaN where the patient's past is too thin to give one."""

    days: Int64s
    centre: Float64s
    sd: Float64s
    signal_centre: Float64s
    signal_sd: Float64s

    @classmethod
    def fit(cls, daily: Float64s, signal_moments: Float64s) -> "Baseline":
        """From a (days, MEASURES) table and the summed moments of the same days' signals."""
        scaled = _scaled(daily)
        centre, days = measure_means(scaled)
        squares = np.nansum(np.square(_offsets(scaled, centre)), axis=0)
        variance = (squares + _TYPICAL_SD_WEIGHT_DAYS * _TYPICAL_SD**2) / (days - 1 + _TYPICAL_SD_WEIGHT_DAYS)
        centre[days < MIN_BASELINE_DAYS] = np.nan

        epochs, total, total_squares = signal_moments
        signal_centre = total / np.maximum(epochs, 1)
        signal_variance = total_squares / np.maximum(epochs, 1) - signal_centre**2
        signal_centre[epochs < MIN_BASELINE_EPOCHS] = np.nan
        signal_sd = np.sqrt(np.maximum(signal_variance, _MIN_SIGNAL_SD**2))
        return cls(days, centre, np.sqrt(variance), signal_centre, signal_sd)

    def daily_z(self, daily: Float64s) -> Float64s:
        return _offsets(_scaled(daily), self.centre) / self.sd

    def signal_z(self, signals: Float32s) -> Float32s:
        return ((signals - self.signal_centre) / self.signal_sd).astype(np.float32)


def _scaled(daily: Float64s) -> Float64s:
    return np.where(_LOGARITHMIC, np.log1p(np.maximum(daily, 0)), daily)


def _offsets(scaled: Float64s, centre: Float64s) -> Float64s:
    offsets = scaled - centre
    return np.where(IS_CLOCK_TIME, (offsets + 12) % 24 - 12, offsets)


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
