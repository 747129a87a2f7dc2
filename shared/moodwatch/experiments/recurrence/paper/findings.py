"""Every figure of the reproduction, as `metrics.json` holds it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from moodwatch.arrays import Bools, Float64s
from moodwatch.experiments.recurrence.paper.criteria import Criteria, measure_criteria
from moodwatch.experiments.recurrence.paper.entrants import PAPER_MODELS, Outcome
from moodwatch.experiments.recurrence.paper.published import SUBGROUP_AUC
from moodwatch.experiments.recurrence.paper.scoring import (
    Scores,
    auc_of,
    comparators_beaten,
    oracle_auc,
    score_models,
)
from moodwatch.experiments.recurrence.paper.worlds import Group, Plan, Trial, World, build_world
from moodwatch.experiments.recurrence.selection import best_f1_threshold, choose
from moodwatch.metrics import Bootstrap, Estimate, decision_curve, statistics as metrics
from moodwatch.models.recurrence import CANDIDATES, RELATIONS, Candidate, Ensemble, Setting

THRESHOLDS = np.linspace(0.05, 0.7, 27)
Outcomes = Mapping[Trial, Mapping[str, Outcome]]
_TESTED: tuple[Group, ...] = ("test", "fresh")


@dataclass(frozen=True)
class Repeat:
    """One trial's AUCs."""

    oracle_auc: float
    test_auc: dict[str, float]
    fresh_auc: dict[str, float]
    comparators_beaten: int
    served: Candidate


@dataclass(frozen=True)
class Subgroup:
    patients: int
    recurrences: int
    auc: Estimate


@dataclass(frozen=True)
class Findings:
    # These four are of the first split, on the fresh patients.
    oracle_auc: float
    served_auc: float
    rgcn_auc: float
    served: Candidate
    simulated: bool
    plan: Plan
    prevalence: float
    patients: dict[Group, int]
    scores: dict[Group, dict[str, Scores]]
    settings: dict[str, Setting | None]
    rgcn_thresholds: dict[str, float]
    net_benefit: dict[str, Float64s]  # on the fresh patients, at `THRESHOLDS`
    message_shares: dict[str, dict[str, float]]
    criteria: dict[str, Criteria]
    subgroups: dict[Group, dict[str, Subgroup]]
    repeats: list[Repeat]
    relations_idle: Repeat

    def over_splits(self, name: str) -> Float64s:
        return np.array([repeat.fresh_auc[name] for repeat in self.repeats])


def gather(plan: Plan, outcomes: Outcomes, rgcn: Ensemble) -> Findings:
    repeats = [_repeat(plan, Trial(split), outcomes) for split in range(plan.splits)]
    idle = _repeat(plan, Trial(relations_matter=False), outcomes)
    world, first, aucs = build_world(plan, Trial()), outcomes[Trial()], repeats[0].fresh_auc
    samples = {group: Bootstrap(world.cases[group].patient, plan.resamples) for group in _TESTED}
    validation, test, fresh = (world.cases[group] for group in ("validation", "test", "fresh"))
    return Findings(
        oracle_auc=repeats[0].oracle_auc,
        served_auc=aucs[repeats[0].served],
        rgcn_auc=aucs["rgcn"],
        served=repeats[0].served,
        simulated=True,
        plan=plan,
        prevalence=sum(int(own.recurred.sum()) for own in world.cases.values() if own is not fresh)
        / plan.patients,
        patients={group: len(own.recurred) for group, own in world.cases.items()},
        scores={group: score_models(first, world, group, samples[group]) for group in _TESTED},
        settings={name: outcome.setting for name, outcome in first.items()},
        rgcn_thresholds={
            "score": best_f1_threshold(validation.recurred, first["rgcn"].score("validation")),
            "risk": best_f1_threshold(validation.recurred, first["rgcn"].risk("validation")),
        },
        net_benefit={
            name: decision_curve(fresh.recurred, first[name].risk("fresh"), THRESHOLDS).y
            for name in PAPER_MODELS
        },
        message_shares={
            name: dict(zip(RELATIONS, rgcn.message_shares(graphs).tolist(), strict=True))
            for name, graphs in {"all": test.graphs, "recurred": test.graphs[test.recurred]}.items()
        },
        criteria={name: measure_criteria(first[name], world) for name in (*PAPER_MODELS, "logistic")},
        subgroups={group: _subgroups(first["rgcn"], world, group, samples[group]) for group in _TESTED},
        repeats=repeats,
        relations_idle=idle,
    )


def _repeat(plan: Plan, trial: Trial, outcomes: Outcomes) -> Repeat:
    world, own = build_world(plan, trial), outcomes[trial]
    return Repeat(
        oracle_auc(world),
        {name: auc_of(outcome, world, "test") for name, outcome in own.items()},
        {name: auc_of(outcome, world, "fresh") for name, outcome in own.items()},
        comparators_beaten(own, world, plan.resamples),
        choose({name: own[name].logits["validation"] for name in CANDIDATES}, world.cases["validation"]),
    )


def _subgroups(outcome: Outcome, world: World, group: Group, sample: Bootstrap) -> dict[str, Subgroup]:
    """Frequent means above the training patients' median."""
    cases = world.cases[group]
    episodes, changes, _ = (
        cases.graphs.edge_counts > np.median(world.cases["training"].graphs.edge_counts, axis=0)
    ).T
    stabilized = world.cohorts[group].stabilized
    members: dict[str, Bools] = dict(zip(SUBGROUP_AUC, (changes, episodes, ~stabilized), strict=True))
    members |= {
        "Few medication changes": ~changes,
        "Few episodes": ~episodes,
        "On a mood stabilizer": stabilized,
    }
    auc = metrics.auroc(cases.recurred, outcome.risk(group))
    return {
        name: Subgroup(
            int(own.sum()), int(cases.recurred[own].sum()), sample.estimate(metrics.among(own, auc))
        )
        for name, own in members.items()
    }
