"""The paper's Bayesian comparison. The report says why its assumptions do not hold."""

from dataclasses import dataclass
from math import log

import numpy as np

from moodwatch.arrays import Bools, Float64s
from moodwatch.experiments.recurrence.paper.entrants import Outcome
from moodwatch.experiments.recurrence.paper.worlds import Group, World

# The paper never gives its effective count. Its BIC of 302.8 on 105 patients implies about this many.
EQUAL_PARAMETERS = 40


@dataclass(frozen=True)
class Criteria:
    parameters: int
    test_bic: float  # as the paper: on the test patients, with `EQUAL_PARAMETERS`
    training_bic: float  # as defined: on the training patients, with the real count
    waic: float  # on the test patients, with the members standing in for a posterior


def measure_criteria(outcome: Outcome, world: World) -> Criteria:
    def members(group: Group) -> tuple[Float64s, Bools]:
        return outcome.scaling.member_risks(outcome.logits[group]), world.cases[group].recurred

    return Criteria(
        outcome.parameters,
        bic(*members("test"), EQUAL_PARAMETERS),
        bic(*members("training"), outcome.parameters),
        waic(*members("test")),
    )


def bic(member_risks: Float64s, recurred: Bools, parameters: int) -> float:
    return _deviance(member_risks, recurred) + parameters * log(len(recurred))


def waic(member_risks: Float64s, recurred: Bools) -> float:
    log_likelihoods = np.log(np.where(recurred, member_risks, 1 - member_risks))
    spread = log_likelihoods.var(axis=0, ddof=1).sum() if len(member_risks) > 1 else 0
    return _deviance(member_risks, recurred) + 2 * float(spread)


def log10_bayes_factor(favored_bic: float, other_bic: float) -> float:
    return (other_bic - favored_bic) / (2 * log(10))


def _deviance(member_risks: Float64s, recurred: Bools) -> float:
    return float(-2 * np.log(np.where(recurred, member_risks, 1 - member_risks).mean(axis=0)).sum())
