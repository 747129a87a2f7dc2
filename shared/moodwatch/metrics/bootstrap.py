"""Intervals and paired comparisons from a bootstrap over patients, since one patient's rows are alike."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from more_itertools import sliced
from numpy.typing import ArrayLike
from scipy import sparse

from moodwatch.arrays import Float64s

RESAMPLES = 1000
TAILS = (0.025, 0.975)
_SUMS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval. What the data cannot give is None."""

    value: float | None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Difference(Estimate):
    p_value: float | None = None  # two-sided


@dataclass(frozen=True)
class Metric:
    """A figure that depends on the rows only through sums, so that a resample need not visit the rows."""

    parts: sparse.csr_array  # what each row adds to each sum
    from_sums: Callable[[Float64s], float]  # NaN where undefined

    def value(self) -> float | None:
        with np.errstate(invalid="ignore", divide="ignore"):
            return _finite(self.from_sums(self.parts.T @ np.ones(self.parts.shape[0])))


class Bootstrap:
    """Resamples whole patients. Every metric meets the same resamples, so comparisons are paired."""

    def __init__(self, patient_of_row: ArrayLike, resamples: int = RESAMPLES, seed: int = 0) -> None:
        distinct, patient = np.unique(np.asarray(patient_of_row), return_inverse=True)
        count, rows = len(distinct), len(patient)
        self._rows_of = sparse.csr_array((np.ones(rows), (patient, np.arange(rows))), shape=(count, rows))
        rng = np.random.default_rng(seed)
        # How often each patient is drawn. The first line is the sample itself; one patient has no other.
        self._draws = np.ones((1 + resamples * (count > 1), count), np.uint8)
        for draw in self._draws[1:]:
            draw[:] = np.bincount(rng.integers(count, size=count), minlength=count)

    def estimate(self, metric: Metric) -> Estimate:
        figures = self._figures(metric)
        return Estimate(_finite(figures[0]), *_interval(figures))

    def difference(self, first: Metric, second: Metric) -> Difference:
        """`first` less `second`."""
        gaps = self._figures(first) - self._figures(second)
        low, high = _interval(gaps)
        if low is None:
            return Difference(_finite(gaps[0]))
        drawn = gaps[1:][np.isfinite(gaps[1:])]
        rarer_side = min(np.count_nonzero(drawn <= 0), np.count_nonzero(drawn >= 0))
        return Difference(float(gaps[0]), low, high, min(1.0, 2 * float(rarer_side + 1) / (len(drawn) + 1)))

    def _figures(self, metric: Metric) -> Float64s:
        by_patient = (self._rows_of @ metric.parts).T
        step = max(_SUMS_AT_ONCE // max(*by_patient.shape, 1), 1)
        sums = (own for draws in sliced(self._draws, step) for own in (by_patient @ draws.T).T.copy())
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.fromiter(map(metric.from_sums, sums), np.float64)


def _interval(figures: Float64s) -> tuple[float, float] | tuple[None, None]:
    drawn = figures[1:][np.isfinite(figures[1:])]
    if not len(drawn) or not np.isfinite(figures[0]):
        return None, None
    low, high = np.quantile(drawn, TAILS)
    return float(low), float(high)


def _finite(figure: float) -> float | None:
    return float(figure) if np.isfinite(figure) else None
