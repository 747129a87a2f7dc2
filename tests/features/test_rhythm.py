from datetime import date
from math import cos, tau

import numpy as np
import pytest

from moodwatch.epochs import Epochs
from moodwatch.features import RHYTHM_MEASURES, measure_rhythm
from moodwatch.features.clock import peak_hour
from tests.features.sleeper import OSLO, wearer


def rhythm(epochs):
    return dict(zip(RHYTHM_MEASURES, measure_rhythm(epochs, OSLO).tolist(), strict=True))


def nightly(first_h, last_h, days=range(-1, 8)):
    return [(24 * day + first_h, 24 * day + last_h) for day in days]


def week(asleep=(), **options):
    return wearer(asleep, span_h=(0, 7 * 24), **options)


def with_hourly_activity(hourly):
    epochs = wearer([], span_h=(0, len(hourly)))
    epochs["activity"][:] = np.repeat(hourly, 12)
    return epochs


def test_the_published_formulas():
    hourly = np.random.default_rng(0).gamma(2, 50, (7, 24)) * (1.2 + np.cos(np.arange(24) * tau / 24))
    x, n, profile = hourly.ravel(), hourly.size, hourly.mean(axis=0)
    squares = ((x - x.mean()) ** 2).sum()
    least = min(np.roll(profile, -hour)[:5].mean() for hour in range(24))
    most = max(np.roll(profile, -hour)[:10].mean() for hour in range(24))
    expected = [
        n * ((profile - x.mean()) ** 2).sum() / (24 * squares),
        n * (np.diff(x) ** 2).sum() / ((n - 1) * squares),
        (most - least) / (most + least),
    ]
    assert list(rhythm(with_hourly_activity(x)).values())[1:] == pytest.approx(expected, rel=1e-5)


def test_a_sine_is_stable_and_smooth():
    found = rhythm(with_hourly_activity(100 + 50 * np.sin(np.arange(7 * 24) * tau / 24)))
    assert found["interdaily_stability"] == pytest.approx(1)
    assert found["intradaily_variability"] == pytest.approx(2 * (1 - cos(tau / 24)), rel=0.01)


def test_noise_is_unstable_and_fragmented():
    found = rhythm(with_hourly_activity(np.random.default_rng(0).normal(100, 10, 70 * 24)))
    assert found["interdaily_stability"] < 0.03
    assert found["intradaily_variability"] == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize(
    ("asleep", "expected"),
    [
        (nightly(-1, 7), 100),
        (nightly(0, 12, range(0, 8, 2)) + nightly(12, 24, range(1, 8, 2)), -100),
        (nightly(0, 8, range(0, 8, 2)) + nightly(3, 11, range(1, 8, 2)), 200 * 18 / 24 - 100),
    ],
    ids=["regular", "inverted daily", "three hours late every other day"],
)
def test_sleep_regularity(asleep, expected):
    assert rhythm(week(asleep))["sleep_regularity"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "options",
    [{"day": date(2024, 3, 28)}, {"day": date(2024, 10, 24)}, {"off": [(20, 34), (80, 90), (130, 131)]}],
    ids=["spring", "autumn", "gaps"],
)
def test_keeping_to_the_clock_is_regular_across_clock_changes_and_gaps(options):
    found = rhythm(week(nightly(-1, 7), **options))
    assert found["sleep_regularity"] == pytest.approx(100)
    assert found["interdaily_stability"] == pytest.approx(1)
    assert found["relative_amplitude"] == pytest.approx((200 - 2) / (200 + 2))


def test_too_little_of_the_clock_gives_no_rhythm():
    never_at_night, two_days = week(nightly(-1, 7), off=nightly(-1, 7)), week(nightly(-1, 7), off=[(48, 168)])
    for epochs in (never_at_night, two_days, week(off=[(0, 168)]), Epochs.joined([])):
        assert np.isnan(measure_rhythm(epochs, OSLO)).all()


@pytest.mark.parametrize("level", [0, 0.1, 300])
def test_constant_activity_has_no_rhythm(level):
    assert np.isnan(measure_rhythm(with_hourly_activity(np.full(168, level)), OSLO)[1:]).all()
    assert np.isnan(peak_hour(np.full(24, float(level))))


@pytest.mark.parametrize("peak_h", [4, 15.25, 23.9, 25])
def test_the_peak_of_a_cosine_is_found_across_a_gap(peak_h):
    hourly = 70 + 10 * np.cos((np.arange(24) + 0.5 - peak_h) * tau / 24)
    hourly[9:14] = np.nan
    assert peak_hour(hourly) == pytest.approx(peak_h)
