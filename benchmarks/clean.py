"""The cleaner's speed on one core against NeuroKit2's.

Speeds are seconds of signal per CPU second, each the best of several runs.
"""

import json
import os
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import neurokit2 as nk
import numpy as np
from threadpoolctl import threadpool_limits

import moodwatch
from moodwatch.io import Recording
from moodwatch.pipeline.cleaned import write_tables
from moodwatch.signals import clean_in_pieces
from moodwatch.times import EPOCH_S

SESSION = "e4/stress_predict/Raw_data/S02"
NIGHT = "embraceplus/velarde"


def cpu_s(job: Callable[[], object], runs: int = 7) -> float:
    times_s = []
    for _ in range(runs):
        began = time.process_time()
        job()
        times_s.append(time.process_time() - began)
    return min(times_s)


def samples(recording: Recording, channel: str) -> np.ndarray:
    return np.concatenate([signal.values for signal in recording.signals() if signal.channel == channel])


def neurokit_speed(recording: Recording) -> float:
    """The fewest calls that give heart rate, HRV and EDA responses. They ignore motion and non-wear."""
    bvp, eda = (samples(recording, channel).astype(float) for channel in ("bvp", "eda"))
    count = len(bvp) // (64 * EPOCH_S)

    def run() -> None:
        for epoch in range(count):
            pulse, skin = (own[epoch * EPOCH_S * hz :][: EPOCH_S * hz] for own, hz in ((bvp, 64), (eda, 4)))
            beats = nk.ppg_findpeaks(nk.ppg_clean(pulse, 64), 64)["PPG_Peaks"]
            nk.hrv_time(beats, 64)
            nk.hrv_frequency(beats, 64)
            nk.eda_findpeaks(nk.eda_phasic(skin, 4)["EDA_Phasic"].to_numpy(), 4)

    with warnings.catch_warnings(action="ignore"):
        return count * EPOCH_S / cpu_s(run, 4)


def speeds(path: Path, scratch: Path) -> dict[str, int]:
    recording = moodwatch.read_recording(path)
    signals = list(recording.signals())
    in_memory = replace(recording, signals=lambda: iter(signals))
    pieces = list(clean_in_pieces(in_memory))
    jobs: dict[str, Callable[[], object]] = {
        "clean": lambda: moodwatch.clean(in_memory),
        "read": lambda: list(moodwatch.read_recording(path).signals()),
        "write": lambda: write_tables(pieces, scratch),
        "read_and_clean": lambda: moodwatch.clean(moodwatch.read_recording(path)),
    }
    signal_s = len(samples(in_memory, "bvp")) / 64
    return {name: round(signal_s / cpu_s(job)) for name, job in jobs.items()}


def main(data: Path) -> dict[str, object]:
    with TemporaryDirectory() as name, threadpool_limits(1):
        scratch = Path(name)
        e4, theirs = speeds(data / SESSION, scratch), neurokit_speed(moodwatch.read_recording(data / SESSION))
        return {
            "neurokit2": round(theirs),
            "e4": e4,
            "times_neurokit2": round(e4["clean"] / theirs, 1),
            "times_neurokit2_with_reading": round(e4["read_and_clean"] / theirs, 1),
            "embraceplus": speeds(data / NIGHT, scratch),
        }


if __name__ == "__main__":
    data = os.environ.get("MOODWATCH_TEST_DATA")
    skipped = {"skipped": "MOODWATCH_TEST_DATA does not name a folder of real recordings"}
    print(json.dumps(main(Path(data)) if data else skipped))
