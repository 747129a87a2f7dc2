"""The classifiers that a bundle can hold. The logistic one, which a network has to beat, needs no torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from moodwatch.arrays import Float64s
from moodwatch.errors import require_extra
from moodwatch.models.bundles import Weights
from moodwatch.models.recurrence.graphs import FEATURE_SCHEMA, MAX_EPISODES, POLARITIES, Graphs, LandmarkCases
from moodwatch.models.recurrence.settings import Candidate

Summary = Callable[[Graphs], Float64s]

_INVERSE_PENALTIES = (0.03, 0.1, 0.3, 1.0)


def edge_counts(graphs: Graphs) -> Float64s:
    return graphs.edge_counts.astype(np.float64)


def counts_and_means(graphs: Graphs) -> Float64s:
    """Adds the nodes' mean, and a mean in which each episode weighs twice as much as the one before."""

    def mean(left_out: set[str], growth: float) -> Float64s:
        columns = [index for index, name in enumerate(graphs.features) if name not in left_out]
        weights = graphs.present * growth ** np.arange(MAX_EPISODES)
        shares = weights / weights.sum(axis=1, keepdims=True)
        return np.asarray(np.einsum("ge,gef->gf", shares, graphs.nodes[..., columns]))

    return np.hstack([edge_counts(graphs), mean({"position"}, 1.0), mean({"position", *POLARITIES}, 2.0)])


@dataclass(frozen=True)
class Logistic:
    weights: Weights
    summary: Summary = counts_and_means

    @classmethod
    def fit(
        cls, training: LandmarkCases, validation: LandmarkCases, summary: Summary = counts_and_means
    ) -> Self:
        # Serving needs none of scikit-learn, which takes a second to import.
        from sklearn.linear_model import LogisticRegression
        from sklearn.metrics import log_loss
        from sklearn.preprocessing import StandardScaler

        scaler = StandardScaler().fit(summary(training.graphs))
        inputs, held_out = (scaler.transform(summary(cases.graphs)) for cases in (training, validation))
        best = min(
            (
                LogisticRegression(C=c).fit(inputs, training.recurred, training.weights)
                for c in _INVERSE_PENALTIES
            ),
            key=lambda tried: log_loss(
                validation.recurred, tried.predict_proba(held_out), sample_weight=validation.weights
            ),
        )
        weight = best.coef_ / scaler.scale_
        return cls({"linear.weight": weight, "linear.bias": best.intercept_ - weight @ scaler.mean_}, summary)

    def logits(self, graphs: Graphs) -> Float64s:
        """(1, graphs), as of an ensemble of one."""
        weight, bias = self.weights["linear.weight"], self.weights["linear.bias"]
        return np.asarray(weight @ self.summary(graphs).T + bias)


class Classifier(Protocol):
    @property
    def weights(self) -> Weights: ...

    def logits(self, graphs: Graphs) -> Float64s:
        """(members, graphs)"""
        ...


def restore_classifier(
    name: Candidate, weights: Weights, schema: Mapping[str, list[str]] = FEATURE_SCHEMA
) -> Classifier:
    if name == "logistic":
        return Logistic(weights)
    require_extra("models")
    from moodwatch.models.recurrence.networks import GnnEnsemble

    return GnnEnsemble.restore(name, weights, schema)
