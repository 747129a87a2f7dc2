"""The paper's simulated cohort. A world is one under one split, with fresh patients that no model saw."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.models import SHARES, Split, split_patients
from moodwatch.models.recurrence import (
    MAX_EPISODES,
    MIN_EPISODES,
    NO_EPISODE,
    Courses,
    Effort,
    Encoder,
    LandmarkCases,
    pairs_among,
)

PAPER_PATIENTS = 700
PREVALENCE = 0.314

# Between the traits: episode propensity, poor response to medication, poor adherence, a fragile rhythm.
_TRAIT_CORRELATION = 0.3
_BIPOLAR_I_SHARE = 0.6
_POLARITY_SHARES = np.array([[0.62, 0.0, 0.33, 0.05], [0.48, 0.3, 0.12, 0.1]])  # bipolar II, bipolar I
_MEDIAN_DURATION_DAYS = np.array([90.0, 45.0, 21.0, 60.0])
_MEDIAN_INTERVAL_DAYS = 300.0
_UNSTABLE_RHYTHM = 0.45  # about the 60th percentile
_RATING_NOISE_SD, _TIMING_NOISE_LOG_SD, _RHYTHM_NOISE_SD = 0.03, 0.05, 0.02
_MISSING_SHARE = _FLIPPED_SHARE = 0.03
Group = Split | Literal["fresh"]


@dataclass(frozen=True)
class Rule:
    """The log odds of recurrence: the intercept, plus the scale times a weighted sum of `_risk_terms`."""

    weights: tuple[float, ...]
    scale: float
    intercept: float


RELATIONS_MATTER = Rule((0.4, 0.5, 0.4, 0.8, 0.6, 0.25), scale=0.825, intercept=-2.242)
RELATIONS_IDLE = Rule((0.4, 0.5, 0.4, 0.0, 0.0, 0.0), scale=1.917, intercept=-1.054)


@dataclass(frozen=True)
class DrawnCohort:
    courses: Courses  # as recorded, with noise and gaps
    flipped: Bools  # the pairs of episodes whose rhythm edge is recorded wrongly
    stabilized: Bools  # on an adequate mood stabilizer at the last episode
    true_risk: Float64s
    recurred: Bools

    def __getitem__(self, rows: Int64s) -> "DrawnCohort":
        return DrawnCohort(*(part[rows] for part in vars(self).values()))


def draw_cohort(patients: int, seed: int | tuple[int, ...], rule: Rule = RELATIONS_MATTER) -> DrawnCohort:
    """Takes patients as they come until 31.4% have a recurrence, so that every cohort has the paper's mix."""
    pool = draw_population(2 * patients + 200, np.random.default_rng(seed), rule)
    cases = round(PREVALENCE * patients)
    rows = np.flatnonzero(pool.recurred)[:cases], np.flatnonzero(~pool.recurred)[: patients - cases]
    return pool[np.sort(np.concatenate(rows))]


def draw_population(patients: int, rng: Generator, rule: Rule) -> DrawnCohort:
    truth, stabilized = _true_courses(patients, rng)
    risk = expit(rule.intercept + rule.scale * _risk_terms(truth) @ rule.weights)
    pairs = pairs_among(truth.present)
    flipped = pairs & (rng.random(pairs.shape) < _FLIPPED_SHARE)
    return DrawnCohort(_as_recorded(truth, rng), flipped, stabilized, risk, rng.random(patients) < risk)


