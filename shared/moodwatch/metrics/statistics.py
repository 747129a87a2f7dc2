"""Metrics for `Bootstrap`, from arrays with one entry a row.

They equal scikit-learn's, but sort and tally once, where a thousand resamples would do so a thousand times.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.metrics.bootstrap import Metric

CALIBRATION_BINS = 15
_TINY = 1e-12


def weighted(figure_of: Callable[[Float64s], float], rows: int) -> Metric:
    """Any figure, as a function of a weight for each row."""
    return Metric(sparse.eye_array(rows, format="csr"), figure_of)


def among(chosen: Bools | Float64s, metric: Metric) -> Metric:
    """`metric` over some of its rows, or with a weight for each."""
    weights = sparse.diags_array(np.asarray(chosen, np.float64), format="csr")
    return Metric(weights @ metric.parts, metric.from_sums)


def mean_of(metrics: Sequence[Metric]) -> Metric:
    """The mean of those that are defined, as in a macro average."""
    ends = np.cumsum([metric.parts.shape[1] for metric in metrics])[:-1]

    def from_sums(sums: Float64s) -> float:
        return _defined_mean(
            np.array([m.from_sums(s) for m, s in zip(metrics, np.split(sums, ends), strict=True)])
        )

    return Metric(sparse.hstack([metric.parts for metric in metrics], format="csr"), from_sums)


def ratio(part: ArrayLike, whole: ArrayLike) -> Metric:
    """The sum of `part` over the sum of `whole`."""
    parts = sparse.csr_array(np.column_stack([part, whole]).astype(np.float64))
    return Metric(parts, lambda sums: sums[0] / sums[1])


def mean(values: ArrayLike) -> Metric:
    return ratio(values, np.ones(np.shape(values)))


def median(values: Float64s, weights: Float64s | float = 1.0) -> Metric:
    """Rows that hold NaN are left out."""
    amounts = np.isfinite(values) * weights
    distinct, cell = np.unique(np.where(amounts > 0, values, np.inf), return_inverse=True)

    def from_sums(counts: Float64s) -> float:
        if not counts.any():
            return np.nan
        below = counts.cumsum()
        middle = [below.searchsorted(below[-1] / 2, "left"), below.searchsorted(below[-1] / 2, "right")]
        return float(distinct[middle].mean())

    return Metric(_tally(cell, len(distinct), amounts), from_sums)


def sensitivity(happened: Bools, flagged: Bools) -> Metric:
    return ratio(happened & flagged, happened)


def specificity(happened: Bools, flagged: Bools) -> Metric:
    return ratio(~happened & ~flagged, ~happened)


def ppv(happened: Bools, flagged: Bools) -> Metric:
    return ratio(happened & flagged, flagged)


def npv(happened: Bools, flagged: Bools) -> Metric:
    return ratio(~happened & ~flagged, ~flagged)


def f1(happened: Bools, flagged: Bools) -> Metric:
    return ratio(2 * (happened & flagged), happened.astype(np.int64) + flagged)


def mcc(happened: Bools, flagged: Bools) -> Metric:
    def from_sums(sums: Float64s) -> float:
        table = sums.reshape(2, 2)
        return float(np.linalg.det(table) / np.sqrt(table.sum(axis=0).prod() * table.sum(axis=1).prod()))

    return Metric(_tally(2 * happened + flagged, 4), from_sums)


def macro_f1(labels: Int64s, predicted: Int64s) -> Metric:
    """Over the classes that occur or are predicted."""
    classes = int(max(labels.max(initial=0), predicted.max(initial=0))) + 1
    return mean_of([f1(labels == label, predicted == label) for label in range(classes)])


def auroc(happened: Bools, risk: Float64s) -> Metric:
    def from_sums(sums: Float64s) -> float:
        above, tied, events = sums.reshape(3, -1)
        others = above.sum() + tied.sum()
        return float(1 - events @ (np.cumsum(above + tied) - tied / 2) / (events.sum() * others))

    return Metric(_ranked(happened, risk), from_sums)


def sensitivity_at(happened: Bools, risk: Float64s, false_positive_rates: Float64s) -> list[Metric]:
    """The height of the ROC curve at each rate."""

    def height(rate: float, sums: Float64s) -> float:
        above, tied, events = sums.reshape(3, -1)
        others, found = (
            np.column_stack([above, tied]).cumsum(),
            np.column_stack([0 * events, events]).cumsum(),
        )
        return float(np.interp(rate * others[-1], others, found, left=0) / found[-1])

    parts = _ranked(happened, risk)
    return [Metric(parts, partial(height, rate)) for rate in false_positive_rates]


def auprc(happened: Bools, risk: Float64s) -> Metric:
    """Average precision."""

    def from_sums(sums: Float64s) -> float:
        above, tied, events = sums.reshape(3, -1)
        precision = events.cumsum() / np.maximum(np.cumsum(above + tied + events), _TINY)
        return float(events @ precision / events.sum())

    return Metric(_ranked(happened, risk), from_sums)


def macro_auroc(labels: Int64s, probabilities: Float64s) -> Metric:
    """One class against the rest, over the classes that occur."""
    return mean_of([auroc(labels == label, risk) for label, risk in enumerate(probabilities.T)])


def brier(outcomes: Bools | Int64s, probabilities: Float64s) -> Metric:
    """Of one event's probability, or summed over the classes of (rows, classes)."""
    if probabilities.ndim == 1:
        return mean((probabilities - outcomes) ** 2)
    return mean((probabilities**2).sum(axis=1) - 2 * _of_outcome(outcomes, probabilities) + 1)


