"""Fits the models that a bundle can hold, and restores them. Only the networks load torch."""

from collections.abc import Mapping
from typing import Protocol

from moodwatch.arrays import Float64s
from moodwatch.errors import require_extra
from moodwatch.models.bundles import Weights
from moodwatch.models.recurrence.graphs import FEATURE_SCHEMA, Graphs
from moodwatch.models.recurrence.logistic import Logistic
from moodwatch.models.recurrence.settings import Candidate


class Model(Protocol):
    @property
    def weights(self) -> Weights: ...

    def logits(self, graphs: Graphs) -> Float64s:
        """(members, graphs)"""
        ...


def restore(name: Candidate, weights: Weights, schema: Mapping[str, list[str]] = FEATURE_SCHEMA) -> Model:
    if name == "logistic":
        return Logistic(weights)
    require_extra("models")
    from moodwatch.models.recurrence.networks import Ensemble

    return Ensemble.restore(name, weights, schema)
