"""From windows to the ensemble's calibrated forecast, the same in validation and in scoring."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import logsumexp, softmax

from moodwatch.arrays import Bools, Float32s, Float64s, Int64s
from moodwatch.models.bdnet.inputs import Windows
from moodwatch.models.bdnet.manifest import Calibration
from moodwatch.models.bdnet.network import Batch, Logits
from moodwatch.models.calibration import entropy_nats


def to_batch(windows: Windows, note_embeddings: Float32s, device: torch.device) -> Batch:
    arrays = (note_embeddings if field == "notes" else windows[field] for field in Batch._fields)
    return Batch(*(torch.from_numpy(np.array(array)).to(device).float() for array in arrays))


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
