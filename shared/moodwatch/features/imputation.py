"""Fills short gaps with a Gaussian process, and says how sure it is.

The kernel is two Matérn-3/2 terms, a slowly changing 24-hour cycle and white noise. Each term is a linear
system of two states, so a Kalman smoother gives the exact posterior mean and variance in linear time.
"""

from dataclasses import dataclass
from math import cos, exp, sin, sqrt, tau

import numpy as np

from moodwatch.arrays import Bools, Float32s, Float64s
from moodwatch.features.clock import EPOCHS_PER_DAY, EPOCHS_PER_HOUR
from moodwatch.features.kalman import semivariances, smooth
from moodwatch.signals import runs

LONGEST_GAP_STEPS = 2 * EPOCHS_PER_HOUR
MIN_OBSERVED_STEPS = 2 * EPOCHS_PER_HOUR

MATERN_LENGTH_STEPS = (3, 24)
CYCLE_MEMORY_STEPS = 14 * EPOCHS_PER_DAY
# Each term keeps this share of the variance, so that a week that hides a term does not rule it out.
_MIN_SHARE = 1e-3
_LAGS = np.array([1, 2, 3, 5, 8, 12, 18, 27, 48, 96, 144, 216, 288])


@dataclass(frozen=True)
class Imputed:
    values: Float32s  # observed values as they were, short gaps filled, long gaps NaN
    variance: Float32s  # of the value that would have been measured: 0 where observed, NaN in long gaps
    imputed: Bools


def impute(values: Float32s) -> Imputed:
    """Fill each channel of a dense (steps, channels) five-minute grid from that channel alone."""
    observed = np.isfinite(values)
    filled = np.where(observed, values, np.nan).astype(np.float32, copy=False)
    variance = np.where(observed, np.float32(0), np.float32(np.nan))
    imputed = np.zeros(values.shape, bool)
    for channel in range(values.shape[1]):
        seen = np.ascontiguousarray(observed[:, channel])
        if not MIN_OBSERVED_STEPS <= np.count_nonzero(seen) < len(seen):
            continue
        first, last = runs(seen)
        short = ~seen & np.repeat(last - first <= LONGEST_GAP_STEPS, last - first)
        if short.any():
            mean, spread = _posterior(filled[:, channel].astype(np.float64), seen)
            filled[short, channel] = mean[short]
            variance[short, channel] = np.minimum(spread[short], np.finfo(np.float32).max)
            imputed[:, channel] = short
    return Imputed(filled, variance, imputed)


def _posterior(series: Float64s, seen: Bools) -> tuple[Float64s, Float64s]:
    readings = series[seen]
    level, scale = readings.mean(), readings.std()
    if scale == 0:
        return np.full(len(series), level), np.zeros(len(series))
    standard = (series - level) / scale
    shares = _fit_variances(standard)
    mean, variance = smooth(standard, TRANSITIONS, shares[:-1], shares[-1])
    # A Gaussian knows no floor, but activity has one.
    return np.clip(level + scale * mean, readings.min(), readings.max()), scale**2 * variance


def _fit_variances(standard: Float64s) -> Float64s:
    """The variance of each term and then of the noise, fitted to the variogram of a standardized series."""
    from scipy.optimize import nnls  # slow to import, and the detector imputes nothing

    semivariance, pairs = semivariances(standard, _LAGS)
    # Cressie's weights: short lags are both the best known and the most important to a short gap.
    weights = np.sqrt(pairs) / (semivariance + _MIN_SHARE)
    # One more row asks the terms to add up to the series' variance, which settles lags that have no pairs.
    design = np.vstack([_VARIOGRAMS * weights[:, None], np.full(len(TRANSITIONS) + 1, 3.0)])
    shares, _ = nnls(design, np.append(semivariance * weights, 3.0), maxiter=100)
    return np.maximum(shares, _MIN_SHARE)


def _matern(length_steps: float) -> Float64s:
    """One step of a Matérn-3/2 process and its slope, the slope scaled to the same variance."""
    rate = sqrt(3) / length_steps
    return np.array([[1 + rate, rate], [-rate, 1 - rate]], np.float64) * exp(-rate)


def _cycle(period_steps: float, memory_steps: float) -> Float64s:
    angle = tau / period_steps
    return np.array([[cos(angle), sin(angle)], [-sin(angle), cos(angle)]], np.float64) * exp(
        -1 / memory_steps
    )


TRANSITIONS = np.array([*map(_matern, MATERN_LENGTH_STEPS), _cycle(EPOCHS_PER_DAY, CYCLE_MEMORY_STEPS)])
_VARIOGRAMS = np.array([[*(1 - np.linalg.matrix_power(TRANSITIONS, lag)[:, 0, 0]), 1] for lag in _LAGS])
