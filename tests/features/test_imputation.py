from math import sqrt, tau

import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays

from moodwatch.features import impute
from moodwatch.features.imputation import (
    CYCLE_MEMORY_STEPS,
    LONGEST_GAP_STEPS,
    MATERN_LENGTH_STEPS,
    TRANSITIONS,
    smooth,
)

pytestmark = pytest.mark.filterwarnings("error")


def covariance(steps, variances, noise):
    """The kernel as a textbook writes it."""
    lag = np.abs(np.subtract.outer(np.arange(steps), np.arange(steps)))
    terms = [(1 + sqrt(3) * lag / length) * np.exp(-sqrt(3) * lag / length) for length in MATERN_LENGTH_STEPS]
    terms.append(np.cos(tau * lag / 288) * np.exp(-lag / CYCLE_MEMORY_STEPS))
    return np.tensordot(variances, terms, 1) + noise * np.eye(steps)


def cut(truth, rng, gaps=20):
    values = truth.astype(np.float32)
    for channel in values.T:
        for first in rng.choice(len(values) // 30, gaps, replace=False) * 30:
            channel[first : first + rng.integers(1, LONGEST_GAP_STEPS + 1)] = np.nan
    return values


@pytest.mark.parametrize(("variances", "noise"), [([0.3, 0.5, 0.4], 0.2), ([0.001, 1, 0.001], 0.001)])
def test_the_smoother_gives_the_exact_gaussian_process_posterior(variances, noise):
    rng = np.random.default_rng(0)
    series = rng.normal(size=500)
    gap = rng.random(500) < 0.2
    gap[:5] = gap[200:260] = gap[-9:] = True
    kernel = covariance(500, variances, noise)
    weights = np.linalg.solve(kernel[~gap][:, ~gap], kernel[~gap][:, gap]).T

    mean, variance = smooth(np.where(gap, np.nan, series), TRANSITIONS, np.array(variances, float), noise)
    np.testing.assert_allclose(mean[gap], weights @ series[~gap], atol=1e-7)
    np.testing.assert_allclose(variance[gap], np.diag(kernel[gap][:, gap] - weights @ kernel[~gap][:, gap]))


@pytest.mark.parametrize(
    ("variances", "noise"),
    [([0.3, 0.3, 0.2], 0.2), ([0, 1, 0.5], 0.01), ([0, 0, 0], 1)],
    ids=["rough", "smooth", "white"],
)
def test_intervals_fit_each_kind_of_channel_and_beat_a_straight_line(variances, noise):
    rng = np.random.default_rng(1)
    truth = 30 + 5 * np.linalg.cholesky(covariance(1440, variances, noise)) @ rng.normal(size=(1440, 20))
    values = cut(truth, rng)
    result = impute(values)
    gap = np.isnan(values)
    error = (result.values - truth)[gap]
    assert 0.85 < np.mean(np.abs(error) < 1.645 * np.sqrt(result.variance[gap])) < 0.95
    steps = np.arange(1440)
    lines = np.transpose([np.interp(steps, steps[~g], v[~g]) for v, g in zip(values.T, gap.T, strict=True)])
    assert error.std() < (lines - truth)[gap].std()


def test_short_gaps_are_filled_and_long_ones_stay_masked():
    values = np.cumsum(np.random.default_rng(2).normal(size=(600, 1)), axis=0).astype(np.float32)
    short, long = slice(100, 100 + LONGEST_GAP_STEPS), slice(300, 301 + LONGEST_GAP_STEPS)
    values[short] = values[long] = values[-3:] = np.nan
    given_values = values.copy()
    result = impute(values)
    np.testing.assert_array_equal(values, given_values)
    assert np.flatnonzero(result.imputed).tolist() == [*range(600)[short], 597, 598, 599]
    assert np.isnan(result.values[long]).all()
    assert np.isnan(result.variance[long]).all()
    spread = result.variance[short, 0]
    assert 0 < spread[0] < spread[len(spread) // 2] > spread[-1]


def test_channels_do_not_affect_each_other():
    rng = np.random.default_rng(3)
    values = cut(rng.normal(size=(2016, 4)), rng)
    values[:, 1] = np.nan
    values[:, 2] = values[:, 2] * 0 + 7
    values[10:, 3] = np.nan
    result = impute(values)
    np.testing.assert_array_equal(result.values[:, :1], impute(values[:, :1]).values)
    assert (result.values[:, 2] == 7).all()
    assert not result.imputed[:, [1, 3]].any()


@given(arrays(np.float32, st.tuples(st.integers(0, 120), st.just(2)), elements=st.floats(width=32)))
def test_any_signal_keeps_its_readings_and_gets_finite_fills(values):
    values[::7] = np.nan
    result = impute(values)
    observed = np.isfinite(values)
    np.testing.assert_array_equal(result.values[observed], values[observed])
    assert (result.variance[observed] == 0).all()
    assert (result.variance[result.imputed] >= 0).all()
    for array in (result.values, result.variance):
        np.testing.assert_array_equal(np.isfinite(array), observed ^ result.imputed)
