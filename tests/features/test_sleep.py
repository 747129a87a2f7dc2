from datetime import date
from itertools import product
from math import isnan, nan
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from moodwatch.features.sleep import _best_spells
from tests.features.sleeper import measured, wearer

NIGHT = (-1, 7)


def sleep(epochs, **options):
    day = measured(epochs, **options)
    return day["sleep_onset_h"], day["wake_h"], day["sleep_hours"]


def about(*values):
    return pytest.approx(values, abs=0.01, nan_ok=True)


@pytest.mark.parametrize(
    ("asleep", "expected", "nap_hours"),
    [
        pytest.param([NIGHT, (23, 31)], (-1, 7, 8), 0, id="plain"),
        pytest.param([(-9, -8), NIGHT, (14, 15.5)], (-1, 7, 8), 1.5, id="naps"),
        pytest.param([(-1, 2), (4.5, 8)], (-1, 8, 6.5), 0, id="hours awake in the night"),
        pytest.param([(1, 5.5), (7, 10)], (1, 10, 7.5), 0, id="awake at dawn"),
        pytest.param([NIGHT, (8.5, 9)], (-1, 7, 8), 0.5, id="a doze on the train"),
        pytest.param([(2, 4)], (2, 4, 2), 0, id="short"),
        pytest.param([(5, 14.5)], (5, 14.5, 9.5), 0, id="waking after noon"),
        pytest.param([(9, 16)], (9, 16, 7), 0, id="after a night shift"),
        pytest.param([(-5, -0.5)], (-5, -0.5, 4.5), 0, id="up before midnight"),
        pytest.param([], (nan, nan, 0), 0, id="sleepless"),
        pytest.param([(-24, -17), (15, 16), (23, 31)], (nan, nan, 0), 1, id="sleepless, then a nap"),
        pytest.param([(3, 3.25)], (nan, nan, 0), 0, id="a still quarter of an hour"),
    ],
)
def test_known_nights(asleep, expected, nap_hours):
    assert sleep(wearer(asleep)) == about(*expected)
    assert measured(wearer(asleep))["nap_hours"] == pytest.approx(nap_hours)


def test_midpoint_and_efficiency():
    day = measured(wearer([(-1, 3), (3.25, 5), (5.75, 7)]))
    assert (day["sleep_midpoint_h"], day["sleep_efficiency"]) == about(3, 7 / 8)


@pytest.mark.parametrize(
    ("day", "zone", "hours"),
    [
        (date(2024, 3, 31), "Europe/Oslo", 7),
        (date(2024, 10, 27), "Europe/Oslo", 9),
        (date(2024, 9, 8), "America/Santiago", 7),  # the day has no midnight
        (date(2024, 4, 7), "Australia/Lord_Howe", 8.5),
        (date(2024, 4, 7), "Asia/Kathmandu", 8),
    ],
)
def test_times_follow_the_clock_and_durations_do_not(day, zone, hours):
    where = {"day": day, "zone": ZoneInfo(zone)}
    assert sleep(wearer([NIGHT], **where), **where) == about(-1, 7, hours)


def test_a_new_time_zone_moves_the_clock_times_alone():
    assert sleep(wearer([NIGHT]), zone=ZoneInfo("America/New_York")) == about(-7, 1, 8)


def test_a_sleep_that_falls_between_two_days_is_not_a_sleepless_night():
    assert sleep(wearer([(-10, -2.25), (14, 22.25)])) == about(nan, nan, nan)


@pytest.mark.parametrize(
    ("asleep", "expected"),
    [
        pytest.param([NIGHT], (-1, 7, 8), id="up"),
        pytest.param([(2, 4)], (2, 4, 2), id="short"),
        pytest.param([], (nan, nan, 0), id="sleepless"),
        pytest.param([(7, 15)], (7, nan, nan), id="still asleep"),
        pytest.param([(-1, 15)], (-1, nan, 13), id="still asleep after a long night"),
        pytest.param([(10.5, 18)], (nan, nan, nan), id="just gone to bed"),
        pytest.param([(-1, 0.5), (11, 18)], (nan, nan, nan), id="a doze, and just gone to bed"),
    ],
)
def test_what_is_known_at_noon(asleep, expected):
    assert sleep(wearer(asleep), now_h=12) == about(*expected)


@pytest.mark.parametrize(
    ("off", "expected"),
    [
        pytest.param([(-1.5, 7.5)], (nan, nan, nan), id="all night"),
        pytest.param([(-2, 3)], (nan, nan, nan), id="put on in the night"),
        pytest.param([(3, 9)], (nan, nan, nan), id="taken off in the night"),
        pytest.param([(6.5, 9)], (-1, nan, nan), id="around waking"),
        pytest.param([(1, 4.5)], (-1, 7, nan), id="much of the middle"),
        pytest.param([(2, 3), (5, 5.5)], (-1, 7, 8), id="dropouts"),
        pytest.param([(7.5, 9.5), (-4, -2)], (-1, 7, 8), id="charged while up"),
    ],
)
def test_a_band_that_was_off(off, expected):
    assert sleep(wearer([NIGHT], off)) == about(*expected)


def test_getting_up_to_take_the_band_off_is_not_a_short_night():
    assert isnan(measured(wearer([(-1, 2), (2.5, 7)], off=[(2.5, 7)]))["sleep_hours"])


def test_charging_in_the_morning_does_not_hide_a_short_night():
    assert sleep(wearer([(1, 5)], off=[(8, 10)]), now_h=12) == about(1, 5, 4)


@settings(max_examples=400)
@given(
    onset=st.integers(-36, 60),
    length=st.integers(72, 120),
    gaps=st.lists(st.tuples(st.integers(-60, 150), st.integers(1, 150)), max_size=2),
    now_h=st.sampled_from([3, 6, 9, 12, 48]),
)
def test_no_gap_and_no_hour_of_asking_makes_a_night_falsely_short(onset, length, gaps, now_h):
    off = [(first / 12, (first + epochs) / 12) for first, epochs in gaps]
    hours = measured(wearer([(onset / 12, (onset + length) / 12)], off), now_h)["sleep_hours"]
    assert isnan(hours) or hours > length / 12 - 1.1


@pytest.mark.parametrize(("asleep_level", "awake_level"), [(3, 60), (15, 500)], ids=["milli-g", "counts"])
@pytest.mark.parametrize(("asleep", "expected"), [([NIGHT], (-1, 7, 8)), ([], (nan, nan, 0))])
def test_activity_alone_will_do(asleep_level, awake_level, asleep, expected):
    epochs = wearer(asleep)
    noise = np.random.default_rng(0).lognormal(0, 0.4, len(epochs))
    epochs["activity"][:] = np.where(epochs["still"] == 1, asleep_level, awake_level) * noise
    epochs["still"][:] = np.nan
    assert sleep(epochs) == about(*expected)


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=9), st.floats(0.1, 2))
def test_rest_is_the_best_of_all_ways_to_cut_the_epochs(evidence, cost):
    def worth(resting):
        return np.dot(evidence, resting) - cost * np.count_nonzero(np.diff(resting, prepend=0) == 1)

    best = max(map(worth, product([0, 1], repeat=len(evidence))))
    assert worth(_best_spells(np.array(evidence), cost).astype(int)) == pytest.approx(best)
