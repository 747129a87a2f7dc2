"""Poses the problem from the training patients alone, and searches, trains and calibrates a network on it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import optuna
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import cross_entropy

from moodwatch.arrays import Float32s, Float64s, Int64s
from moodwatch.errors import InputError
from moodwatch.experiments.comorbidity.communities import louvain
from moodwatch.experiments.comorbidity.features import FOLDS, node_features
from moodwatch.experiments.comorbidity.graph import Graph, build_graph, sparseness
from moodwatch.experiments.jobs import StageProgress, unheard
from moodwatch.experiments.loop import fit, seeded
from moodwatch.experiments.search import run_search
from moodwatch.models import Scaling, Split
from moodwatch.models.comorbidity import (
    UNLABELLED,
    AdmissionCohort,
    Fitted,
    GatPreset,
    GraphThresholds,
    Pieces,
    PsychoGraphNet,
    Sets,
    Target,
    pass_logits,
    plain_logits,
)

MIN_CASES = 10


@dataclass(frozen=True)
class AdmissionCases:
    """Admissions that have a label and a code in the graph."""

    rows: Int64s
    holds: sparse.csr_array  # (cases, nodes)
    labels: Int64s


@dataclass(frozen=True)
class Problem:
    """What a model may learn from: the training patients' graph and features, and each split's cases."""

    graph: Graph
    community: Int64s
    features: Float32s  # as `node_features` gives them
    cases: dict[Split, AdmissionCases]
    fold: Int64s  # of each training case
    prior: Float64s  # the share of each class in training

    @property
    def out_of_fold_holds(self) -> sparse.csr_array:
        """The training cases, with columns that are rows of the features, stacked."""
        holds, nodes = self.cases["training"].holds, len(self.graph)
        columns = holds.indices + nodes * np.repeat(self.fold, np.diff(holds.indptr))
        return sparse.csr_array((holds.data, columns, holds.indptr), (len(self.fold), FOLDS * nodes))


def pose(
    cohort: AdmissionCohort,
    target: Target,
    rows: Mapping[Split, Int64s],
    thresholds: GraphThresholds,
    seed: int,
) -> Problem:
    graph = build_graph(cohort, rows["training"], thresholds)
    if graph.edges.empty:
        raise InputError(
            cohort.path, f"in training, {sparseness(cohort, rows['training'], thresholds, graph)}"
        )
    holds = cohort.holds[:, graph.columns]
    is_case = (target.labels != UNLABELLED) & (np.diff(holds.indptr) > 0)
    cases = {}
    for split, own in rows.items():
        used = own[is_case[own]]
        cases[split] = AdmissionCases(used, holds[used], target.labels[used])
        if len(used) < MIN_CASES or len(set(cases[split].labels)) < 2:
            raise InputError(
                cohort.path,
                f"too little to learn the {target.name} from: the {split} patients need {MIN_CASES} labelled"
                f" admissions of two classes with a code in the graph, and have {len(used)}"
                f" of {len(set(cases[split].labels))}",
            )
    fold, community = deal_folds(cohort, seed), louvain(graph.weights, seed)
    features = node_features(cohort, target, rows["training"], fold[rows["training"]], graph, community, seed)
    counts = np.bincount(cases["training"].labels, minlength=len(target.classes)).clip(1)
    return Problem(graph, community, features, cases, fold[cases["training"].rows], counts / counts.sum())


def deal_folds(cohort: AdmissionCohort, seed: int) -> Int64s:
    """For each admission, its patient's fold."""
    return np.asarray(
        np.random.default_rng(seed).permutation(cohort.patient.max() + 1)[cohort.patient] % FOLDS
    )


def train_network(
    problem: Problem, preset: GatPreset, seed: int, on_progress: StageProgress = unheard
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


def search(
    cohort: AdmissionCohort,
    target: Target,
    rows: Int64s,
    thresholds: GraphThresholds,
    preset: GatPreset,
    trials: int,
    seed: int,
    on_progress: StageProgress,
) -> GatPreset:
    """The first trial is `preset` itself. Each fold has a graph and features of its own."""
    # Patients are dealt out in order of their rarest class, which stratifies the folds.
    order = (
        target.rarest_of_patients(cohort)
        .loc[np.unique(cohort.patient[rows])]
        .sort_values(kind="stable")
        .index
    )
    fold = order.get_indexer(pd.Index(cohort.patient[rows])) % FOLDS
    problems = [
        pose(
            cohort,
            target,
            {"training": rows[fold != held], "validation": rows[fold == held]},
            thresholds,
            seed,
        )
        for held in range(FOLDS)
    ]

    def varied(dropout: float, learning_rate: float, weight_decay: float) -> GatPreset:
        schedule = replace(preset.schedule, learning_rate=learning_rate, weight_decay=weight_decay)
        return replace(preset, architecture=replace(preset.architecture, dropout=dropout), schedule=schedule)

    def mean_loss(trial: optuna.Trial, on_progress: StageProgress) -> float:
        tried = varied(
            trial.suggest_float("dropout", 0.1, 0.5),
            trial.suggest_float("learning_rate", 1e-4, 1e-2, log=True),
            trial.suggest_float("weight_decay", 1e-6, 1e-2, log=True),
        )
        runs = (train_network(own, tried, seed, lambda share: on_progress(share / FOLDS)) for own in problems)
        return float(np.mean([min(losses) for _, losses in runs]))

    first = {
        "dropout": preset.architecture.dropout,
        "learning_rate": preset.schedule.learning_rate,
        "weight_decay": preset.schedule.weight_decay,
    }
    return varied(**run_search(mean_loss, first, trials, seed, on_progress)[0].params)
