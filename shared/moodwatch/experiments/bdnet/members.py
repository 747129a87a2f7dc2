"""Trains one member of the ensemble."""

from math import log
from pathlib import Path

import numpy as np
import torch
from more_itertools import sliced
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from moodwatch.arrays import Float64s, Int64s
from moodwatch.experiments.bdnet.dataset import Dataset
from moodwatch.experiments.bdnet.dropout import blur_details, drop_inputs
from moodwatch.experiments.bdnet.labels import Labels
from moodwatch.experiments.bdnet.priors import natural_weights, set_priors
from moodwatch.experiments.progress import StageProgress
from moodwatch.experiments.training import UncertaintyWeighting, fit
from moodwatch.models.bdnet import RATING_UNIT_POINTS, BdNet, Forecast, Logits, Preset, Windows, to_batch

_STEPS_PER_EPOCH = 64
_SMALLEST_BATCH = 32
_TASKS = 3
_WELL_POINTS = 2.5
_RATING_WEIGHT_IN_EPISODE = 0.3  # it is the mild symptoms before an onset that matter


def train_member(
    member: BdNet,
    data: Dataset,
    preset: Preset,
    rng: Generator,
    on_progress: StageProgress,
    checkpoint: Path | None = None,
    teacher: Forecast | None = None,
) -> list[float]:
    """Returns each epoch's validation loss. The member's logits are those of the natural rate of onsets.

    With a `teacher`'s forecast for every row of `data`, it learns that in place of what happened.
    """
    device = next(member.parameters()).device
    training, validation = data.rows("training"), data.rows("validation", sampled=True)
    # In full batches, a small study would get too few steps to learn anything.
    size = min(preset.schedule.batch_size, max(len(training) // _STEPS_PER_EPOCH, _SMALLEST_BATCH))
    set_priors(member, data, preset.negative_share)
    weighting = UncertaintyWeighting(_TASKS).to(device)

    def losses(rows: Int64s) -> Tensor:
        """The summed loss of each head."""
        windows, embeddings = data.read(rows)
        if member.training:
            drop_inputs(rng, windows)
            blur_details(rng, windows)
        logits, days = member(to_batch(windows, embeddings, device)), data.days[rows]
        logits = Logits(*(head.float() for head in logits))
        natural = _tensor(natural_weights(days, preset.negative_share), logits.state)
        if teacher:
            state, onset = _teacher_losses(logits, teacher, rows)
            onset = onset * natural
        else:
            state, onset = _label_losses(logits, days, windows, preset.negative_share)
        return torch.stack(
            [(state * natural).sum(), onset.sum(), (_rating_loss(logits, days) * natural).sum()]
        )

    return fit(
        nn.ModuleList([member, weighting]),
        preset.schedule,
        batches=lambda: sliced(rng.permutation(training), size),
        loss_of=lambda rows: weighting(losses(rows) / size),
        validation_loss=lambda: (
            sum(float(losses(rows)[:2].sum()) for rows in sliced(validation, size)) / len(validation)
        ),
        on_progress=on_progress,
        checkpoint=checkpoint,
        rng=rng,
    )


def _label_losses(
    logits: Logits, days: Labels, windows: Windows, negative_share: float
) -> tuple[Tensor, Tensor]:
    state, onset = (_tensor(days[name], logits.state).long() for name in ("state", "onset"))
    # Sampling raised the odds of an onset by a known factor. The loss expects it, so the head need not.
    sampled_odds = F.pad(logits.onset - log(negative_share), (1, 0))
    # In an episode on record, the onset to foresee is a switch. One not yet on record teaches nothing.
    is_ruled_out = np.pad(windows["pole"], ((0, 0), (1, 0)))[np.arange(len(days)), days["onset"]] > 0
    teaches = _tensor((days["at_risk"] | windows["pole"].any(axis=1)) & ~is_ruled_out, logits.state)
    return (
        F.cross_entropy(logits.state, state, reduction="none"),
        F.cross_entropy(sampled_odds, onset, reduction="none") * teaches,
    )


def _teacher_losses(logits: Logits, teacher: Forecast, rows: Int64s) -> tuple[Tensor, Tensor]:
    risk, manic = teacher.risk[rows], teacher.manic_share[rows]
    onset = np.stack([1 - risk, risk * (1 - manic), risk * manic], axis=1)
    return (
        F.cross_entropy(logits.state, _tensor(teacher.states[rows], logits.state), reduction="none"),
        F.cross_entropy(F.pad(logits.onset, (1, 0)), _tensor(onset, logits.state), reduction="none"),
    )


def _rating_loss(logits: Logits, days: Labels) -> Tensor:
    """Onsets are rare and ratings weekly, so the ratings teach most of what symptoms look like."""
    ratings = _tensor((days["rating"] - _WELL_POINTS) / RATING_UNIT_POINTS, logits.rating)
    losses = (F.huber_loss(logits.rating, ratings.nan_to_num(), reduction="none") * ratings.isfinite()).sum(1)
    return losses * _tensor(np.where(days["at_risk"], 1, _RATING_WEIGHT_IN_EPISODE), losses)


def _tensor(values: Float64s, like: Tensor) -> Tensor:
    return torch.from_numpy(np.array(values, np.float32)).to(like.device)
