"""Every model in the comparison, and its training in one world."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

from moodwatch.arrays import Float64s
from moodwatch.experiments.recurrence.fitting import fit_ensemble
from moodwatch.experiments.recurrence.paper.worlds import Group, ReproductionPlan, Trial, build_world
from moodwatch.experiments.recurrence.trainer import fit_scaling, recalibrate
from moodwatch.models import Scaling, Weights
from moodwatch.models.recurrence import (
    ARCHITECTURES,
    CANDIDATES,
    FULL_GRID,
    PAPER_SETTING,
    RELATIONS,
    TITLES,
    Classifier,
    GnnArchitecture,
    Graphs,
    LandmarkCases,
    Logistic,
    Setting,
    counts_and_means,
    edge_counts,
)


@dataclass(frozen=True)
class Entrant:
    title: str
    architecture: GnnArchitecture | None = None  # None for the models that see only a summary
    view: Callable[[Graphs], Graphs] = lambda graphs: graphs


def _shuffled(graphs: Graphs) -> Graphs:
    return graphs.with_shuffled_relations(np.random.default_rng(len(graphs)))


_RGCN = ARCHITECTURES["rgcn"]
ENTRANTS = {
    "rgcn": Entrant(TITLES["rgcn"], _RGCN),
    "mlp": Entrant("MLP", GnnArchitecture("mlp")),
    "gcn": Entrant("GCN", GnnArchitecture("gcn"), Graphs.untyped),
    "sage": Entrant("GraphSAGE", GnnArchitecture("sage"), Graphs.untyped),
    "gat": Entrant("GAT", GnnArchitecture("gat"), Graphs.untyped),
    "transformer": Entrant("Graph transformer", GnnArchitecture("transformer"), Graphs.untyped),
    "informed_sage": Entrant(
        "GraphSAGE told of changes", GnnArchitecture("sage"), lambda g: g.with_changes_on_nodes().untyped()
    ),
    "shuffled": Entrant("R-GCN, labels shuffled", _RGCN, _shuffled),
    "counting_rgcn": Entrant(TITLES["counting_rgcn"], ARCHITECTURES["counting_rgcn"]),
    "edge_counts": Entrant("Logistic, edge counts"),
    "logistic": Entrant(TITLES["logistic"]),
    "boosting": Entrant("Boosting, counts and means"),
    **{
        f"without_{relation}": Entrant(
            f"R-GCN without {relation} edges", _RGCN, partial(Graphs.without, relations=[relation])
        )
        for relation in RELATIONS
    },
}
COMPARATORS = ("mlp", "gcn", "sage", "gat", "transformer")
PAPER_MODELS = ("rgcn", *COMPARATORS)


@dataclass(frozen=True)
class EntrantResult:
    logits: dict[Group, Float64s]  # (members, patients)
    scaling: Scaling
    setting: Setting | None
    parameters: int  # of one member; 0 for boosting
    weights: Weights  # of a model that may be served

    def risk(self, group: Group) -> Float64s:
        return self.scaling.risk(self.logits[group])

    def score(self, group: Group) -> Float64s:
        """Before recalibration, as the paper has it."""
        return Scaling().risk(self.logits[group])


def run_entrant(plan: ReproductionPlan, trial: Trial, name: str) -> EntrantResult:
    entrant = ENTRANTS[name]
    cases = {
        group: replace(own, graphs=entrant.view(own.graphs))
        for group, own in build_world(plan, trial).cases.items()
    }
    training, validation = cases["training"], cases["validation"]
    setting, weights, parameters = None, {}, 0
    if name == "boosting":
        predict = _fit_boosting(training, validation)
        scaling = fit_scaling(predict(validation.graphs), validation.recurred, validation.weights)
    else:
        model: Classifier
        if entrant.architecture:
            is_full = plan.effort.grid == FULL_GRID
            # The first split's choice would have seen the later splits' test patients, so they do without it.
            effort = (
                plan.effort if is_full or trial.split == 0 else replace(plan.effort, grid=(PAPER_SETTING,))
            )
            forms = _forms(entrant.architecture) if is_full else [entrant.architecture]
            model, setting = fit_ensemble(forms, training, validation, effort)
        else:
            model = Logistic.fit(
                training, validation, edge_counts if name == "edge_counts" else counts_and_means
            )
        predict, parameters = model.logits, sum(weight.size for weight in model.weights.values())
        scaling = recalibrate(model, training, validation)
        if name in CANDIDATES and trial == Trial():
            weights = model.weights
    logits = {group: predict(own.graphs) for group, own in cases.items()}
    return EntrantResult(logits, scaling, setting, parameters // len(logits["test"]), weights)


def _forms(architecture: GnnArchitecture) -> list[GnnArchitecture]:
    """What only some architectures have to choose."""
    if architecture.layer == "sage":
        return [architecture, replace(architecture, aggregator="max")]
    if architecture.layer in ("gat", "transformer"):
        return [architecture, replace(architecture, heads=2)]
    return [architecture]


def _fit_boosting(training: LandmarkCases, validation: LandmarkCases) -> Callable[[Graphs], Float64s]:
    inputs, held_out = counts_and_means(training.graphs), counts_and_means(validation.graphs)
    tried = (
        HistGradientBoostingClassifier(learning_rate=0.05, max_iter=rounds, max_depth=depth).fit(
            inputs, training.recurred
        )
        for depth in (1, 3)
        for rounds in (80, 240)
    )
    best = min(tried, key=lambda model: log_loss(validation.recurred, model.predict_proba(held_out)))
    return lambda graphs: best.decision_function(counts_and_means(graphs))[None]
