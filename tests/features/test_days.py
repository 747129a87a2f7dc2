from datetime import date, timedelta
from math import isnan
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, strategies as st

import moodwatch
from moodwatch.epochs import Epochs
from moodwatch.features import RHYTHM_MEASURES, WristbandDay, daily_table, day_span_us, find_rest
from moodwatch.features.days import measure_day
from moodwatch.times import EPOCH_US, HOUR_US
from tests.features.sleeper import DAY, OSLO, measured, moment_us, wearer

COLUMNS = [
    *("sleep_onset_h", "wake_h", "sleep_midpoint_h", "sleep_hours", "nap_hours", "sleep_efficiency"),
    *("activity_mean", "resting_hr_bpm", "activity_phase_h", "heart_rate_phase_h", "worn_hours"),
    *RHYTHM_MEASURES,
]
NIGHTS = [(24 * day - 1, 24 * day + 7) for day in range(-1, 12)]
WHOLE_DAY = ("nap_hours", "activity_mean", "activity_phase_h", "heart_rate_phase_h")


def test_an_ordinary_day():
    expected = {
        "sleep_onset_h": -1,
        "wake_h": 7,
        "sleep_midpoint_h": 3,
        "sleep_hours": 8,
        "nap_hours": 0,
        "sleep_efficiency": 1,
        "activity_mean": (8 * 2 + 16 * 200) / 24,
        "resting_hr_bpm": 55,
        "activity_phase_h": 15,
        "heart_rate_phase_h": 15,
        "worn_hours": 24,
    }
    assert measured(wearer(NIGHTS)) == pytest.approx(expected)


@pytest.mark.parametrize(("day", "hours"), [(date(2024, 3, 31), 23), (date(2024, 10, 27), 25)])
def test_days_on_which_the_clocks_change(day, hours):
    start_us, end_us = day_span_us(day, OSLO)
    assert end_us - start_us == (12 + hours) * HOUR_US
    found = measured(wearer(NIGHTS, day=day), day=day)
    assert found["worn_hours"] == hours
    assert found["activity_phase_h"] == pytest.approx(15, abs=0.1)


def test_at_noon_the_night_is_in_and_the_day_is_not():
    found = measured(wearer(NIGHTS), now_h=12)
    assert (found["sleep_hours"], found["resting_hr_bpm"], found["worn_hours"]) == (8, 55, 12)
    assert all(isnan(found[name]) for name in WHOLE_DAY)


def test_a_day_without_its_night_is_not_taken_for_a_busy_one():
    found = measured(wearer(NIGHTS, off=[NIGHTS[1]]))
    assert [name for name, value in found.items() if not isnan(value)] == ["worn_hours"]


def test_a_sleepless_night_still_has_a_resting_heart_rate():
    assert measured(wearer([]))["resting_hr_bpm"] == 80


def test_readings_from_off_the_wrist_are_not_used():
    epochs = wearer(NIGHTS)
    epochs["worn"][:] = 0
    assert [value for value in measured(epochs).values() if not isnan(value)] == [0]


@pytest.mark.filterwarnings("error")
@given(seed=st.integers(0, 1000), now_h=st.integers(-13, 25), missing=st.sampled_from([0, 0.1, 0.6, 1]))
def test_nothing_after_now_counts(seed, now_h, missing):
    rng = np.random.default_rng(seed)
    grid = wearer(NIGHTS).on_grid(*day_span_us(DAY, OSLO))
    grid.values[rng.random(grid.values.shape) < missing] = np.nan
    now_us = moment_us(now_h) + seed
    before = measure_day(WristbandDay(grid, DAY, OSLO, now_us))
    future = grid.start_us + EPOCH_US > now_us
    grid.values[future] = rng.random(grid.values[future].shape)
    np.testing.assert_array_equal(measure_day(WristbandDay(grid, DAY, OSLO, now_us)), before)


def test_the_table_has_a_row_for_each_day_with_epochs():
    later = date(2124, 7, 1)
    parts = [wearer(NIGHTS, span_h=(-12, 9 * 24)), wearer(NIGHTS, day=later, span_h=(0, 1))]
    table = daily_table(Epochs.joined(parts), OSLO).set_index("date")
    assert table.index.tolist() == [*(DAY + timedelta(days) for days in range(-1, 9)), later]
    assert table.columns.tolist() == COLUMNS
    assert table["sleep_hours"].iloc[1:-1].tolist() == [8] * 9
    assert table["interdaily_stability"].notna().tolist() == [False] * 3 + [True] * 7 + [False]


def test_a_table_of_no_epochs_still_has_its_columns():
    assert daily_table(Epochs.joined([]), OSLO).shape == (0, 1 + len(COLUMNS))


def cleaned(path, timezone=None):
    return Epochs.from_frame(moodwatch.clean(moodwatch.read_recording(path, timezone)).epochs)


def test_real_counts_give_ordinary_nights_and_a_watch_left_lying_gives_none(real_data):
    epochs = cleaned(real_data / "actigraphy/depresjon/control/control_2.csv", "Europe/Oslo")
    table = daily_table(epochs, OSLO)
    worn = table.iloc[1:14]
    assert worn["sleep_hours"].between(5, 12).all()
    assert worn["sleep_midpoint_h"].between(2, 7).all()
    assert worn["activity_phase_h"].between(12, 21).all()

    table = daily_table(
        cleaned(real_data / "actigraphy/depresjon/control/control_1.csv", "Europe/Oslo"), OSLO
    )
    lying = table[table["worn_hours"] == 0]
    assert len(lying) > 3
    assert lying["sleep_hours"].isna().all()


def test_a_real_night_of_raw_signals_is_sleep_and_an_exam_is_not(real_data):
    night = cleaned(real_data / "embraceplus/velarde")
    assert 6 < find_rest(night).asleep.sum() / 12 < 7.2
    day = daily_table(night, ZoneInfo("America/Mexico_City")).iloc[-1]
    assert 55 < day["resting_hr_bpm"] < 66
    assert isnan(day["sleep_hours"])  # the recording stops before any sign of getting up
    assert not find_rest(cleaned(real_data / "e4/exam_stress/S1/Midterm1")).resting.any()
