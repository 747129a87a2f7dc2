"""The compiled loops behind imputation. NaN marks a step that was not observed."""

import numpy as np

from moodwatch.arrays import Float64s, Int64s
from moodwatch.signals import compiled

# Fixed at compile time, so that the loops over states unroll.
TERMS = 3
STATES = 2 * TERMS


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
