"""Whether the weeks that a model now scores are like those that it learned from."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from moodwatch.arrays import Float64s
from moodwatch.features.measures import IS_CLOCK_TIME, MEASURES, measure_means

if TYPE_CHECKING:
    from moodwatch.features.week import Week

# "deciles" holds the nine cuts of a measure's weekly mean, and "missing_share" the weeks that lack it.
Reference = Mapping[str, Any]
_CUT_SHARES = np.linspace(0.1, 0.9, 9)
_PRIOR_COUNT = 0.5  # keeps an empty bin finite


def week_mean_row(week: "Week") -> Float64s:
    """The mean of each of `MEASURES`, or NaN. Times of day are averaged round the clock."""
    means, days = measure_means(week.daily)
    means[IS_CLOCK_TIME] %= 24
    return np.where(days > 0, means, np.nan)


def week_means(week: "Week") -> dict[str, float]:
    """Of the measures that the week has, each in its own unit."""
    means = zip(MEASURES, week_mean_row(week).tolist(), strict=True)
    return {measure.name: mean for measure, mean in means if np.isfinite(mean)}


def describe_inputs(rows: Float64s) -> dict[str, dict[str, Any]]:
    """A reference for each measure that any of these `week_mean_row`s has."""
    return {
        measure.name: {
            "deciles": np.nanquantile(column, _CUT_SHARES).round(4).tolist(),
            "missing_share": round(float(np.isnan(column).mean()), 4),
        }
        for measure, column in zip(MEASURES, rows.T, strict=True)
        if np.isfinite(column).any()
    }


def population_stability(reference: Reference, values: Sequence[float]) -> float:
    """The population stability index of the values that are not NaN. By custom, 0.25 is a large shift.

    With no shift at all it averages 9 / len(values), so it says little about fewer than a hundred.
    """
    measured = np.asarray(values, float)
    measured = measured[np.isfinite(measured)]
    # Where cuts coincide, as at a rating's floor, their tenths make one bin.
    cuts, repeats = np.unique(reference["deciles"], return_counts=True)
    expected = np.append(repeats, 1) / (len(_CUT_SHARES) + 1)
    counts = np.bincount(np.searchsorted(cuts, measured), minlength=len(expected)) + _PRIOR_COUNT
    found = counts / counts.sum()
    return float(((found - expected) * np.log(found / expected)).sum())
