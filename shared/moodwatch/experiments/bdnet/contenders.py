"""The models that `moodwatch evaluate` compares, each trained on the same windows of the same patients."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from moodwatch.drafts import written_whole
from moodwatch.experiments.bdnet.baselines import SUMMARIES
from moodwatch.experiments.bdnet.dataset import Dataset
from moodwatch.experiments.bdnet.fitting import branches_with_input, calibrate, fit_members, member_logits
from moodwatch.experiments.bdnet.held_out import BDNET, Answers, boosted
from moodwatch.experiments.progress import unheard
from moodwatch.models.bdnet import Branch, MemberLogits, Preset

SINGLE_MEMBER, STOCK_ENCODER = "one member", "the stock text encoder"
# Like the paper's, these read the wristband alone. The last is there to compare like with like.
SEQUENCE_MODELS = {"LSTM": "lstm", "TCN": "tcn", "transformer": "transformer", "TCAN alone": "tcan"}
_WITHOUT: dict[Branch, str] = {
    "signals": "no wristband signals",
    "notes": "no notes",
    "episodes": "no episode graph",
    "diary": "no diary branch, as in the paper",
}
_SWITCHED_OFF: dict[Branch, tuple[str, str]] = {
    "signals": ("no missingness gate", "missingness_gate"),
    "notes": ("equal weights for notes", "note_attention"),
}


def sequence_models(preset: Preset, unseen: list[str]) -> dict[str, Preset]:
    if "signals" not in branches_with_input(preset, unseen):
        return {}
    return {
        name: preset.with_architecture(branches=("signals",), signal_encoder=kind)
        for name, kind in SEQUENCE_MODELS.items()
    }


def ablations(preset: Preset, unseen: list[str]) -> dict[str, Preset]:
    """Each is trained anew. A part that the study has no input for cannot be taken away."""
    branches = branches_with_input(preset, unseen)
    found = {}
    for branch in branches:
        if rest := tuple(other for other in branches if other != branch):
            found[_WITHOUT[branch]] = preset.with_architecture(branches=rest)
        if branch in _SWITCHED_OFF:
            name, part = _SWITCHED_OFF[branch]
            found[name] = preset.with_architecture(**{part: False})
    return found


@dataclass(frozen=True)
class Contender:
    """A worker process can be handed this. What it finds stays in `folder`, and is not worked out twice."""

    name: str
    data: Dataset
    preset: Preset
    unseen: list[str]
    seed: int
    folder: Path

    def answer(self) -> tuple[dict[str, Answers], float]:
        """Its answers, and its entropy threshold. BD-Net's include its first member's alone."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.name in SUMMARIES:
            if not (saved := self._read()):
                saved = self._write(
                    vars(boosted(self.name, self.data, self.preset, self.seed, with_states=True))
                )
            return {self.name: Answers(**saved)}, 0.0
        saved = self._read() or self._write(self._logits())
        validation, test = (
            MemberLogits(saved[f"{s}_state"], saved[f"{s}_onset"]) for s in ("validation", "test")
        )
        answers, entropy_nats = {}, 0.0
        for name, members in [*[(SINGLE_MEMBER, slice(1))] * (self.name == BDNET), (self.name, slice(None))]:
            days = self.data.days[self.data.rows("validation")]
            scaling, thresholds = calibrate(days, validation.of_members(members), self.preset)
            answers[name] = Answers.of(test.of_members(members).forecast(scaling), thresholds)
            entropy_nats = thresholds.abstain_entropy_nats
        return answers, entropy_nats

    def _logits(self) -> dict[str, Any]:
        model, _ = fit_members(self.data, self.preset, self.unseen, self.seed, self.folder, unheard)
        return {
            f"{split}_{head}": values
            for split in ("validation", "test")
            for head, values in vars(member_logits(model, self.data, self.data.rows(split), unheard)).items()
        }

    def _read(self) -> dict[str, Any]:
        if not (path := self.folder / "answers.npz").exists():
            return {}
        with np.load(path) as saved:
            return {name: values[()] for name, values in saved.items()}

    def _write(self, arrays: dict[str, Any]) -> dict[str, Any]:
        with written_whole(self.folder / "answers.npz") as file:
            np.savez(file, **{name: values for name, values in arrays.items() if values is not None})
        return self._read()
