"""The classical paired tests. They take rows as independent, so they stand beside the bootstrap."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import binomtest, norm, rankdata

from moodwatch.arrays import Bools, Float64s


def delong_p(happened: Bools, first: Float64s, second: Float64s) -> float | None:
    """The two-sided p-value that two risks have the same AUROC (DeLong and others, 1988)."""
    if min(np.count_nonzero(happened), np.count_nonzero(~happened)) < 2:
        return None
    of_events, of_others = (
        _share_outranked(first, side) - _share_outranked(second, side) for side in (happened, ~happened)
    )
    variance = of_events.var(ddof=1) / len(of_events) + of_others.var(ddof=1) / len(of_others)
    if variance == 0:
        return None if of_events.any() else 1.0
    return float(2 * norm.sf(abs(of_events.mean()) / np.sqrt(variance)))


def mcnemar_p(first_right: Bools, second_right: Bools) -> float:
    """The exact two-sided p-value that two classifiers are right equally often."""
    wins, losses = (
        int(np.sum(a & ~b)) for a, b in ((first_right, second_right), (second_right, first_right))
    )
    return float(binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Corrects one family of comparisons. None stays None and is not counted."""
    known = np.sort([p for p in p_values if p is not None])
    corrected = np.maximum.accumulate(known * np.arange(len(known), 0, -1)).clip(max=1)
    return [None if p is None else float(corrected[known.searchsorted(p)]) for p in p_values]


def _share_outranked(risk: Float64s, side: Bools) -> Float64s:
    """For each row of `side`, the share of the other rows with a lower risk. Ties count half."""
    return np.asarray((rankdata(risk)[side] - rankdata(risk[side])) / np.count_nonzero(~side))
