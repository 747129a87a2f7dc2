"""What is usual for one patient, from the days on which they were well."""

from dataclasses import dataclass, replace

import numpy as np

from moodwatch.arrays import Bools, Float32s, Float64s, Int64s
from moodwatch.epochs import COLUMN, Epochs
from moodwatch.features.measures import IS_CLOCK_TIME, MEASURES, measure_means

# Half a year, so that a decline over months still leaves most of it behind.
BASELINE_DAYS = 182
MIN_BASELINE_DAYS, MIN_BASELINE_RATINGS = 4, 2
MIN_BASELINE_EPOCHS = 288
MEAN_DAYS = 56  # behind a mean, which odd days and slow changes sway
AMPLE_DAYS = 14
_TYPICAL_SD_WEIGHT_DAYS = 7
# Somebody who always gives the same answer is not ill because they give the next one.
_LEAST_SHARE_OF_TYPICAL_SD = 0.6
_FURTHEST_SDS = 1.5  # that an odd day counts for in a spread
_SDS_PER_MAD, _SDS_PER_MEAN_DEVIATION = 1.4826, 1.2533  # of a normal distribution
_SDS_BETWEEN_DEVICES = 1.5  # typical ones, by which two devices may well differ
_COARSEST_STEP_SDS = 2.8
_MIN_SIGNAL_SD = 0.05

TYPICAL_SD = np.array([measure.typical_sd for measure in MEASURES])
_IS_SELF_REPORT = np.array([measure.source == "self_report" for measure in MEASURES])
_LOGARITHMIC = np.array([measure.logarithmic for measure in MEASURES])
_MIN_DAYS = np.array(
    [MIN_BASELINE_RATINGS if measure.source == "assessment" else MIN_BASELINE_DAYS for measure in MEASURES]
)


@dataclass(frozen=True)
class Baseline:
    """A centre is NaN where the patient's past is too thin to give one."""

    days: Int64s
    centre: Float64s
    sd: Float64s
    scale_shares: Float64s  # how much of 0 to 100 a self-report's scale takes up; 1 unless it is narrow
    leeway: Float64s  # of a departure, which is put down to a new device
    signal_centre: Float64s
    signal_sd: Float64s
    latest: Float64s  # (MEAN_DAYS, MEASURES) at most, of the days from which it was made

    @classmethod
    def fit(
        cls,
        daily: Float64s,
        latest_days: int,
        scale_shares: Float64s,
        is_borrowed: Bools,
        signal_moments: Float64s,
    ) -> "Baseline":
        """From a (days, MEASURES) table, oldest first, and the summed moments of the signals.

        A shift may have begun in the `latest_days`, so a measure that can do without them does.
        """
        typical_sd = TYPICAL_SD * scale_shares
        scaled = _scaled(daily)
        kept = scaled[np.isfinite(scaled).any(axis=1)][-MEAN_DAYS:].copy()
        older, latest = np.split(scaled, [len(scaled) - latest_days])
        latest[:, np.isfinite(older).sum(axis=0) >= AMPLE_DAYS] = np.nan
        scaled[np.isfinite(scaled)[::-1].cumsum(axis=0)[::-1] > BASELINE_DAYS] = np.nan
        means, days = measure_means(scaled)
        centre = means + _medians(_offsets(scaled, means), days)
        deviations = np.abs(_offsets(scaled, centre))
        # The median deviation alone is 0 on a coarse scale, so it only says which days are odd.
        least_sd = np.maximum(typical_sd, _steps(scaled, days, typical_sd))
        furthest = _FURTHEST_SDS * np.fmax(_SDS_PER_MAD * _medians(deviations, days), least_sd)
        summed = np.nansum(np.minimum(deviations, furthest), axis=0)
        own_sd = _SDS_PER_MEAN_DEVIATION * summed / np.maximum(days, 1)
        sd = np.maximum(_shrunk_sd(days * own_sd**2, days, typical_sd), _LEAST_SHARE_OF_TYPICAL_SD * least_sd)
        centre[days < _MIN_DAYS] = np.nan

        epochs, total, total_squares = signal_moments
        signal_centre = total / np.maximum(epochs, 1)
        signal_variance = total_squares / np.maximum(epochs, 1) - signal_centre**2
        signal_centre[epochs < MIN_BASELINE_EPOCHS] = np.nan
        signal_sd = np.sqrt(np.maximum(signal_variance, _MIN_SIGNAL_SD**2))
        leeway = is_borrowed * _SDS_BETWEEN_DEVICES * typical_sd
        return cls(days, centre, sd, scale_shares, leeway, signal_centre, signal_sd, kept)

    def by_means(self) -> "Baseline":
        centre, days = measure_means(self.latest)
        squares = np.nansum(np.square(_offsets(self.latest, centre)), axis=0)
        centre[days < MIN_BASELINE_DAYS] = np.nan
        return replace(self, days=days, centre=centre, sd=_shrunk_sd(squares, days, TYPICAL_SD))

    @property
    def usual(self) -> Float64s:
        """The centre in each measure's own unit."""
        return np.expm1(self.centre, out=self.centre.copy(), where=_LOGARITHMIC)

    def daily_z(self, daily: Float64s) -> Float64s:
        offsets = self.offsets(daily)
        z: Float64s = np.sign(offsets) * np.maximum(np.abs(offsets) - self.leeway, 0) / self.sd
        return z

    def offsets(self, daily: Float64s) -> Float64s:
        """From the centre, in logarithms for a measure that is logarithmic."""
        return _offsets(_scaled(daily), self.centre)

    def signal_z(self, signals: Float32s) -> Float32s:
        return ((signals - self.signal_centre) / self.signal_sd).astype(np.float32)


def _steps(table: Float64s, days: Int64s, typical_sd: Float64s) -> Float64s:
    """Of each self-report's scale, as far as its answers show. Four answers from 0 to 100 are 33 apart."""
    steps, columns = np.zeros(len(days)), _IS_SELF_REPORT & (days > _TYPICAL_SD_WEIGHT_DAYS)
    if columns.any():
        gaps = np.diff(np.sort(table[:, columns], axis=0), axis=0)
        smallest = np.where(gaps > 0, gaps, np.inf).min(axis=0)
        steps[columns] = np.where(np.isfinite(smallest), smallest, 0)
    return np.minimum(steps, _COARSEST_STEP_SDS * typical_sd)


def _shrunk_sd(squares: Float64s, days: Int64s, typical_sd: Float64s) -> Float64s:
    return np.sqrt((squares + _TYPICAL_SD_WEIGHT_DAYS * typical_sd**2) / (days - 1 + _TYPICAL_SD_WEIGHT_DAYS))


def _medians(table: Float64s, counts: Int64s) -> Float64s:
    """Of each column, whose NaNs sort last. numpy's nanmedian takes many times as long."""
    if not len(table):
        return np.full(len(counts), np.nan)
    ordered, columns = np.sort(table, axis=0), np.arange(len(counts))
    medians: Float64s = ordered[[np.maximum(counts - 1, 0) // 2, counts // 2], columns].mean(axis=0)
    return medians


def _scaled(daily: Float64s) -> Float64s:
    scaled = daily.copy()
    scaled[:, _LOGARITHMIC] = np.log1p(np.maximum(daily[:, _LOGARITHMIC], 0))
    return scaled


def _offsets(scaled: Float64s, centre: Float64s) -> Float64s:
    offsets = scaled - centre
    offsets[:, IS_CLOCK_TIME] -= 24 * np.rint(offsets[:, IS_CLOCK_TIME] / 24)
    return offsets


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
