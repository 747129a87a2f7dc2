"""The baselines and ablations of the report. Each is trained anew, and scores the same test admissions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from moodwatch.arrays import Float64s, Int64s
from moodwatch.errors import InputError
from moodwatch.experiments.comorbidity.features import FEATURE_GROUPS, GROUP_OF_FEATURE
from moodwatch.experiments.comorbidity.fitting import Problem, calibrate, pose, train_network
from moodwatch.experiments.jobs import Progress
from moodwatch.models import Scaling, Split
from moodwatch.models.comorbidity import (
    AdmissionCohort,
    Fitted,
    GatPreset,
    GraphThresholds,
    Pieces,
    Target,
    plain_logits,
)

LOGISTIC = "Logistic regression"
_LEAST_PROBABILITY = 1e-4  # for a class that a forest never saw in a leaf

# Each gives fitted models to choose from.
Candidates = Callable[[Problem, int], Iterator[Any]]
GAT = "GAT"
# Each model's probabilities for the test cases, or why it was not trained.
Outcomes = dict[str, Float64s | str]


def _logistic(problem: Problem, seed: int) -> Iterator[Any]:
    training = problem.cases["training"]
    for strength in (0.01, 0.03, 0.1, 0.3, 1, 3, 10):
        yield LogisticRegression(C=strength, max_iter=1000).fit(training.holds, training.labels)


def _forest(problem: Problem, seed: int) -> Iterator[Any]:
    training = problem.cases["training"]
    for leaf in (2, 8, 32):
        forest = RandomForestClassifier(100, min_samples_leaf=leaf, random_state=seed)
        yield forest.fit(training.holds, training.labels)


def _boosting(problem: Problem, seed: int) -> Iterator[Any]:
    training, validation = problem.cases["training"], problem.cases["validation"]
    is_seen = np.isin(validation.labels, training.labels)
    for leaves in (4, 16):
        trees = HistGradientBoostingClassifier(
            max_iter=500, max_leaf_nodes=leaves, l2_regularization=1, early_stopping=True, random_state=seed
        )
        yield trees.fit(
            _dense(training.holds),
            training.labels,
            X_val=_dense(validation.holds)[is_seen],
            y_val=validation.labels[is_seen],
        )


BASELINES: dict[str, Candidates] = {
    LOGISTIC: _logistic,
    "Random forest": _forest,
    "Gradient boosting": _boosting,
}


def baseline_probabilities(name: str, problem: Problem, holds: sparse.csr_array, seed: int) -> Float64s:
    validation = problem.cases["validation"]

    def logits(model: Any, sets: sparse.csr_array) -> Float64s:
        probabilities = np.zeros((1, sets.shape[0], len(problem.prior)))
        probabilities[0][:, model.classes_] = model.predict_proba(_dense(sets))
        return np.asarray(np.log(probabilities.clip(_LEAST_PROBABILITY)))

    def calibrated(model: Any) -> tuple[float, Any, Scaling]:
        own = logits(model, validation.holds)
        scaling = Scaling.fit_classes(own, validation.labels)
        return scaling.log_loss(own, validation.labels), model, scaling

    _, best, scaling = min(
        map(calibrated, BASELINES[name](problem, seed % 2**32)), key=lambda found: found[0]
    )
    return scaling.probabilities(logits(best, holds))


def _dense(holds: sparse.csr_array) -> Any:
    return holds.astype(np.float32).toarray()


@dataclass(frozen=True)
class Experiments:
    cohort: AdmissionCohort
    target: Target
    rows: Mapping[Split, Int64s]
    thresholds: GraphThresholds
    problem: Problem
    preset: GatPreset
    seed: int
    on_progress: Progress

    def baselines(self) -> Outcomes:
        holds, outcomes = self.problem.cases["test"].holds, Outcomes()
        for name in BASELINES:
            self.on_progress(name, 0)
            outcomes[name] = baseline_probabilities(name, self.problem, holds, self.seed)
            self.on_progress(name, 1)
        gcn = replace(self.preset, architecture=replace(self.preset.architecture, layer="gcn"))
        outcomes["GCN"] = replace(self, preset=gcn)._network("GCN", self.problem, holds)
        outcomes["Class shares alone"] = np.tile(self.problem.prior, (holds.shape[0], 1))
        return outcomes

    def ablations(self, fitted: Fitted) -> Outcomes:
        problem, holds, outcomes = self.problem, self.problem.cases["test"].holds, Outcomes()
        for group in FEATURE_GROUPS:
            name, is_own = f"Without features: {group}", group == GROUP_OF_FEATURE
            if problem.features[..., is_own].any():
                outcomes[name] = self._network(
                    name, replace(problem, features=problem.features * ~is_own), holds
                )
            else:
                outcomes[name] = "The study has nothing for them."
        unlinked = replace(problem, graph=replace(problem.graph, edges=problem.graph.edges[:0]))
        outcomes["Without links"] = self._network("Without links", unlinked, holds)

        def one_pass(split: Split) -> Float64s:
            pieces = Pieces.of(problem.cases[split].holds, fitted.weights)
            return plain_logits(fitted.model, pieces, fitted.weights)[None]

        scaling = Scaling.fit_classes(
            one_pass("validation"), problem.cases["validation"].labels, problem.prior
        )
        outcomes["Without MC dropout"] = scaling.probabilities(one_pass("test"))
        return outcomes

    def leaks(self) -> Outcomes:
        """With fewer codes, from the graph on. A case that has none left gets the class shares."""
        diagnoses, outcomes = self.cohort.diagnoses, Outcomes()
        for name, kept in {
            "without mood codes": ~diagnoses["is_mood"],
            "on codes known at the rating": diagnoses["is_early"],
        }.items():
            if kept.all() or not kept.any():
                outcomes[f"{GAT} {name}"] = f"That leaves {'every' if kept.any() else 'no'} diagnosis."
                continue
            cohort = self.cohort.with_diagnoses(kept)
            try:
                problem = pose(cohort, self.target, self.rows, self.thresholds, self.seed)
            except InputError:
                outcomes[f"{GAT} {name}"] = "That leaves too little to train on."
                continue
            holds = cohort.holds[self.problem.cases["test"].rows][:, problem.graph.columns]
            for model, found in {
                GAT: self._network(f"{GAT} {name}", problem, holds),
                LOGISTIC: baseline_probabilities(LOGISTIC, problem, holds, self.seed),
            }.items():
                outcomes[f"{model} {name}"] = np.where(holds.sum(axis=1)[:, None], found, self.problem.prior)
        return outcomes

    def _network(self, name: str, problem: Problem, holds: sparse.csr_array) -> Float64s:
        model, _ = train_network(problem, self.preset, self.seed, partial(self.on_progress, name))
        return calibrate(model, problem)[0].predict(holds)[0]
