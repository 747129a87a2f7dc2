"""EDA, temperature, movement, and whether the band is worn."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st

from moodwatch.epochs import FEATURES
from moodwatch.recording import Signal
from moodwatch.signals.cleaner import clean_epochs
from moodwatch.times import EPOCH_US, SECOND_US
from tests.signals.wrist import START_US, epoch, offsets_s, overwritten, spans_of, tables, wrist


def with_responses(signals, every_s, height_us):
    since_s = np.arange(len(signals["eda"].values)) / 4 % every_s
    shape = np.exp(-since_s / 4) - np.exp(-since_s / 0.75)
    values = signals["eda"].values + (height_us * shape / shape.max()).astype(np.float32)
    return signals | {"eda": replace(signals["eda"], values=values)}


def taken_off(signals, from_s, to_s):
    rng = np.random.default_rng(0)
    off = {"bvp": rng.normal(0, 0.5, 64 * (to_s - from_s)), "eda": 0.01, "temp": 33.0}
    return signals | {name: overwritten(signals[name], from_s, to_s, values) for name, values in off.items()}


def test_responses_are_counted_and_kept_out_of_the_tonic_level():
    signals = with_responses(wrist(), every_s=30, height_us=0.4)
    found = epoch(signals)
    assert found["eda_responses_per_min"] == pytest.approx(2, abs=0.2)
    assert found["eda_response_amplitude_us"] == pytest.approx(0.4, rel=0.1)
    assert found["eda_tonic_us"] == pytest.approx(2, abs=0.02)
    assert found["eda_tonic_us"] + found["eda_phasic_us"] == pytest.approx(
        signals["eda"].values.mean(), abs=0.005
    )
    assert spans_of(tables(signals), "eda") == []
    assert epoch(wrist())["eda_responses_per_min"] == 0


def test_slipping_electrodes_are_an_artifact_and_no_response():
    signals = wrist()
    signals["eda"] = overwritten(signals["eda"], 400.5, 401, 1.0)
    [(start_s, end_s, reason)] = spans_of(tables(signals), "eda")
    assert (start_s, reason) == (400, "artifact")
    assert end_s <= 402
    assert epoch(signals)["eda_responses_per_min"] == 0
    assert epoch(signals)["eda_tonic_us"] == pytest.approx(2, abs=0.01)


def test_382_degrees_is_masked():
    signals = wrist()
    signals["temp"] = overwritten(signals["temp"], 300, 310, 382.18)
    assert epoch(signals)["temperature_c"] == pytest.approx(33, abs=0.02)
    assert spans_of(tables(signals), "temp") == [(300, 310, "out_of_range")]


def test_a_sleeping_wrist_is_worn_and_still_and_a_walking_one_is_not_still():
    asleep, walking = epoch(wrist()), epoch(wrist(stride_hz=1.8))
    assert (asleep["worn"], asleep["still"], walking["worn"], walking["still"]) == (1, 1, 1, 0)
    assert walking["activity"] == pytest.approx(1000 * np.hypot(0.6, 0.3) / np.sqrt(2), rel=0.1)


def test_dry_cool_skin_with_a_pulse_is_worn():
    signals = wrist()
    signals |= {
        "eda": overwritten(signals["eda"], 0, 900, 0),
        "temp": overwritten(signals["temp"], 0, 900, 26),
    }
    found = epoch(signals)
    assert found["worn"] == 1
    assert np.isnan(found["eda_tonic_us"])


def test_a_band_that_is_off_but_still_warm_gives_nothing_but_worn():
    cleaned = tables(taken_off(wrist(), 240, 660))
    assert cleaned.epochs["worn"][1] == 0
    assert cleaned.epochs.loc[1, list(FEATURES[1:])].isna().all()
    [(start_s, end_s, reason)] = spans_of(cleaned, "temp")
    assert (start_s, end_s, reason) == (pytest.approx(240, abs=20), pytest.approx(660, abs=20), "off_wrist")
    for times in (cleaned.heart_rate.dropna()["time"], cleaned.beats["time"]):
        assert not ((offsets_s(times) > start_s) & (offsets_s(times) < end_s)).any()


def test_a_carried_band_is_not_worn_though_its_swing_looks_like_a_pulse():
    signals = wrist(stride_hz=1.8)
    signals |= {
        "eda": overwritten(signals["eda"], 0, 900, 0),
        "temp": overwritten(signals["temp"], 0, 900, 22),
    }
    assert epoch(signals)["worn"] == 0


@pytest.mark.parametrize(
    ("channel", "feature"),
    [("acc", "activity"), ("bvp", "heart_rate_bpm"), ("eda", "eda_tonic_us"), ("temp", "temperature_c")],
)
def test_any_channel_works_alone(channel, feature):
    assert epoch([wrist()[channel]])[feature] == pytest.approx(epoch(wrist())[feature], rel=0.01)


def test_a_few_seconds_give_no_features_and_no_samples_give_no_row():
    assert [name for name, value in epoch(wrist(10), 0).items() if not np.isnan(value)] == ["worn"]
    assert np.isnan(list(epoch(wrist(300), 1).values())).all()
    assert len(tables(wrist(300)).epochs) == 1
    assert len(tables([]).epochs) == 0


@st.composite
def bad_signals(draw):
    channel = draw(st.sampled_from(["acc", "bvp", "eda", "temp", "counts"]))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    shape = (draw(st.sampled_from([0, 1, 2, 70, 700, 30_000])), *([3] if channel == "acc" else []))
    values = (rng.normal(size=shape) * draw(st.sampled_from([0, 1e-42, 1e-20, 1, 30, 1e8, 1e37]))).astype(
        "f4"
    )
    values[rng.random(shape) < draw(st.sampled_from([0, 0.02, 0.9]))] = draw(st.floats(width=32))
    values.flags.writeable = False
    rate_hz = draw(st.sampled_from([64, 32, 4, 0.001, 0.7, 1024, 0, np.nan]))
    return Signal(channel, START_US + draw(st.integers(-100, 400)) * SECOND_US, rate_hz, values, "e4")


@pytest.mark.filterwarnings("error")
@given(st.lists(bad_signals(), min_size=3, max_size=12))
def test_bad_signal_never_raises_or_gives_infinity(signals):
    epochs = clean_epochs(signals, START_US + np.array([0, 1, 5]) * EPOCH_US)
    assert not np.isinf(epochs.values).any()
    assert not (epochs.values < 0).any(axis=0)[[0, 1, 3, 4]].any()
    assert np.isnan(epochs.values[~(epochs["worn"] > 0), 1:]).all()
