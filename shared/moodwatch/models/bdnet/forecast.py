"""A trained BD-Net, from windows to its calibrated forecast, the same in validation and in scoring."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import torch
from scipy.special import logsumexp, softmax

from moodwatch.arrays import Bools, Float32s, Float64s, Int64s
from moodwatch.models.bdnet.inputs import FEATURE_SCHEMA, GROUP_OF_FIELD, Windows, hide
from moodwatch.models.bdnet.manifest import BdNetManifest, Calibration
from moodwatch.models.bdnet.network import Ensemble, Logits, Members, WeekBatch
from moodwatch.models.bdnet.presets import BdNetPreset, InputSizes
from moodwatch.models.bundles import Bundle
from moodwatch.models.calibration import entropy_nats
from moodwatch.models.runtime import best_device, with_weights


def to_batch(windows: Windows, note_embeddings: Float32s, device: torch.device) -> WeekBatch:
    arrays = (note_embeddings if field == "notes" else windows[field] for field in WeekBatch._fields)
    return WeekBatch(*(torch.from_numpy(np.array(array)).to(device).float() for array in arrays))


@dataclass(frozen=True)
class Forecast:
    states: Float64s
    entropy_nats: Float64s
    risk: Float64s
    risk_sd: Float64s  # over the members
    manic_share: Float64s  # the chance that an onset, were there one, would be towards mania

    @property
    def manic(self) -> Bools:
        return self.manic_share > 0.5


@dataclass(frozen=True)
class MemberLogits:
    """`network.Logits` for all windows, as (members, windows, ...)."""

    state: Float64s
    onset: Float64s

    @classmethod
    def of(cls, batches: Iterable[Logits]) -> "MemberLogits":
        heads = zip(*((logits.state.cpu(), logits.onset.cpu()) for logits in batches), strict=True)
        return cls(*(torch.cat(parts, 1).double().numpy() for parts in heads))

    def among(self, rows: Int64s) -> "MemberLogits":
        return MemberLogits(self.state[:, rows], self.onset[:, rows])

    def of_members(self, members: slice) -> "MemberLogits":
        return MemberLogits(self.state[members], self.onset[members])

    @property
    def any_onset(self) -> Float64s:
        return np.asarray(logsumexp(self.onset, axis=-1))

    def forecast(self, scaling: Calibration) -> Forecast:
        states = scaling.state.probabilities(self.state)
        risks = scaling.onset.member_risks(self.any_onset)
        manic_share = softmax(self.onset, axis=-1).mean(axis=0)[:, 1]
        return Forecast(states, entropy_nats(states), risks.mean(axis=0), risks.std(axis=0), manic_share)


@dataclass(frozen=True)
class TrainedBdNet:
    members: Members
    preset: BdNetPreset
    sizes: InputSizes
    unseen_inputs: list[str]
    columns: dict[str, list[int]] = field(default_factory=dict)  # that it reads, by field; or else all

    @classmethod
    def restore(cls, bundle: Bundle[BdNetManifest]) -> Self:
        manifest = bundle.manifest
        blank = Members(manifest.preset.architecture, manifest.sizes, trained=True)
        members = with_weights(blank, bundle.weights).to(best_device())
        columns = {
            name: manifest.columns(group, FEATURE_SCHEMA[group])
            for name, group in GROUP_OF_FIELD.items()
            if manifest.feature_schema[group] != FEATURE_SCHEMA[group]
        }
        added = [
            name
            for group, names in FEATURE_SCHEMA.items()
            for name in names
            if name not in manifest.feature_schema[group]
        ]
        return cls(members, manifest.preset, manifest.sizes, manifest.unseen_inputs + added, columns)

    @cached_property
    def ensemble(self) -> Ensemble:
        return Ensemble(self.members)

    def batch(self, windows: Windows, embeddings: Float32s) -> WeekBatch:
        hide(windows, slice(None), self.unseen_inputs)
        # A study without notes has embeddings of one zero.
        embeddings = np.broadcast_to(
            embeddings[..., : self.sizes.note], (*embeddings.shape[:2], self.sizes.note)
        )
        batch = to_batch(windows, embeddings, self.ensemble.device)
        return batch._replace(**{name: getattr(batch, name)[..., own] for name, own in self.columns.items()})
