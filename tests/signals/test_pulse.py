from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import butter, sosfiltfilt

from moodwatch.signals.filters import band_pass
from moodwatch.signals.pulse import hrv_features
from tests.signals.wrist import beat_times_s, epoch, offsets_s, overwritten, spans_of, tables, wrist


def test_the_band_pass_is_scipys():
    noise = np.random.default_rng(0).normal(size=4000).astype(np.float32)
    sections = np.vstack(
        [butter(2, hz, kind, fs=64, output="sos") for hz, kind in ((0.6, "high"), (6, "low"))]
    )
    np.testing.assert_allclose(
        band_pass(noise, 0.6, 6, 64)[500:-500], sosfiltfilt(sections, noise)[500:-500], atol=1e-5
    )


@pytest.mark.parametrize("bpm", [38, 45, 70, 120, 195])
def test_resting_heart_rate(bpm):
    beats_s = beat_times_s(900, bpm, swing_ms=5)
    assert epoch(wrist(beats_s=beats_s))["heart_rate_bpm"] == pytest.approx(bpm, abs=0.5)


@pytest.mark.parametrize("delay_s", [0, 1.25])
def test_heart_rate_is_tracked_under_a_stronger_stride(delay_s):
    signals = wrist(beats_s=beat_times_s(900, 140, swing_ms=3), stride_hz=2.7, delay_s=delay_s)
    found = epoch(signals)
    assert found["heart_rate_bpm"] == pytest.approx(140, abs=1)
    assert np.isnan(found["rmssd_ms"])
    del signals["acc"]
    assert epoch(signals)["heart_rate_bpm"] != pytest.approx(140, abs=10)


@pytest.mark.parametrize(
    ("scale", "model"), [(1, "e4"), (-0.001, "embraceplus"), (-1e5, "other"), (0.01, "e4")]
)
def test_intervals_are_finer_than_a_sample_at_any_scale_and_polarity(scale, model):
    beats_s, signals = beat_times_s(900), wrist(device_model=model)
    signals["bvp"] = replace(signals["bvp"], values=signals["bvp"].values * np.float32(scale))
    found = tables(signals).beats.dropna()
    index = np.abs(offsets_s(found["time"])[:, None] - beats_s).argmin(axis=1)
    assert len(set(index)) == len(found) > 0.99 * len(beats_s)
    assert np.abs(found["interval_s"] - np.diff(beats_s)[index - 1]).mean() < 0.002


@pytest.mark.parametrize(
    ("swing_hz", "band", "other"), [(0.1, "lf_ms2", "hf_ms2"), (0.3, "hf_ms2", "lf_ms2")]
)
def test_hrv_of_a_known_rhythm(swing_hz, band, other):
    beats_s = beat_times_s(900, swing_ms=40, swing_hz=swing_hz)
    found = epoch(wrist(beats_s=beats_s))
    assert found["rmssd_ms"] == pytest.approx(1000 * np.sqrt((np.diff(beats_s, 2) ** 2).mean()), rel=0.05)
    assert found["sdnn_ms"] == pytest.approx(40 / np.sqrt(2), rel=0.05)
    assert found[band] == pytest.approx(40**2 / 2, rel=0.1)
    assert found[other] < 20


def test_time_domain_hrv_is_neurokits():
    neurokit2 = pytest.importorskip("neurokit2")
    interval_s = np.random.default_rng(0).normal(0.8, 0.04, 300)
    theirs = neurokit2.hrv_time({"RRI": 1000 * interval_s, "RRI_Time": interval_s.cumsum()}).iloc[0]
    ours = hrv_features(interval_s.cumsum(), interval_s)
    assert (ours["rmssd_ms"], ours["sdnn_ms"]) == pytest.approx((theirs["HRV_RMSSD"], theirs["HRV_SDNN"]))


def test_hrv_never_reaches_across_a_rejected_beat():
    interval_s = np.array([0.6] * 40 + [np.nan] + [1.0] * 40)
    found = hrv_features(np.nan_to_num(interval_s, nan=0.8).cumsum(), interval_s)
    assert found["rmssd_ms"] == 0
    assert "lf_ms2" not in found


def test_gaps_and_skipped_beats_give_no_interval():
    signals = wrist(beats_s=np.delete(beat_times_s(900, swing_ms=0), 600))
    signals["bvp"] = overwritten(signals["bvp"], 400, 420, np.nan)
    cleaned = tables(signals)
    assert cleaned.beats["interval_s"].dropna().between(0.84, 0.875).all()
    assert cleaned.epochs["rmssd_ms"].max() < 5
    assert (400, 420, "missing") in spans_of(cleaned, "bvp")


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda values, rng: np.full_like(values, 7), "flat"),
        (lambda values, rng: np.clip(100 * (values - 20), -50, 50), "saturated"),
        (lambda values, rng: rng.normal(0, 50, len(values)), "no_pulse"),
        (lambda values, rng: rng.normal(0, 5, len(values)).cumsum(), "no_pulse"),
        (lambda values, rng: rng.normal(0, 0.5, len(values)), "no_contact"),
    ],
)
def test_a_beatless_signal_gives_no_heart_rate(spoil, reason):
    signals = wrist()
    signals["bvp"] = overwritten(
        signals["bvp"], 0, 900, spoil(signals["bvp"].values, np.random.default_rng(1))
    )
    cleaned = tables(signals)
    assert cleaned.epochs[["heart_rate_bpm", "rmssd_ms"]].isna().all(axis=None)
    assert (cleaned.epochs["worn"] == 1).all()
    assert sum(end - start for start, end, why in spans_of(cleaned, "bvp") if why == reason) > 850
