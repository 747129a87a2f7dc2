"""Turns logits into probabilities that mean what they say.

An ensemble's members, or a network's passes with dropout, lie along the first axis. So log odds are
(members, cases), and the logits of several classes are (members, cases, classes).
"""

from dataclasses import dataclass

import numpy as np
import scipy  # its optimizers load at first use, which scoring never reaches
from scipy.special import entr, expit, softmax

from moodwatch.arrays import Bools, Float64s, Int64s

_LOG_TEMPERATURE_BOUNDS = (-1.5, 3.0)
_TINY = 1e-12


@dataclass(frozen=True)
class Scaling:
    """Temperature scaling. Without the offsets, it would move a rare event's rate too."""

    temperature: float = 1.0
    offsets: tuple[float, ...] = (0.0,)  # one for each class, or one for all

    @classmethod
    def fit_odds(cls, log_odds: Float64s, happened: Bools, weights: Float64s | float = 1) -> "Scaling":
        """With the least log loss of the members' mean."""

        def at(guess: Float64s) -> Scaling:
            return cls(float(np.exp(guess[0])), (float(guess[1]),))

        def log_loss(guess: Float64s) -> float:
            risk = at(guess).risk(log_odds)
            return float(-(weights * np.log(np.where(happened, risk, 1 - risk) + _TINY)).sum())

        bounds = [_LOG_TEMPERATURE_BOUNDS, (-20, 20)]
        return at(scipy.optimize.minimize(log_loss, np.zeros(2), bounds=bounds).x)

    @classmethod
    def fit_classes(cls, logits: Float64s, labels: Int64s, prior: Float64s | None = None) -> "Scaling":
        """Give the `prior` if classes were weighted: that taught the model that all are equally common."""
        if logits.shape[-1] == 2:
            odds = cls.fit_odds(logits[..., 1] - logits[..., 0], labels == 1)
            return cls(odds.temperature, (0.0, *odds.offsets))
        log_prior = np.zeros(logits.shape[-1]) if prior is None else np.log(prior)

        def at(log_temperature: float) -> Scaling:
            temperature = float(np.exp(log_temperature))
            return cls(temperature, tuple((log_prior / temperature).tolist()))

        def log_loss(log_temperature: float) -> float:
            return at(log_temperature).log_loss(logits, labels)

        return at(scipy.optimize.minimize_scalar(log_loss, bounds=_LOG_TEMPERATURE_BOUNDS).x)

    def member_risks(self, log_odds: Float64s) -> Float64s:
        return np.asarray(expit(log_odds / self.temperature + self.offsets))

    def risk(self, log_odds: Float64s) -> Float64s:
        return np.asarray(self.member_risks(log_odds).mean(axis=0))

    def member_probabilities(self, logits: Float64s) -> Float64s:
        return np.asarray(softmax(logits / self.temperature + self.offsets, axis=-1))

    def probabilities(self, logits: Float64s) -> Float64s:
        return np.asarray(self.member_probabilities(logits).mean(axis=0))

    def log_loss(self, logits: Float64s, labels: Int64s) -> float:
        return float(-np.log(self.probabilities(logits)[np.arange(len(labels)), labels] + _TINY).mean())


def entropy_nats(probabilities: Float64s) -> Float64s:
    return np.asarray(entr(probabilities).sum(axis=-1))
