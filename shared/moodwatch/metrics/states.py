"""A replay's figures on the mood state that is forecast for a week ahead."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.metrics import statistics
from moodwatch.metrics.bootstrap import Bootstrap, Metric
from moodwatch.metrics.cohort import ScoredCohort
from moodwatch.metrics.outcomes import SCORE_STATUSES, STATES


@dataclass(frozen=True)
class StateForecasts:
    """The days that have a forecast, a true state, and a state on record to compare with."""

    patient: Int64s
    sample: Bootstrap
    truth: Int64s
    probabilities: Float64s
    entropy_nats: Float64s
    covered: Bools
    on_record: Int64s
    in_transition: Bools

    @classmethod
    def of(cls, cohort: ScoredCohort) -> "StateForecasts | None":
        scores, labels = cohort.scores, cohort.labels
        kept = np.isfinite(scores["states"]).all(axis=1) & (labels["state"] >= 0)
        if not (kept := kept & (labels["state_on_record"] >= 0)).any():
            return None
        scores, labels, patient = scores[kept], labels[kept], cohort.days.patient[kept]
        return cls(
            patient=patient,
            sample=Bootstrap(patient),
            truth=labels["state"].astype(np.int64),
            probabilities=scores["states"].astype(np.float64),
            entropy_nats=scores["entropy_nats"].astype(np.float64),
            covered=scores["status"] == SCORE_STATUSES.index("scored"),
            on_record=labels["state_on_record"].astype(np.int64),
            in_transition=labels["state"] != labels["state_now"],
        )

    @property
    def predicted(self) -> Int64s:
        return np.asarray(self.probabilities.argmax(axis=1))

    @property
    def right(self) -> Bools:
        return np.asarray(self.predicted == self.truth)

    def of_model(self) -> dict[str, Metric]:
        return {
            "accuracy": statistics.mean(self.right),
            "covered_accuracy": statistics.ratio(self.right & self.covered, self.covered),
            "accuracy_with_abstentions_as_errors": statistics.mean(self.right & self.covered),
            "coverage": statistics.mean(self.covered),
            "macro_f1": statistics.macro_f1(self.truth, self.predicted),
            "macro_auroc": statistics.macro_auroc(self.truth, self.probabilities),
            "ece": statistics.ece(self.truth, self.probabilities),
            "brier": statistics.brier(self.truth, self.probabilities),
        }

    def of_record(self) -> dict[str, Metric]:
        return {
            "accuracy": statistics.mean(self.on_record == self.truth),
            "macro_f1": statistics.macro_f1(self.truth, self.on_record),
        }


def state_figures(forecasts: StateForecasts) -> dict[str, Any]:
    estimate, truth, predicted = forecasts.sample.estimate, forecasts.truth, forecasts.predicted
    methods = {"model": forecasts.of_model(), "state_on_record": forecasts.of_record()}

    def figures(chosen: Bools) -> dict[str, Any]:
        return {"days": np.count_nonzero(chosen)} | {
            method: {name: estimate(statistics.among(chosen, metric)) for name, metric in own.items()}
            for method, own in methods.items()
        }

    def of_state(state: int) -> dict[str, Any]:
        is_it, said = truth == state, predicted == state
        return {
            "days": np.count_nonzero(is_it),
            "precision": estimate(statistics.ppv(is_it, said)),
            "recall": estimate(statistics.sensitivity(is_it, said)),
            "f1": estimate(statistics.f1(is_it, said)),
            "auroc": estimate(statistics.auroc(is_it, forecasts.probabilities[:, state])),
            "abstained": estimate(statistics.sensitivity(is_it, ~forecasts.covered)),
        }

    count = len(STATES)
    return {
        "all_weeks": figures(np.ones(len(truth), bool)),
        "transition_weeks": figures(forecasts.in_transition),
        "by_state": {name: of_state(state) for state, name in enumerate(STATES)},
        "confusion": np.bincount(truth * count + predicted, minlength=count**2).reshape(count, count),
    }
