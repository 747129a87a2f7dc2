"""Trains one network on a problem, and calibrates it on the validation patients."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from moodwatch.arrays import Float64s, Int64s
from moodwatch.experiments.comorbidity.problem import Problem
from moodwatch.experiments.progress import StageProgress, unheard
from moodwatch.experiments.training import fit, seeded
from moodwatch.models import Scaling
from moodwatch.models.comorbidity import (
    Fitted,
    Pieces,
    Preset,
    PsychoGraphNet,
    Sets,
    pass_logits,
    plain_logits,
)


def train_network(
    problem: Problem, preset: Preset, seed: int, on_progress: StageProgress = unheard
) -> tuple[PsychoGraphNet, list[float]]:
    """The network at its best epoch, and each epoch's validation loss."""
    weights, rng = problem.graph.weights, np.random.default_rng(seed)
    training, validation = problem.cases["training"], problem.cases["validation"]
    pieces = Pieces.of(problem.out_of_fold_holds, weights)
    validation_pieces = Pieces.of(validation.holds, weights)
    features = torch.from_numpy(problem.features)
    class_weights = torch.tensor(1 / problem.prior).float()

    def batches() -> Iterator[tuple[Pieces, Int64s]]:
        drawn = rng.permutation(len(training.labels))[: preset.epoch_admissions]
        for rows in np.array_split(drawn, -(-len(drawn) // preset.schedule.batch_size)):
            if (own := pieces.of_admissions(rows)).members.nnz > 1:  # batch norm needs two nodes
                yield own, training.labels[rows]

    def loss_of(batch: tuple[Pieces, Int64s]) -> Tensor:
        own, labels = batch
        sums = model(Sets.of(own.members, weights), features.flatten(0, 1))
        return cross_entropy(
            torch.tensor(own.pooling.toarray()).float() @ sums, torch.tensor(labels), class_weights
        )

    def validation_loss() -> float:
        # After calibration, as it will be used. The weighted loss would turn on a few rare cases.
        logits = plain_logits(model, validation_pieces, weights)[None]
        return Scaling.fit_classes(logits, validation.labels, problem.prior).log_loss(
            logits, validation.labels
        )

    with seeded(seed):
        model = PsychoGraphNet(preset.architecture, features[-1].clone(), len(problem.prior))
        return model, fit(model, preset.schedule, batches, loss_of, validation_loss, on_progress)


def calibrate(model: PsychoGraphNet, problem: Problem) -> tuple[Fitted, Float64s]:
    """Also gives the sigma of each validation case."""
    weights, validation = problem.graph.weights, problem.cases["validation"]
    logits = pass_logits(model, Pieces.of(validation.holds, weights), weights)
    scaling = Scaling.fit_classes(logits, validation.labels, problem.prior)
    fitted = Fitted(model, weights, scaling)
    return fitted, fitted.summarize(logits)[1]
