"""What the validation patients decide: the scaling, the threshold, and which model is served."""

from collections.abc import Mapping

import numpy as np
from sklearn.metrics import precision_recall_curve

from moodwatch.arrays import Bools, Float64s
from moodwatch.metrics import Bootstrap, among, log_loss
from moodwatch.models import Scaling
from moodwatch.models.recurrence import Candidate, Cases, Effort, Logistic, Model


def fit_scaling(logits: Float64s, recurred: Bools, weights: Float64s) -> Scaling:
    """Platt's soft targets keep a few patients who happen to separate from yielding risks of 0 and 1."""
    cases, others = np.count_nonzero(recurred), np.count_nonzero(~recurred)
    target = np.where(recurred, (cases + 1) / (cases + 2), 1 / (others + 2))
    as_case = np.repeat([True, False], len(recurred))
    shares = np.concatenate([weights * target, weights * (1 - target)])
    return Scaling.fit_odds(np.tile(logits, 2), as_case, shares)


def recalibrate(model: Model, training: Cases, validation: Cases) -> Scaling:
    """A network fits its training patients too well to be calibrated on them.

    The logistic model does not, and the few validation patients alone would add more error than it has.
    """
    groups = [training, validation] if isinstance(model, Logistic) else [validation]
    parts = ((model.logits(own.graphs), own.recurred, own.weights) for own in groups)
    return fit_scaling(*map(np.hstack, zip(*parts, strict=True)))


def best_f1_threshold(recurred: Bools, risk: Float64s, weights: Float64s | None = None) -> float:
    precision, recall, thresholds = precision_recall_curve(recurred, risk, sample_weight=weights)
    f1 = precision * recall / np.maximum(precision + recall, np.finfo(float).tiny)
    return float(thresholds[f1[:-1].argmax()])


def choose(logits: Mapping[Candidate, Float64s], validation: Cases) -> Candidate:
    """The first candidate, unless a later one has a lower log loss beyond its 95% interval.

    A network has picked its epoch and its setting on these same patients, so a small lead means nothing.
    """
    recurred, weights, sample = validation.recurred, validation.weights, Bootstrap(validation.patient)
    losses = {
        name: among(weights, log_loss(recurred, fit_scaling(own, recurred, weights).risk(own)))
        for name, own in logits.items()
    }
    chosen, *others = losses
    for other in others:
        if (sample.difference(losses[chosen], losses[other]).low or 0) > 0:
            chosen = other
    return chosen


def fit_candidate(name: Candidate, training: Cases, validation: Cases, effort: Effort) -> Model:
    if name == "logistic":
        return Logistic.fit(training, validation)
    from moodwatch.experiments.recurrence.fitting import fit_ensemble
    from moodwatch.models.recurrence import ARCHITECTURES

    return fit_ensemble([ARCHITECTURES[name]], training, validation, effort)[0]
