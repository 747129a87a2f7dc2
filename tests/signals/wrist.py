"""A made-up wrist whose beats, responses and movement are known exactly, and files that hold it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from moodwatch import clean
from moodwatch.epochs import FEATURES
from moodwatch.io import Recording
from moodwatch.recording import Signal
from moodwatch.signals.cleaner import clean_epochs
from moodwatch.times import EPOCH_US, SECOND_US

START_US = 1_700_000_100 * SECOND_US  # on the epoch grid
RATES_HZ = {"acc": 32, "bvp": 64, "eda": 4, "temp": 4}


def beat_times_s(seconds, bpm=70, swing_ms=30, swing_hz=0.25):
    times = [0.3]
    while times[-1] < seconds:
        times.append(times[-1] + 60 / bpm + swing_ms / 1000 * np.sin(2 * np.pi * swing_hz * times[-1]))
    return np.array(times)


def pulse_wave(time_s, beats_s):
    """Its steepest rise comes a fixed time after each beat, whatever the interval."""
    last = np.searchsorted(beats_s, time_s) - 1
    since = [time_s - beats_s[(last - back).clip(0)] for back in range(3)]
    return sum(400 * (s.clip(0) / 0.16) ** 2 * np.exp(-s.clip(0) / 0.08) for s in since)


def wrist(seconds=900, *, beats_s=None, stride_hz=0, delay_s=0, rates_hz=RATES_HZ, seed=0, **device):
    """Signals by channel. With `stride_hz`, the arm swings and that drowns the pulse."""
    rng = np.random.default_rng(seed)
    time_s = {channel: np.arange(int(seconds * rate)) / rate for channel, rate in rates_hz.items()}
    beats_s = beat_times_s(seconds) if beats_s is None else beats_s

    def swing(at_s):
        return np.sin(2 * np.pi * stride_hz * at_s + 2 * np.sin(at_s / 3)) * bool(stride_hz)

    values = {
        "acc": np.array([0, 0, 1]) + np.outer(swing(time_s["acc"]), [0.6, 0.3, 0]),
        "bvp": pulse_wave(time_s["bvp"], beats_s) + 150 * swing(time_s["bvp"] - delay_s),
        "eda": np.full(len(time_s["eda"]), 2.0),
        "temp": np.full(len(time_s["temp"]), 33.0),
    }
    noise = {"acc": 0.004, "bvp": 0.5, "eda": 0.001, "temp": 0.02}
    device = {"device_model": "e4", **device}
    return {
        channel: Signal(
            channel,
            START_US,
            rates_hz[channel],
            (own + rng.normal(0, noise[channel], own.shape)).astype(np.float32),
            **device,
        )
        for channel, own in values.items()
    }


def overwritten(signal, from_s, to_s, values):
    changed = signal.values.copy()
    changed[int(from_s * signal.rate_hz) : int(to_s * signal.rate_hz)] = values
    return replace(signal, values=changed)


def epoch(signals, index=1):
    """The features of one epoch, by name."""
    signals = list(signals.values()) if isinstance(signals, dict) else signals
    row = clean_epochs(signals, np.array([START_US + index * EPOCH_US])).values[0]
    return dict(zip(FEATURES, row.tolist(), strict=True))


def tables(signals):
    signals = list(signals.values()) if isinstance(signals, dict) else signals
    return clean(Recording(Path("wrist"), lambda: iter(signals)))


def offsets_s(times):
    return (times.to_numpy("datetime64[us]").view(np.int64) - START_US) / SECOND_US


def spans_of(cleaned, channel):
    """Each as (start in seconds, end in seconds, reason)."""
    own = cleaned.spans[cleaned.spans["channel"] == channel]
    return list(zip(offsets_s(own["start"]), offsets_s(own["end"]), own["reason"], strict=True))


def write_e4(folder, signals):
    folder.mkdir(parents=True)
    for channel, signal in signals.items():
        columns = 3 if channel == "acc" else 1
        header = "\n".join(", ".join([f"{x:.6f}"] * columns) for x in (signal.start_us / 1e6, signal.rate_hz))
        values, style = (np.rint(signal.values * 64), "%d") if channel == "acc" else (signal.values, "%.4f")
        np.savetxt(folder / f"{channel.upper()}.csv", values, style, ",", header=header, comments="")
    return folder
