"""A world is one cohort under one split, with the fresh patients that no model of it has seen."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from moodwatch.experiments.recurrence import generator
from moodwatch.experiments.recurrence.generator import Cohort, draw_cohort
from moodwatch.models import SHARES, Split, split_patients
from moodwatch.models.recurrence import Cases, Effort, Encoder

Group = Split | Literal["fresh"]


@dataclass(frozen=True)
class Plan:
    effort: Effort = field(default_factory=Effort)
    splits: int = 5
    seed: int = 42
    patients: int = generator.PAPER_PATIENTS
    fresh_patients: int = 20_000
    resamples: int = 1000


class Trial(NamedTuple):
    split: int = 0
    relations_matter: bool = True


@dataclass(frozen=True)
class World:
    splits: dict[str, Split]
    encoder: Encoder
    cohorts: dict[Group, Cohort]
    cases: dict[Group, Cases]


@lru_cache(maxsize=1)  # trials come in order
def build_world(plan: Plan, trial: Trial) -> World:
    rule = generator.RELATIONS_MATTER if trial.relations_matter else generator.RELATIONS_IDLE
    cohort = draw_cohort(plan.patients, plan.seed, rule)
    strata = {f"paper-{row:04}": (int(recurred),) for row, recurred in enumerate(cohort.recurred)}
    splits = split_patients(strata, plan.seed + trial.split)
    split_of_row = np.array([splits[patient_id] for patient_id in strata])
    cohorts: dict[Group, Cohort] = {split: cohort[np.flatnonzero(split_of_row == split)] for split in SHARES}
    cohorts["fresh"] = draw_cohort(plan.fresh_patients, (plan.seed, 1), rule)
    encoder = Encoder.fit(cohorts["training"].courses)
    return World(splits, encoder, cohorts, {group: _cases(own, encoder) for group, own in cohorts.items()})


def _cases(cohort: Cohort, encoder: Encoder) -> Cases:
    count = len(cohort.recurred)
    graphs = encoder.graphs(cohort.courses, cohort.flipped)
    return Cases(graphs, cohort.recurred, np.ones(count), np.arange(count))
