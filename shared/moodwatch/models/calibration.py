"""Turns logits into probabilities that mean what they say.

An ensemble's members, or a network's passes with dropout, lie along the first axis.
"""

from dataclasses import dataclass, field

import numpy as np
import scipy  # its optimizers load at first use, which scoring never reaches
from scipy.special import entr, expit, softmax

from moodwatch.arrays import Bools, Float64s, Int64s

_LOG_TEMPERATURE_BOUNDS = (-1.5, 3.0)
_TINY = 1e-12


@dataclass(frozen=True)
class RiskScaling:
    """For log odds of (members, cases). Without the shift, a rare event's rate would move too."""

    temperature: float = 1.0
    shift: float = 0.0

    @classmethod
    def fit(cls, logits: Float64s, happened: Bools, weights: Float64s | float = 1) -> "RiskScaling":
        """With the least log loss of the members' mean."""

        def at(guess: Float64s) -> RiskScaling:
            return cls(float(np.exp(guess[0])), float(guess[1]))

        def log_loss(guess: Float64s) -> float:
            risk = at(guess).risk(logits)
            return float(-(weights * np.log(np.where(happened, risk, 1 - risk) + _TINY)).sum())

        bounds = [_LOG_TEMPERATURE_BOUNDS, (-20, 20)]
        return at(scipy.optimize.minimize(log_loss, np.zeros(2), bounds=bounds).x)

    def member_risks(self, logits: Float64s) -> Float64s:
        return np.asarray(expit(logits / self.temperature + self.shift))

    def risk(self, logits: Float64s) -> Float64s:
        return np.asarray(self.member_risks(logits).mean(axis=0))


@dataclass(frozen=True)
class ClassScaling:
    """For logits of (members, cases, classes)."""

    temperature: float = 1.0
    offsets: list[float] = field(default_factory=lambda: [0.0])  # one for each class, or one for all

    @classmethod
    def fit(cls, logits: Float64s, labels: Int64s, prior: Float64s | None = None) -> "ClassScaling":
        """Give the `prior` if classes were weighted: that taught the model that all are equally common."""
        if logits.shape[-1] == 2:
            odds = RiskScaling.fit(logits[..., 1] - logits[..., 0], labels == 1)
            return cls(odds.temperature, [0.0, odds.shift])
        log_prior = np.zeros(logits.shape[-1]) if prior is None else np.log(prior)

        def at(log_temperature: float) -> ClassScaling:
            temperature = float(np.exp(log_temperature))
            return cls(temperature, (log_prior / temperature).tolist())

        def log_loss(log_temperature: float) -> float:
            return at(log_temperature).log_loss(logits, labels)

        return at(scipy.optimize.minimize_scalar(log_loss, bounds=_LOG_TEMPERATURE_BOUNDS).x)

    def member_probabilities(self, logits: Float64s) -> Float64s:
        return np.asarray(softmax(logits / self.temperature + self.offsets, axis=-1))

    def probabilities(self, logits: Float64s) -> Float64s:
        return np.asarray(self.member_probabilities(logits).mean(axis=0))

    def log_loss(self, logits: Float64s, labels: Int64s) -> float:
        return float(-np.log(self.probabilities(logits)[np.arange(len(labels)), labels] + _TINY).mean())


def entropy_nats(probabilities: Float64s) -> Float64s:
    return np.asarray(entr(probabilities).sum(axis=-1))
