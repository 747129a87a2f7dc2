import numpy as np
import pytest
from hypothesis import given, strategies as st

from moodwatch.epochs import COLUMN, Epochs
from moodwatch.recording import Signal
from moodwatch.signals import STILLNESS_REACH_US, mask_long_stillness
from moodwatch.signals.cleaner import clean_epochs
from moodwatch.times import EPOCH_US
from tests.signals.wrist import START_US, epoch, spans_of, tables


def counts(*stretches):
    """Each stretch is (counts, minutes)."""
    values = np.concatenate([np.full(minutes, level, np.float32) for level, minutes in stretches])
    return Signal("counts", START_US, 1 / 60, values, "actigraph")


def epochs_of(signal):
    return clean_epochs([signal], np.arange(START_US, signal.end_us, EPOCH_US))


def test_an_epoch_of_counts():
    found = epoch([counts((0, 1), (3, 1), (np.nan, 1), (97, 1), (300, 1))], 0)
    assert (found["worn"], found["activity"], found["still"]) == pytest.approx((0.8, 100, 0.5))
    assert found["activity_sd"] == pytest.approx(np.std([0, 3, 97, 300]))


def test_minutes_that_disagree_or_are_negative_are_masked():
    found = epoch([counts((100, 4), (-1, 1)), counts((100, 1), (900, 1))], 0)
    assert (found["worn"], found["activity"]) == pytest.approx((0.6, 100))


@pytest.mark.parametrize("resting_counts", [0, 9])
def test_a_watch_left_on_the_table_is_off_even_when_bumped(resting_counts):
    idle = (resting_counts, 240)
    cleaned = tables([counts((300, 60), idle, (500, 5), idle, (300, 60))])
    assert spans_of(cleaned, "acc") == [(60 * 60, 545 * 60, "off_wrist")]
    assert cleaned.epochs["activity"].dropna().tolist() == [300] * 24


def test_a_sleeper_who_turns_every_two_hours_is_worn():
    assert (mask_long_stillness(epochs_of(counts(*[(0, 120), (150, 1)] * 5)))["worn"] == 1).all()


def test_stillness_with_skin_signals_or_broken_by_missing_rows_is_kept():
    with_pulse, with_gap = epochs_of(counts((0, 300))), epochs_of(counts((0, 150), (np.nan, 5), (0, 150)))
    with_pulse.values[:, COLUMN["heart_rate_bpm"]] = 55
    for epochs in (with_pulse, with_gap, Epochs.joined([])):
        np.testing.assert_array_equal(mask_long_stillness(epochs).values, epochs.values)


@given(st.lists(st.tuples(st.integers(150, 260), st.integers(1, 40)), min_size=2, max_size=5))
def test_a_verdict_needs_nothing_beyond_the_stated_reach(stretches):
    epochs = epochs_of(counts(*[part for still, moving in stretches for part in ((0, still), (200, moving))]))
    whole = mask_long_stillness(epochs)["worn"]
    for row, start_us in enumerate(epochs.start_us.tolist()):
        near = epochs.on_grid(start_us - STILLNESS_REACH_US, start_us + STILLNESS_REACH_US + EPOCH_US)
        assert mask_long_stillness(near)["worn"][STILLNESS_REACH_US // EPOCH_US] == whole[row]
