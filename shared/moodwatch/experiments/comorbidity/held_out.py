"""Figures on the test patients, with 95% intervals from resampling those patients."""

from dataclasses import dataclass

import numpy as np

from moodwatch.arrays import Float64s, Int64s
from moodwatch.experiments.comorbidity.ablations import Outcomes
from moodwatch.metrics import (
    Bootstrap,
    Difference,
    Estimate,
    Metric,
    delong_p,
    holm,
    mcnemar_p,
    statistics as metrics,
)
from moodwatch.models.comorbidity import Scores


@dataclass(frozen=True)
class Rival:
    scores: Scores
    auroc_gap: Difference  # its AUROC less the GAT's, on the same resamples
    holm_p: float | None  # of that gap, corrected within its table
    delong_p: float | None  # these two take admissions as independent
    mcnemar_p: float


@dataclass(frozen=True)
class Uncertainty:
    review_share: Estimate
    accuracy_if_scored: Estimate
    accuracy_if_review: Estimate
    sigma_if_right: Estimate  # medians
    sigma_if_wrong: Estimate
    sigma_auroc: Estimate  # how well each tells the wrong answers from the right
    top_probability_auroc: Estimate


@dataclass(frozen=True)
class HeldOut:
    labels: Int64s
    probabilities: Float64s  # the GAT's
    sample: Bootstrap

    def scores(self, probabilities: Float64s) -> Scores:
        labels, predicted = self.labels, probabilities.argmax(axis=1)
        precisions = [metrics.auprc(labels == k, probabilities[:, k]) for k in self.judged_classes]
        figures = (
            self._auroc(probabilities),
            metrics.mean_of(precisions),
            metrics.macro_f1(labels, predicted),
            metrics.mean(predicted == labels),
            metrics.log_loss(labels, probabilities),
            metrics.ece(labels, probabilities),
        )
        return Scores(*map(self.sample.estimate, figures))

    def rivals(self, outcomes: Outcomes) -> dict[str, Rival | str]:
        run = {name: found for name, found in outcomes.items() if not isinstance(found, str)}
        gaps = [
            self.sample.difference(self._auroc(found), self._auroc(self.probabilities))
            for found in run.values()
        ]
        rivals = {}
        for (name, found), gap, p in zip(run.items(), gaps, holm([gap.p_value for gap in gaps]), strict=True):
            delong = (
                delong_p(self.labels == 1, found[:, 1], self.probabilities[:, 1])
                if found.shape[1] == 2
                else None
            )
            mcnemar = mcnemar_p(*(own.argmax(axis=1) == self.labels for own in (found, self.probabilities)))
            rivals[name] = Rival(self.scores(found), gap, p, delong, mcnemar)
        return {name: found if isinstance(found, str) else rivals[name] for name, found in outcomes.items()}

    def uncertainty(self, sigma: Float64s, review_sigma: float) -> Uncertainty:
        right, flagged = self.probabilities.argmax(axis=1) == self.labels, sigma > review_sigma
        figures = (
            metrics.mean(flagged),
            metrics.ratio(right & ~flagged, ~flagged),
            metrics.ratio(right & flagged, flagged),
            metrics.median(np.where(right, sigma, np.nan)),
            metrics.median(np.where(right, np.nan, sigma)),
            metrics.auroc(~right, sigma),
            metrics.auroc(~right, -self.probabilities.max(axis=1)),
        )
        return Uncertainty(*map(self.sample.estimate, figures))

    @property
    def judged_classes(self) -> list[int]:
        """Of two classes, the second says it all."""
        return [1] if self.probabilities.shape[1] == 2 else np.unique(self.labels).tolist()

    def _auroc(self, probabilities: Float64s) -> Metric:
        return metrics.mean_of(
            [metrics.auroc(self.labels == k, probabilities[:, k]) for k in self.judged_classes]
        )
