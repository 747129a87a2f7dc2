"""Turns an ensemble's logits into probabilities that mean what they say. Members lie along the first axis."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import entr, expit, softmax

from moodwatch.arrays import Bools, Float64s, Int64s

_LOG_TEMPERATURE_BOUNDS = (-1.5, 3.0)
_TINY = 1e-12


def class_probabilities(logits: Float64s, temperature: float) -> Float64s:
    """The ensemble's mean, from logits of (members, cases, classes)."""
    return np.asarray(softmax(logits / temperature, axis=-1).mean(axis=0))


def member_risks(logits: Float64s, temperature: float, shift: float) -> Float64s:
    """Each member's probability, from logits of (members, cases)."""
    return np.asarray(expit(logits / temperature + shift))


def entropy_nats(probabilities: Float64s) -> Float64s:
    return np.asarray(entr(probabilities).sum(axis=-1))


def fit_temperature(logits: Float64s, labels: Int64s) -> float:
    """The temperature at which the ensemble's mean has the least log loss."""

    def log_loss(log_temperature: float) -> float:
        probabilities = class_probabilities(logits, np.exp(log_temperature))
        return float(-np.log(probabilities[np.arange(len(labels)), labels] + _TINY).mean())

    return float(np.exp(minimize_scalar(log_loss, bounds=_LOG_TEMPERATURE_BOUNDS, method="bounded").x))


def fit_risk_scaling(logits: Float64s, happened: Bools, weights: Float64s | float = 1) -> tuple[float, float]:
    """The temperature and shift for `member_risks`. Without the shift, a rare event's rate would move too."""

    def log_loss(guess: Float64s) -> float:
        risk = member_risks(logits, np.exp(guess[0]), guess[1]).mean(axis=0)
        return float(-(weights * np.log(np.where(happened, risk, 1 - risk) + _TINY)).sum())

    log_temperature, shift = minimize(log_loss, np.zeros(2), bounds=[_LOG_TEMPERATURE_BOUNDS, (-20, 20)]).x
    return float(np.exp(log_temperature)), float(shift)
