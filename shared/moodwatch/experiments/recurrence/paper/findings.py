"""Every figure of the reproduction, as `metrics.json` holds it."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import log

import numpy as np

from moodwatch.arrays import Bools, Float64s
from moodwatch.experiments.recurrence.paper.entrants import COMPARATORS, PAPER_MODELS, EntrantResult
from moodwatch.experiments.recurrence.paper.published import SUBGROUP_AUC
from moodwatch.experiments.recurrence.paper.worlds import Group, ReproductionPlan, Trial, World, build_world
from moodwatch.experiments.recurrence.trainer import best_f1_threshold, choose
from moodwatch.metrics import Bootstrap, Difference, Estimate, curves, holm, statistics
from moodwatch.models.recurrence import CANDIDATES, RELATIONS, Candidate, GnnEnsemble, Setting

# The paper never gives its effective count. Its BIC of 302.8 on 105 patients implies about this many.
EQUAL_PARAMETERS = 40
THRESHOLDS = np.linspace(0.05, 0.7, 27)
Outcomes = Mapping[Trial, Mapping[str, EntrantResult]]
_TESTED: tuple[Group, ...] = ("test", "fresh")


@dataclass(frozen=True)
class EntrantFigures:
    auc: Estimate
    f1: Estimate
    sensitivity: Estimate
    specificity: Estimate
    brier: Estimate
    unscaled_brier: Estimate
    calibration_error: float | None
    # The R-GCN's figure less this model's.
    auc_gap: Difference
    log_loss_gap: Difference


def score_models(
    outcomes: Mapping[str, EntrantResult], world: World, group: Group, sample: Bootstrap
) -> dict[str, EntrantFigures]:
    recurred, reference = world.cases[group].recurred, outcomes["rgcn"].risk(group)
    reference_auc, reference_loss = (
        statistics.auroc(recurred, reference),
        statistics.log_loss(recurred, reference),
    )

    def score(outcome: EntrantResult) -> EntrantFigures:
        risk = outcome.risk(group)
        flagged = risk >= best_f1_threshold(world.cases["validation"].recurred, outcome.risk("validation"))
        auc = statistics.auroc(recurred, risk)
        return EntrantFigures(
            auc=sample.estimate(auc),
            f1=sample.estimate(statistics.f1(recurred, flagged)),
            sensitivity=sample.estimate(statistics.sensitivity(recurred, flagged)),
            specificity=sample.estimate(statistics.specificity(recurred, flagged)),
            brier=sample.estimate(statistics.brier(recurred, risk)),
            unscaled_brier=sample.estimate(statistics.brier(recurred, outcome.score(group))),
            calibration_error=statistics.ece(recurred, risk).value(),
            auc_gap=sample.difference(reference_auc, auc),
            log_loss_gap=sample.difference(reference_loss, statistics.log_loss(recurred, risk)),
        )

    return {name: score(outcome) for name, outcome in outcomes.items()}


def auc_of(outcome: EntrantResult, world: World, group: Group) -> float:
    return statistics.auroc(world.cases[group].recurred, outcome.risk(group)).value() or 0.0


def oracle_auc(world: World) -> float:
    fresh = world.cohorts["fresh"]
    return statistics.auroc(fresh.recurred, fresh.true_risk).value() or 0.0


def comparators_beaten(outcomes: Mapping[str, EntrantResult], world: World, resamples: int) -> int:
    """How many the test patients show the R-GCN's AUC to exceed, at 5% after Holm's correction."""
    test = world.cases["test"]
    sample = Bootstrap(test.patient, resamples)
    ours, *theirs = (
        statistics.auroc(test.recurred, outcomes[name].risk("test")) for name in ("rgcn", *COMPARATORS)
    )
    gaps = [sample.difference(ours, other) for other in theirs]
    corrected = holm([gap.p_value for gap in gaps])
    return sum((gap.value or 0) > 0 and (p or 1) < 0.05 for gap, p in zip(gaps, corrected, strict=True))


@dataclass(frozen=True)
class Criteria:
    """The paper's Bayesian comparison. The report says why its assumptions do not hold."""

    parameters: int
    test_bic: float  # as the paper: on the test patients, with `EQUAL_PARAMETERS`
    training_bic: float  # as defined: on the training patients, with the real count
    waic: float  # on the test patients, with the members standing in for a posterior


def measure_criteria(outcome: EntrantResult, world: World) -> Criteria:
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
class PaperFindings:
    # These four are of the first split, on the fresh patients.
    oracle_auc: float
    served_auc: float
    rgcn_auc: float
    served: Candidate
    simulated: bool
    plan: ReproductionPlan
    prevalence: float
    patients: dict[Group, int]
    scores: dict[Group, dict[str, EntrantFigures]]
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


def gather(plan: ReproductionPlan, outcomes: Outcomes, rgcn: GnnEnsemble) -> PaperFindings:
    repeats = [_repeat(plan, Trial(split), outcomes) for split in range(plan.splits)]
    idle = _repeat(plan, Trial(relations_matter=False), outcomes)
    world, first, aucs = build_world(plan, Trial()), outcomes[Trial()], repeats[0].fresh_auc
    samples = {group: Bootstrap(world.cases[group].patient, plan.resamples) for group in _TESTED}
    validation, test, fresh = (world.cases[group] for group in ("validation", "test", "fresh"))
    return PaperFindings(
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
            name: curves.decision_curve(fresh.recurred, first[name].risk("fresh"), THRESHOLDS).y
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


def _repeat(plan: ReproductionPlan, trial: Trial, outcomes: Outcomes) -> Repeat:
    world, own = build_world(plan, trial), outcomes[trial]
    return Repeat(
        oracle_auc(world),
        {name: auc_of(outcome, world, "test") for name, outcome in own.items()},
        {name: auc_of(outcome, world, "fresh") for name, outcome in own.items()},
        comparators_beaten(own, world, plan.resamples),
        choose({name: own[name].logits["validation"] for name in CANDIDATES}, world.cases["validation"]),
    )


def _subgroups(outcome: EntrantResult, world: World, group: Group, sample: Bootstrap) -> dict[str, Subgroup]:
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
    auc = statistics.auroc(cases.recurred, outcome.risk(group))
    return {
        name: Subgroup(
            int(own.sum()), int(cases.recurred[own].sum()), sample.estimate(statistics.among(own, auc))
        )
        for name, own in members.items()
    }
