"""Trains a network as the paper does. Every network gets the same grid, budget and ensemble."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch.nn import functional as F

from moodwatch.arrays import Int64s
from moodwatch.experiments.loop import fit, seeded
from moodwatch.models import TrainingSchedule
from moodwatch.models.recurrence import (
    SEEDS,
    Effort,
    Gnn,
    GnnArchitecture,
    GnnEnsemble,
    LandmarkCases,
    Setting,
    collate,
)


class _Member(NamedTuple):
    network: Gnn
    setting: Setting
    validation_auc: float


def fit_ensemble(
    architectures: Sequence[GnnArchitecture],
    training: LandmarkCases,
    validation: LandmarkCases,
    effort: Effort,
) -> tuple[GnnEnsemble, Setting]:
    """The first seed searches the grid, and the others follow with the setting that it found best."""
    tried = (
        _fit_member(architecture, setting, SEEDS[0], training, validation, effort)
        for architecture, setting in product(architectures, effort.grid)
    )
    best = max(tried, key=lambda member: member.validation_auc)
    others = (
        _fit_member(best.network.architecture, best.setting, seed, training, validation, effort).network
        for seed in SEEDS[1:]
    )
    return GnnEnsemble([best.network, *others]), best.setting


def _fit_member(
    architecture: GnnArchitecture,
    setting: Setting,
    seed: int,
    training: LandmarkCases,
    validation: LandmarkCases,
    effort: Effort,
) -> _Member:
    recurred, weights = training.recurred, training.weights
    case_weight = weights[~recurred].sum() / weights[recurred].sum()
    targets = torch.from_numpy(recurred.astype(np.float32))
    balanced = torch.from_numpy((weights * np.where(recurred, case_weight, 1)).astype(np.float32))
    held_out, rng = collate(validation.graphs), np.random.default_rng(seed)
    steps = -(-len(recurred) // effort.batch_size)

    def loss_of(rows: Int64s) -> Tensor:
        logits = network(collate(training.graphs[rows]))
        return F.binary_cross_entropy_with_logits(logits, targets[rows], balanced[rows])

    def auc() -> float:
        return float(roc_auc_score(validation.recurred, network(held_out), sample_weight=validation.weights))

    schedule = TrainingSchedule(
        effort.epochs,
        effort.patience,
        effort.batch_size,
        setting.learning_rate,
        setting.weight_decay,
        max_gradient_norm=None,
        cosine_decay=False,
    )
    with seeded(seed):
        network = Gnn(architecture, training.graphs.nodes.shape[-1], setting.dropout)
        losses = fit(
            network,
            schedule,
            batches=lambda: np.array_split(rng.permutation(len(recurred)), steps),
            loss_of=loss_of,
            validation_loss=lambda: -auc(),
        )
    return _Member(network, setting, -min(losses))
