"""Which inputs moved the model: how much lower it puts the risk when each group of them is hidden."""

import numpy as np
import torch
from torch import Tensor

from moodwatch.arrays import Float32s, Float64s
from moodwatch.events import SELF_REPORT_ITEMS
from moodwatch.features import RHYTHM_MEASURES, SIGNALS
from moodwatch.models.bdnet.forecast import MemberLogits
from moodwatch.models.bdnet.inputs import MEASURE_NAMES, Windows, hide, inputs_present
from moodwatch.models.bdnet.manifest import Calibration
from moodwatch.models.bdnet.model import Model
from moodwatch.models.bdnet.presets import Branch

_SLEEP = {name for name in (*MEASURE_NAMES, *RHYTHM_MEASURES) if "sleep" in name} - {*SELF_REPORT_ITEMS}
_SLEEP |= {"wake_h", "nap_hours"}
_HEART_RATE = {"resting_hr_bpm", "summary_resting_hr_bpm", "heart_rate_phase_h"}
# Training hides inputs at random, so a week without a group is nothing new to the model.
GROUPS: dict[str, tuple[Branch, set[str]]] = {
    "sleep": ("diary", _SLEEP),
    "activity": ("diary", {*MEASURE_NAMES, *RHYTHM_MEASURES} - _SLEEP - _HEART_RATE - {*SELF_REPORT_ITEMS}),
    "heart rate": ("diary", _HEART_RATE),
    "self-reports": ("diary", {*SELF_REPORT_ITEMS}),
    "clinical ratings": ("diary", {"ratings"}),
    "wristband signals": ("signals", {*SIGNALS}),
    "notes": ("notes", {"notes"}),
    "episode history": ("episodes", {"episodes"}),
}


def influences(
    model: Model,
    scaling: Calibration,
    windows: Windows,
    embeddings: Float32s,
    weeks: Tensor | None,
    risk: Float64s,
) -> list[dict[str, float]]:
    """For each window, the groups that it has, largest first. `weeks` spares encoding the signals again."""
    present = inputs_present(windows)
    found: list[dict[str, float]] = [{} for _ in windows]
    for group, (branch, names) in GROUPS.items():
        rows = np.flatnonzero(np.any([present[name] for name in names], axis=0))
        if branch not in model.preset.architecture.branches or not len(rows):
            continue
        without, own_weeks = windows[rows], None if weeks is None else weeks[rows]
        hide(without, slice(None), names)
        if own_weeks is not None and branch == "signals":
            own_weeks = torch.full_like(own_weeks, torch.nan)
        logits = model.ensemble.decide(model.batch(without, embeddings[rows]), own_weeks)
        for row, drop in zip(
            rows, risk[rows] - MemberLogits.of([logits]).forecast(scaling).risk, strict=True
        ):
            found[row][group] = float(drop)
    return [dict(sorted(drops.items(), key=lambda item: -item[1])) for drops in found]
