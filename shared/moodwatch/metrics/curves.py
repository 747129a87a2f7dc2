"""The points of evaluation curves, few enough to draw whatever the number of rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_curve

from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.metrics.bootstrap import Bootstrap, Estimate
from moodwatch.metrics.statistics import CALIBRATION_BINS, net_benefit, probability_bin, sensitivity_at

_MAX_POINTS = 200
_BAND_POINTS = 30


class Curve(NamedTuple):
    x: Float64s
    y: Float64s
    low: Float64s | None = None  # with `high`, a band around y
    high: Float64s | None = None


class Reliability(NamedTuple):
    """The bins that hold a row."""

    predicted: Float64s
    observed: Float64s
    rows: Int64s


def roc(happened: Bools, risk: Float64s) -> Curve:
    """Sensitivity against the false positive rate. Both outcomes must occur."""
    return _thinned(*roc_curve(happened, risk)[:2])


def roc_with_band(happened: Bools, risk: Float64s, sample: Bootstrap) -> Curve:
    """With the 95% interval of the sensitivity at each false positive rate."""
    rates = np.linspace(0, 1, _BAND_POINTS) ** 2  # the curve bends most near 0
    return banded(rates, [sample.estimate(metric) for metric in sensitivity_at(happened, risk, rates)])


def banded(x: Float64s, estimates: Sequence[Estimate]) -> Curve:
    return Curve(x, *np.array([(e.value, e.low, e.high) for e in estimates], np.float64).T)


def precision_recall(happened: Bools, risk: Float64s) -> Curve:
    precision, recall, _ = precision_recall_curve(happened, risk, drop_intermediate=True)
    return _thinned(recall[:-1], precision[:-1])  # the last point is a convention, not a threshold


def reliability(happened: Bools, probabilities: Float64s, bins: int = CALIBRATION_BINS) -> Reliability:
    """Over the bins of `metrics.ece`. For the top label, pass whether it was right, and its probability."""
    _, held, rows = np.unique(probability_bin(probabilities, bins), return_inverse=True, return_counts=True)
    return Reliability(np.bincount(held, probabilities) / rows, np.bincount(held, happened) / rows, rows)


def risk_coverage(right: Bools, uncertainty: Float64s) -> Curve:
    """The error rate against the share of rows answered, as the most uncertain are left out."""
    _, level, rows = np.unique(uncertainty, return_inverse=True, return_counts=True)
    return _thinned(rows.cumsum() / len(right), np.bincount(level, ~right).cumsum() / rows.cumsum())


def decision_curve(happened: Bools, risk: Float64s, thresholds: Float64s) -> Curve:
    """Net benefit against the threshold."""
    return Curve(
        thresholds, np.array([net_benefit(happened, risk, t).value() for t in thresholds], np.float64)
    )


def _thinned(x: Float64s, y: Float64s) -> Curve:
    kept = np.unique(np.linspace(0, len(x) - 1, min(len(x), _MAX_POINTS)).round().astype(np.int64))
    return Curve(x[kept], y[kept])