def log_loss(outcomes: Bools | Int64s, probabilities: Float64s) -> Metric:
    return mean(-np.log(np.maximum(_of_outcome(outcomes, probabilities), _TINY)))


def ece(outcomes: Bools | Int64s, probabilities: Float64s, bins: int = CALIBRATION_BINS) -> Metric:
    """The calibration error in bins of equal width: of one event, or of (rows, classes)' top label."""
    if probabilities.ndim == 2:
        return ece(probabilities.argmax(axis=1) == outcomes, probabilities.max(axis=1), bins)
    gaps = _tally(probability_bin(probabilities, bins), bins, outcomes - probabilities)
    parts = sparse.hstack([gaps, sparse.csr_array(np.ones((len(outcomes), 1)))], format="csr")
    return Metric(parts, lambda sums: np.abs(sums[:-1]).sum() / sums[-1])


def net_benefit(happened: Bools, risk: Float64s, threshold: float) -> Metric:
    """Of acting from `threshold` up, in true positives a row. A risk of 1 everywhere gives "act on all"."""
    return mean((risk >= threshold) * np.where(happened, 1, -threshold / (1 - threshold)))


def probability_bin(probabilities: Float64s, bins: int) -> Int64s:
    return np.asarray(np.minimum(probabilities * bins, bins - 1), np.int64)


def _of_outcome(outcomes: Bools | Int64s, probabilities: Float64s) -> Float64s:
    if probabilities.ndim == 1:
        return np.where(outcomes, probabilities, 1 - probabilities)
    return probabilities[np.arange(len(outcomes)), outcomes]


def _ranked(happened: Bools, risk: Float64s) -> sparse.csr_array:
    """For each event's risk, from the highest: the other rows just above it, those tied, and the events."""
    falling = -np.asarray(risk, np.float64)
    steps = np.append(np.unique(falling[happened]), np.inf)
    step = np.searchsorted(steps, falling)
    kind = np.where(happened, 2, steps[step] == falling)
    return _tally(kind * len(steps) + step, 3 * len(steps))


def _tally(cell: Int64s, cells: int, amount: ArrayLike = 1.0) -> sparse.csr_array:
    amounts = np.broadcast_to(np.asarray(amount, np.float64), cell.shape).copy()
    columns, firsts = cell.astype(np.int32), np.arange(len(cell) + 1, dtype=np.int32)
    return sparse.csr_array((amounts, columns, firsts), shape=(len(cell), cells))


def _defined_mean(figures: Float64s) -> float:
    is_defined = np.isfinite(figures)
    return float(figures[is_defined].sum() / is_defined.sum())
