"""The models that a bundle can hold."""

from moodwatch.models.recurrence.fitting import SEEDS, Effort, fit_ensemble
from moodwatch.models.recurrence.graphs import NODE_FEATURES, Cases
from moodwatch.models.recurrence.logistic import Logistic
from moodwatch.models.recurrence.networks import Architecture, Ensemble, Network
from moodwatch.models.recurrence.selection import Candidate

Model = Logistic | Ensemble
ARCHITECTURES = {"rgcn": Architecture("rgcn"), "counting_rgcn": Architecture("rgcn", counting=True)}


def fit_candidate(name: Candidate, training: Cases, validation: Cases, effort: Effort) -> Model:
    if name == "logistic":
        return Logistic.fit(training, validation)
    return fit_ensemble([ARCHITECTURES[name]], training, validation, effort)[0]


def untrained(name: Candidate) -> Model:
    if name == "logistic":
        return Logistic()
    return Ensemble(Network(ARCHITECTURES[name], len(NODE_FEATURES)) for _ in SEEDS)
