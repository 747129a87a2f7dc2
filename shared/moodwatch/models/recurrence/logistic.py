"""Logistic regression on what can be counted in a graph: the cheap model that a network has to beat."""

from collections.abc import Callable
from typing import Self

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler
from torch import nn

from moodwatch.arrays import Float64s
from moodwatch.models.recurrence.courses import MAX_EPISODES, POLARITIES
from moodwatch.models.recurrence.graphs import NODE_FEATURES, RELATIONS, Cases, Graphs

Summary = Callable[[Graphs], Float64s]

_INVERSE_PENALTIES = (0.03, 0.1, 0.3, 1.0)
_AVERAGED = [index for index, name in enumerate(NODE_FEATURES) if name != "position"]
_MEASURED = _AVERAGED[len(POLARITIES) :]
SUMMARY_SIZE = len(RELATIONS) + len(_AVERAGED) + len(_MEASURED)


def edge_counts(graphs: Graphs) -> Float64s:
    return graphs.edge_counts.astype(np.float64)


def counts_and_means(graphs: Graphs) -> Float64s:
    """Adds the nodes' mean, and a mean in which each episode weighs twice as much as the one before."""

    def mean(columns: list[int], growth: float) -> Float64s:
        weights = graphs.present * growth ** np.arange(MAX_EPISODES)
        shares = weights / weights.sum(axis=1, keepdims=True)
        return np.asarray(np.einsum("ge,gef->gf", shares, graphs.nodes[..., columns]))

    return np.hstack([edge_counts(graphs), mean(_AVERAGED, 1.0), mean(_MEASURED, 2.0)])


class Logistic(nn.Module):
    """A module, so that a bundle holds it as it holds a network."""

    def __init__(self, summary: Summary = counts_and_means, size: int = SUMMARY_SIZE) -> None:
        super().__init__()
        self._summary = summary
        self.linear = nn.Linear(size, 1, dtype=torch.float64)

    @classmethod
    def fit(cls, training: Cases, validation: Cases, summary: Summary = counts_and_means) -> Self:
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
        model, weight = cls(summary, inputs.shape[1]), best.coef_ / scaler.scale_
        bias = best.intercept_ - weight @ scaler.mean_
        model.linear.load_state_dict({"weight": torch.from_numpy(weight), "bias": torch.from_numpy(bias)})
        return model

    @torch.no_grad()
    def logits(self, graphs: Graphs) -> Float64s:
        """(1, graphs), as of an ensemble of one."""
        return np.asarray(self.linear(torch.from_numpy(self._summary(graphs))).T)
