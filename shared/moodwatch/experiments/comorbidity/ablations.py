"""The other models of the report. Each is trained anew, and then scores the same test admissions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from moodwatch.arrays import Float64s, Int64s
from moodwatch.errors import InputError
from moodwatch.experiments.comorbidity.baselines import BASELINES, LOGISTIC, baseline_probabilities
from moodwatch.experiments.comorbidity.features import FEATURE_GROUPS, GROUP_OF_FEATURE
from moodwatch.experiments.comorbidity.fitting import calibrate, train_network
from moodwatch.experiments.comorbidity.problem import Problem, pose
from moodwatch.experiments.progress import Progress
from moodwatch.models import Scaling, Split
from moodwatch.models.comorbidity import Cohort, Fitted, Pieces, Preset, Target, Thresholds, plain_logits

GAT = "GAT"
# Each model's probabilities for the test cases, or why it was not trained.
Outcomes = dict[str, Float64s | str]


@dataclass(frozen=True)
class Experiments:
    cohort: Cohort
    target: Target
    rows: Mapping[Split, Int64s]
    thresholds: Thresholds
    problem: Problem
    preset: Preset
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
