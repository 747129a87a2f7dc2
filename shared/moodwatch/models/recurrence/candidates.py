"""The models that a bundle can hold."""

import numpy as np

from moodwatch.models.recurrence.fitting import SEEDS, Effort, fit_ensemble
from moodwatch.models.recurrence.graphs import NODE_FEATURES, Cases
from moodwatch.models.recurrence.logistic import Logistic
from moodwatch.models.recurrence.networks import Architecture, Ensemble, Network
from moodwatch.models.recurrence.selection import Candidate, Scaling

Model = Logistic | Ensemble
ARCHITECTURES = {"rgcn": Architecture("rgcn"), "counting_rgcn": Architecture("rgcn", counting=True)}


def fit_candidate(name: Candidate, training: Cases, validation: Cases, effort: Effort) -> Model:
    if name == "logistic":
        return Logistic.fit(training, validation)
    return fit_ensemble([ARCHITECTURES[name]], training, validation, effort)[0]


def recalibrate(model: Model, training: Cases, validation: Cases) -> Scaling:
    """A network fits its training patients too well to be calibrated on them.

    The logistic model does not, and the few validation patients alone would add more error than it has.
    """
    groups = [training, validation] if isinstance(model, Logistic) else [validation]
    parts = ((model.logits(own.graphs), own.recurred, own.weights) for own in groups)
    return Scaling.fit(*map(np.hstack, zip(*parts, strict=True)))


def untrained(name: Candidate) -> Model:
    if name == "logistic":
        return Logistic()
    return Ensemble(Network(ARCHITECTURES[name], len(NODE_FEATURES)) for _ in SEEDS)