def _true_courses(patients: int, rng: Generator) -> tuple[Courses, Bools]:
    shape = patients, MAX_EPISODES
    shared, own = rng.normal(size=(patients, 1)), rng.normal(size=(4, patients, 1))
    propensity, resistance, lapsing, fragility = (
        np.sqrt(_TRAIT_CORRELATION) * shared + np.sqrt(1 - _TRAIT_CORRELATION) * own
    )
    episodes = MIN_EPISODES + rng.binomial(MAX_EPISODES - MIN_EPISODES, expit(0.8 * propensity - 0.2))
    present = np.arange(MAX_EPISODES) < episodes

    bipolar_i = (rng.random(patients) < _BIPOLAR_I_SHARE).astype(int)
    polarity = (rng.random((*shape, 1)) > _POLARITY_SHARES.cumsum(axis=1)[bipolar_i, None, :-1]).sum(axis=-1)
    usual_severity = expit(0.3 * resistance + np.array([0.0, 0.5, -0.7, 0.4])[polarity])
    usual_rhythm = expit(0.6 * fragility - 0.45)
    measures = np.stack(
        [
            rng.beta(8 * usual_severity, 8 * (1 - usual_severity)),
            (_MEDIAN_DURATION_DAYS[polarity] * rng.lognormal(0.1 * resistance, 0.5, shape)).clip(7, 365),
            (_MEDIAN_INTERVAL_DAYS * rng.lognormal(-0.35 * propensity, 0.55, shape)).clip(30, 1825),
            rng.beta(10 * usual_rhythm, 10 * (1 - usual_rhythm), shape),
            np.full(shape, np.nan),  # nobody in the paper wears a wristband
        ],
        axis=-1,
    )
    measures[~present] = measures[:, 0, 2] = np.nan

    changed = present & (rng.random(shape) < expit(0.7 * resistance + 0.5 * lapsing - 0.6))
    changed[:, 0] = False
    stabilized = rng.random(patients) < expit(1.1 - 0.8 * lapsing[:, 0])
    return Courses(np.where(present, polarity, NO_EPISODE), measures, changed), stabilized


def _risk_terms(truth: Courses) -> Float64s:
    """Burden, short recent intervals, recent severity, both counts of edges, and their product."""
    severity, _, interval_days, rhythm, _ = np.moveaxis(truth.measures, -1, 0)
    episodes = truth.present.sum(axis=1)
    last_two = np.arange(len(episodes))[:, None], episodes[:, None] - [2, 1]
    changes = truth.regimen_changed.sum(axis=1) / 2
    disruptions = pairs_among(rhythm > _UNSTABLE_RHYTHM).sum(axis=(1, 2)) / 7
    return np.column_stack(
        [
            (episodes - 7) / 1.5,
            -np.log(interval_days[last_two] / _MEDIAN_INTERVAL_DAYS).mean(axis=1) / 0.5,
            (severity[last_two].mean(axis=1) - 0.5) / 0.15,
            changes,
            disruptions,
            changes * disruptions,
        ]
    )


def _as_recorded(truth: Courses, rng: Generator) -> Courses:
    measures, noise = truth.measures.copy(), rng.normal(size=truth.measures.shape)
    for column, sd in ((0, _RATING_NOISE_SD), (3, _RHYTHM_NOISE_SD)):
        measures[..., column] = (measures[..., column] + sd * noise[..., column]).clip(0, 1)
    measures[..., 1:3] *= np.exp(_TIMING_NOISE_LOG_SD * noise[..., 1:3])
    measures[rng.random(measures.shape) < _MISSING_SHARE] = np.nan
    return Courses(truth.polarity, measures, truth.regimen_changed)


@dataclass(frozen=True)
class ReproductionPlan:
    effort: Effort = field(default_factory=Effort)
    splits: int = 5
    seed: int = 42
    patients: int = PAPER_PATIENTS
    fresh_patients: int = 20_000
    resamples: int = 1000


class Trial(NamedTuple):
    split: int = 0
    relations_matter: bool = True


@dataclass(frozen=True)
class World:
    splits: dict[str, Split]
    encoder: Encoder
    cohorts: dict[Group, DrawnCohort]
    cases: dict[Group, LandmarkCases]


@lru_cache(maxsize=1)  # trials come in order
def build_world(plan: ReproductionPlan, trial: Trial) -> World:
    rule = RELATIONS_MATTER if trial.relations_matter else RELATIONS_IDLE
    cohort = draw_cohort(plan.patients, plan.seed, rule)
    strata = {f"paper-{row:04}": (int(recurred),) for row, recurred in enumerate(cohort.recurred)}
    splits = split_patients(strata, plan.seed + trial.split)
    split_of_row = np.array([splits[patient_id] for patient_id in strata])
    cohorts: dict[Group, DrawnCohort] = {
        split: cohort[np.flatnonzero(split_of_row == split)] for split in SHARES
    }
    cohorts["fresh"] = draw_cohort(plan.fresh_patients, (plan.seed, 1), rule)
    encoder = Encoder.fit(cohorts["training"].courses)
    return World(splits, encoder, cohorts, {group: _cases(own, encoder) for group, own in cohorts.items()})


def _cases(cohort: DrawnCohort, encoder: Encoder) -> LandmarkCases:
    count = len(cohort.recurred)
    graphs = encoder.graphs(cohort.courses, cohort.flipped)
    return LandmarkCases(graphs, cohort.recurred, np.ones(count), np.arange(count))
