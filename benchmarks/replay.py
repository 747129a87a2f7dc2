"""Replay's speed on simulated studies, and how its time and memory grow with the patients.

From epochs it times the whole command by the clock, with its start and its report, on every core. From raw
files it counts CPU seconds in one process, beside reading and cleaning the same files with `moodwatch.clean`.
"""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from loky import cpu_count
from support.sweep.timing import time_command
from threadpoolctl import threadpool_limits

import moodwatch
from moodwatch.features import study_history
from moodwatch.io.recordings import find_recordings
from moodwatch.models import Detector
from moodwatch.pipeline import Rules, last_monitored_us
from moodwatch.pipeline.history import replay_patient
from moodwatch.simulation import Recipe, write_study
from moodwatch_services.demo import BUNDLE

FEW = 4 * cpu_count()  # enough to start every worker, so that both sizes run as many processes
WEEKS, ENSEMBLE_PATIENTS, RAW_DAYS = 26, 10, 4
SEED = 9000  # no bundle was trained on these people


def simulated(scratch: Path, patients: int, weeks: int, raw_days: int = 0) -> Path:
    folder = scratch / f"study-{patients}-{weeks}"
    write_study(Recipe(patients, weeks, SEED, raw_days=raw_days), folder)
    return folder


def command_cost(study: Path, *options: str | Path) -> dict[str, float]:
    """Memory is the highest sum over the command and its workers."""
    out = study.with_name("out")
    timing = time_command("replay", "usual", study.name, "replay", study, "--out", out, *options)
    metrics = json.loads((out / "metrics.json").read_text())
    return {
        "patients": metrics["patients"],
        "patient_days": sum(metrics["scores"].values()),
        "wall_s": round(timing.wall_s, 1),
        "peak_mb": round(timing.peak_mb),
    }


def raw_speeds(folder: Path) -> dict[str, float]:
    """Seconds of signal per CPU second, each the better of two runs."""
    study = moodwatch.read_study(folder)
    [patient_id] = study.patient_ids
    paths = find_recordings(study.recordings_folder(patient_id))
    signals = (signal for path in paths for signal in moodwatch.read_recording(path).signals())
    signal_s = sum(len(signal.values) / signal.rate_hz for signal in signals if signal.channel == "bvp")

    def clean() -> None:
        for path in paths:
            moodwatch.clean(moodwatch.read_recording(path))

    def replay() -> None:
        history = study_history(study, patient_id)
        replay_patient(history, last_monitored_us(history), Detector(), Rules("replay"))

    speeds = {"cleaner": 0.0, "replay": 0.0}
    with threadpool_limits(1):
        for name, job in 2 * [("cleaner", clean), ("replay", replay)]:
            began = time.process_time()
            job()
            speeds[name] = max(speeds[name], round(signal_s / (time.process_time() - began)))
    return speeds


def main(scratch: Path) -> dict[str, object]:
    few, many = (command_cost(simulated(scratch, patients, WEEKS)) for patients in (FEW, 10 * FEW))
    ensemble = command_cost(simulated(scratch, ENSEMBLE_PATIENTS, WEEKS), "--model", BUNDLE)
    raw = raw_speeds(simulated(scratch, 1, 1, RAW_DAYS))
    return {
        "cores": cpu_count(),
        "detector_patient_days_per_s": round(many["patient_days"] / many["wall_s"], 1),
        "ensemble_patient_days_per_s": round(ensemble["patient_days"] / ensemble["wall_s"], 1),
        "raw_share_of_cleaner_speed": round(raw["replay"] / raw["cleaner"], 2),
        "ten_times_time_ratio": round(many["wall_s"] / few["wall_s"], 2),
        "ten_times_memory_ratio": round(many["peak_mb"] / few["peak_mb"], 2),
        "runs": {"few": few, "ten_times": many, "ensemble": ensemble, "raw_signal_s_per_cpu_s": raw},
    }


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        print(json.dumps(main(Path(name))))
