"""Fills short gaps with a Gaussian process, and says how sure it is.

The kernel is two Matérn-3/2 terms, a slowly changing 24-hour cycle and white noise. Each term is a linear
system of two states, so a Kalman smoother gives the exact posterior mean and variance in linear time.
"""

from dataclasses import dataclass
from math import cos, exp, sin, sqrt, tau

import numpy as np

from moodwatch.arrays import Bools, Float32s, Float64s, Int64s
from moodwatch.features.clock import EPOCHS_PER_DAY, EPOCHS_PER_HOUR
from moodwatch.signals import compiled, runs

# Fixed at compile time, so that the loops over states unroll.
TERMS = 3
STATES = 2 * TERMS
LONGEST_GAP_STEPS = 2 * EPOCHS_PER_HOUR
MIN_OBSERVED_STEPS = 2 * EPOCHS_PER_HOUR

MATERN_LENGTH_STEPS = (3, 24)
CYCLE_MEMORY_STEPS = 14 * EPOCHS_PER_DAY
# Each term keeps this share of the variance, so that a week that hides a term does not rule it out.
_MIN_SHARE = 1e-3
_LAGS = np.array([1, 2, 3, 5, 8, 12, 18, 27, 48, 96, 144, 216, 288])


def semivariances(series: Float64s, lags: Int64s) -> tuple[Float64s, Float64s]:
    """Half the mean squared difference at each lag, and the number of pairs behind it."""
    seen = (~np.isnan(series)).astype(np.float64)
    values = np.where(seen, series, 0)
    squares = values**2
    sums, pairs = np.zeros((2, len(lags)))
    for index, lag in enumerate(lags[lags < len(series)].tolist()):
        pairs[index] = seen[lag:] @ seen[:-lag]
        sums[index] = (
            squares[lag:] @ seen[:-lag] + seen[lag:] @ squares[:-lag] - 2 * (values[lag:] @ values[:-lag])
        )
    return np.maximum(sums, 0) / np.maximum(2 * pairs, 1), pairs


def smooth(
    series: Float64s, transitions: Float64s, variances: Float64s, noise: float
) -> tuple[Float64s, Float64s]:
    """The posterior mean and variance, noise included, at each step. Only unobserved steps are meaningful.

    The series is the sum of each term's first state, and noise. Term k moves by the 2 x 2 `transitions[k]`,
    and both its states have the stationary variance `variances[k]`.
    """
    mean, variance = np.empty((2, len(series)))
    covariances = np.empty((len(series), STATES))
    prior = np.repeat(variances, 2)
    _filter(series, transitions, prior, noise, mean, variance, covariances, *_zero_moments())
    backwards = np.ascontiguousarray(transitions.transpose(0, 2, 1))
    _smooth(series, backwards, mean, variance, covariances, *_zero_moments(), np.empty(STATES))
    return mean, variance


def _zero_moments() -> tuple[Float64s, Float64s]:
    return np.zeros(STATES), np.zeros((STATES, STATES))


@compiled
def _filter(
    series: Float64s,
    transitions: Float64s,
    prior: Float64s,
    noise: float,
    mean: Float64s,
    variance: Float64s,
    covariances: Float64s,
    state: Float64s,
    explained: Float64s,
) -> None:
    """Predicts each step from those before it: its mean, its variance and its covariance with each state.

    It tracks what the data `explained` of the prior covariance, which moves without any process noise.
    """
    for step in range(len(series)):
        predicted, spread = 0.0, noise
        for row in range(STATES):
            covariance = 0.0 if row % 2 else prior[row]
            for term in range(TERMS):
                covariance -= explained[row, 2 * term]
            covariances[step, row] = covariance
        for term in range(TERMS):
            predicted += state[2 * term]
            spread += covariances[step, 2 * term]
        mean[step], variance[step] = predicted, spread
        if not np.isnan(series[step]):
            for row in range(STATES):
                gain = covariances[step, row] / spread
                state[row] += gain * (series[step] - predicted)
                for column in range(STATES):
                    explained[row, column] += gain * covariances[step, column]
        _advance(transitions, state, explained)


@compiled
def _smooth(
    series: Float64s,
    backwards: Float64s,
    mean: Float64s,
    variance: Float64s,
    covariances: Float64s,
    pull: Float64s,
    information: Float64s,
    weighted: Float64s,
) -> None:
    """Corrects the predictions of unobserved steps by what came after, in the Bryson-Frazier form."""
    for step in range(len(series) - 1, -1, -1):
        shift, shrink = 0.0, 0.0
        for row in range(STATES):
            total = 0.0
            for column in range(STATES):
                total += information[row, column] * covariances[step, column]
            weighted[row] = total
            shift += covariances[step, row] * pull[row]
            shrink += covariances[step, row] * total
        if not np.isnan(series[step]):
            precision = 1 / variance[step]
            for term in range(TERMS):
                pull[2 * term] += (series[step] - mean[step] - shift) * precision
                for other in range(STATES):
                    information[2 * term, other] -= weighted[other] * precision
                    information[other, 2 * term] -= weighted[other] * precision
                for other in range(TERMS):
                    information[2 * term, 2 * other] += (1 + shrink * precision) * precision
        else:
            mean[step] += shift
            variance[step] -= shrink
        _advance(backwards, pull, information)


@compiled
def _advance(blocks: Float64s, vector: Float64s, matrix: Float64s) -> None:
    """In place, A v and A M A' for the block-diagonal A."""
    for term in range(TERMS):
        a, b, c, d = blocks[term, 0, 0], blocks[term, 0, 1], blocks[term, 1, 0], blocks[term, 1, 1]
        one, two = 2 * term, 2 * term + 1
        vector[one], vector[two] = a * vector[one] + b * vector[two], c * vector[one] + d * vector[two]
        for other in range(STATES):
            x, y = matrix[one, other], matrix[two, other]
            matrix[one, other], matrix[two, other] = a * x + b * y, c * x + d * y
        for other in range(STATES):
            x, y = matrix[other, one], matrix[other, two]
            matrix[other, one], matrix[other, two] = a * x + b * y, c * x + d * y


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
