"""What a model may learn from: the training patients' graph and features, and each split's cases."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from moodwatch.arrays import Float32s, Float64s, Int64s
from moodwatch.errors import InputError
from moodwatch.experiments.comorbidity.communities import louvain
from moodwatch.experiments.comorbidity.features import FOLDS, node_features
from moodwatch.experiments.comorbidity.graph import Graph, build_graph, sparseness
from moodwatch.models import Split
from moodwatch.models.comorbidity import UNLABELLED, Cohort, Target, Thresholds

MIN_CASES = 10


@dataclass(frozen=True)
class Cases:
    """Admissions that have a label and a code in the graph."""

    rows: Int64s
    holds: sparse.csr_array  # (cases, nodes)
    labels: Int64s


@dataclass(frozen=True)
class Problem:
    graph: Graph
    community: Int64s
    features: Float32s  # as `node_features` gives them
    cases: dict[Split, Cases]
    fold: Int64s  # of each training case
    prior: Float64s  # the share of each class in training

    @property
    def out_of_fold_holds(self) -> sparse.csr_array:
        """The training cases, with columns that are rows of the features, stacked."""
        holds, nodes = self.cases["training"].holds, len(self.graph)
        columns = holds.indices + nodes * np.repeat(self.fold, np.diff(holds.indptr))
        return sparse.csr_array((holds.data, columns, holds.indptr), (len(self.fold), FOLDS * nodes))


def pose(
    cohort: Cohort, target: Target, rows: Mapping[Split, Int64s], thresholds: Thresholds, seed: int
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
        cases[split] = Cases(used, holds[used], target.labels[used])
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


def deal_folds(cohort: Cohort, seed: int) -> Int64s:
    """For each admission, its patient's fold."""
    return np.asarray(
        np.random.default_rng(seed).permutation(cohort.patient.max() + 1)[cohort.patient] % FOLDS
    )
