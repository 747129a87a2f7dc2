"""Heart rate and beats against ECG, as means over recordings, and EDA masks against labelled artifacts."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import matthews_corrcoef

import moodwatch
from moodwatch.arrays import Bools, Float64s
from moodwatch.signals import Cleaned

MATCH_S = 0.15
# The ECG and the wristband keep separate clocks.
CLOCK_OFFSETS_S = np.arange(0, 3, 0.02)
CELL_S = 5


class Case:
    def __init__(self, folder: Path) -> None:
        recording = moodwatch.read_recording(folder)
        self.folder = folder
        self.tables: Cleaned = moodwatch.clean(recording)
        self._start_us = next(recording.signals()).start_us

    def seconds(self, times: pd.Series) -> Float64s:
        return np.asarray((times.to_numpy("datetime64[us]").view(np.int64) - self._start_us) / 1e6)

    def reference(self, name: str) -> pd.DataFrame:
        return pd.read_csv(self.folder / f"reference_{name}.csv", dtype=float)


def rate_errors(case: Case) -> dict[str, float]:
    """A window without an estimate is charged for the last one, or for 80 bpm."""
    ecg, ours = case.reference("rate").set_index("offset_s")["bpm"], case.tables.heart_rate.dropna()
    ours = ours.set_index(case.seconds(ours["time"])).reindex(ecg.index, method="nearest", tolerance=1.01)
    error, trusted = (ours["bpm"].ffill().fillna(80) - ecg).abs(), ours["trusted"].eq(True)
    return {
        "error_bpm": error.mean(),
        "trusted_error_bpm": error[trusted].mean(),
        "trusted_share": trusted.mean(),
    }


def beat_errors(case: Case) -> dict[str, float]:
    ecg_s, ours_s = case.reference("beats")["offset_s"].to_numpy(), case.seconds(case.tables.beats["time"])

    def f1(offset_s: float) -> float:
        due_s = ecg_s[ecg_s > -offset_s] + offset_s
        found_s = ours_s[(ours_s > due_s[0] - MATCH_S) & (ours_s < due_s[-1] + MATCH_S)]
        hits = np.count_nonzero((np.abs(np.subtract.outer(due_s, found_s)) <= MATCH_S).any(axis=1))
        return float(2 * hits / (len(due_s) + len(found_s)))

    steps_s = case.tables.beats["interval_s"].diff().dropna().to_numpy()
    measured = len(steps_s) >= 10
    error_s = abs(_rms(steps_s) - _rms(np.diff(ecg_s, 2))) if measured else np.nan
    return {"f1": max(map(f1, CLOCK_OFFSETS_S)), "rmssd_error_ms": 1000 * error_s, "rmssd_share": measured}


def masked_cells(case: Case) -> Bools:
    spans, cell_s = (
        case.tables.spans.query("channel == 'eda'"),
        case.reference("artifacts")["offset_s"].to_numpy(),
    )
    overlaps = np.less.outer(cell_s, case.seconds(spans["end"]))
    return np.asarray(
        (overlaps & np.greater.outer(cell_s + CELL_S, case.seconds(spans["start"]))).any(axis=1)
    )


def accuracy(data: Path) -> dict[str, Any]:
    groups = {
        group.name: list(map(Case, sorted(group.iterdir()))) for group in sorted((data / "pulse").iterdir())
    }
    figures: dict[str, Any] = {name: _means(list(map(rate_errors, cases))) for name, cases in groups.items()}
    for source in ("spc", "bami"):
        own = [case for case in groups["running"] if case.folder.name.startswith(source)]
        figures[f"running_{source}"] = _means(list(map(rate_errors, own)))
    figures["beats"] = _means(list(map(beat_errors, groups["seated"])))
    eda = list(map(Case, sorted((data / "eda").iterdir())))
    labels = np.concatenate([case.reference("artifacts")["artifact"] == 1 for case in eda])
    figures["eda_artifact_mcc"] = round(
        matthews_corrcoef(labels, np.concatenate(list(map(masked_cells, eda)))), 3
    )
    return figures


def _means(rows: list[dict[str, float]]) -> dict[Any, Any]:
    return pd.DataFrame(rows, dtype=float).mean().round(3).to_dict()


def _rms(values: Float64s) -> float:
    return float(np.sqrt(np.mean(values**2)))


if __name__ == "__main__":
    data = os.environ.get("MOODWATCH_TEST_DATA")
    skipped = {"skipped": "MOODWATCH_TEST_DATA does not name a folder of real recordings"}
    print(json.dumps(accuracy(Path(data)) if data else skipped))
