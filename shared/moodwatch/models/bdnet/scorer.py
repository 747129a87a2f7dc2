"""Scores weeks with a BD-Net bundle, and says which inputs moved each risk."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from more_itertools import map_reduce, sliced
from torch import Tensor

from moodwatch.arrays import Float32s, Float64s
from moodwatch.features import MEASURES, RHYTHM_GROUPS, SIGNALS, Week
from moodwatch.metrics import STATES
from moodwatch.models.bdnet.forecast import MemberLogits, TrainedBdNet
from moodwatch.models.bdnet.inputs import (
    FEATURE_SCHEMA,
    WINDOWS_AT_ONCE,
    Windows,
    encode_week,
    hide,
    inputs_present,
    recent_notes,
)
from moodwatch.models.bdnet.manifest import BdNetManifest, Calibration
from moodwatch.models.bdnet.presets import Branch
from moodwatch.models.bdnet.text import NoteEmbedder
from moodwatch.models.bundles import Bundle, BundledModel
from moodwatch.models.contract import Prediction, ScorerInfo
from moodwatch.models.detector import explain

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
    model: TrainedBdNet,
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


class BdNetScorer(BundledModel[BdNetManifest]):
    manifest_type, inputs = BdNetManifest, FEATURE_SCHEMA
    info: ScorerInfo

    def __init__(self, bundle: Bundle[BdNetManifest]) -> None:
        super().__init__(bundle)
        self._model, manifest = TrainedBdNet.restore(bundle), bundle.manifest
        self._embedder = NoteEmbedder(manifest.preset.text_encoder, manifest.text_fingerprint)
        self.info = ScorerInfo(
            risk_scale="probability", alert_threshold=manifest.thresholds.alert_probability, **vars(self.info)
        )

    def predict(self, weeks: Sequence[Week]) -> list[Prediction]:
        return [made for some in sliced(weeks, WINDOWS_AT_ONCE) for made in self._predict(some)]

    def check(self) -> None:
        self._embedder.check()

    def _predict(self, weeks: Sequence[Week]) -> Iterator[Prediction]:
        model, scaling = self._model, self.manifest.scaling
        windows = np.concatenate([encode_week(week, model.preset.architecture) for week in weeks])
        embeddings = self._embed_notes(weeks)
        batch = model.batch(windows, embeddings)
        signals = model.ensemble.encode_signals(batch)
        forecast = MemberLogits.of([model.ensemble.decide(batch, signals)]).forecast(scaling)
        moved = influences(model, scaling, windows, embeddings, signals, forecast.risk)
        for row, week in enumerate(weeks):
            yield Prediction(
                onset_risk=float(forecast.risk[row]),
                polarity="manic" if forecast.manic[row] else "depressive",
                reasons=explain(week),
                abstained=bool(forecast.entropy_nats[row] > self.manifest.thresholds.abstain_entropy_nats),
                # One network cannot disagree with itself, which is not the same as being sure.
                onset_risk_sd=float(forecast.risk_sd[row]) if len(model.members) > 1 else None,
                state_probabilities=dict(zip(STATES, forecast.states[row].tolist(), strict=True)),
                entropy_nats=float(forecast.entropy_nats[row]),
                influences=moved[row],
            )

    def _embed_notes(self, weeks: Sequence[Week]) -> Float32s:
        architecture = self._model.preset.architecture
        embeddings = np.zeros((len(weeks), architecture.max_notes, self._model.sizes.note), np.float32)
        for row, week in enumerate(weeks):
            for slot, note in enumerate(recent_notes(week, architecture)):
                embeddings[row, slot] = self._embedder.embed(note.text)
        return embeddings
