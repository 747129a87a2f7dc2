"""Which inputs moved the model: how much lower it puts the risk when each group of them is hidden."""

import numpy as np
import torch
from more_itertools import map_reduce
from torch import Tensor

from moodwatch.arrays import Float32s, Float64s
from moodwatch.features import MEASURES, RHYTHM_GROUPS, SIGNALS
from moodwatch.models.bdnet.forecast import MemberLogits
from moodwatch.models.bdnet.inputs import Windows, hide, inputs_present
from moodwatch.models.bdnet.manifest import Calibration
from moodwatch.models.bdnet.model import Model
from moodwatch.models.bdnet.presets import Branch

_GROUP_OF = {measure.name: measure.group for measure in MEASURES} | RHYTHM_GROUPS
# Training hides inputs at random, so a week without a group is nothing new to the model.
GROUPS: dict[str, tuple[Branch, set[str]]] = {
    **{group: ("diary", {*names}) for group, names in map_reduce(_GROUP_OF, _GROUP_OF.__getitem__).items()},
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
