"""How each model did on one group of patients, and how it stands against the R-GCN."""

from collections.abc import Mapping
from dataclasses import dataclass

from moodwatch.experiments.recurrence.paper.entrants import COMPARATORS, Outcome
from moodwatch.experiments.recurrence.paper.worlds import Group, World
from moodwatch.experiments.recurrence.selection import best_f1_threshold
from moodwatch.metrics import Bootstrap, Difference, Estimate, holm, statistics as metrics


@dataclass(frozen=True)
class Scores:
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
    outcomes: Mapping[str, Outcome], world: World, group: Group, sample: Bootstrap
) -> dict[str, Scores]:
    recurred, reference = world.cases[group].recurred, outcomes["rgcn"].risk(group)
    reference_auc, reference_loss = metrics.auroc(recurred, reference), metrics.log_loss(recurred, reference)

    def score(outcome: Outcome) -> Scores:
        risk = outcome.risk(group)
        flagged = risk >= best_f1_threshold(world.cases["validation"].recurred, outcome.risk("validation"))
        auc = metrics.auroc(recurred, risk)
        return Scores(
            auc=sample.estimate(auc),
            f1=sample.estimate(metrics.f1(recurred, flagged)),
            sensitivity=sample.estimate(metrics.sensitivity(recurred, flagged)),
            specificity=sample.estimate(metrics.specificity(recurred, flagged)),
            brier=sample.estimate(metrics.brier(recurred, risk)),
            unscaled_brier=sample.estimate(metrics.brier(recurred, outcome.score(group))),
            calibration_error=metrics.ece(recurred, risk).value(),
            auc_gap=sample.difference(reference_auc, auc),
            log_loss_gap=sample.difference(reference_loss, metrics.log_loss(recurred, risk)),
        )

    return {name: score(outcome) for name, outcome in outcomes.items()}


def auc_of(outcome: Outcome, world: World, group: Group) -> float:
    return metrics.auroc(world.cases[group].recurred, outcome.risk(group)).value() or 0.0


def oracle_auc(world: World) -> float:
    fresh = world.cohorts["fresh"]
    return metrics.auroc(fresh.recurred, fresh.true_risk).value() or 0.0


def comparators_beaten(outcomes: Mapping[str, Outcome], world: World, resamples: int) -> int:
    """How many the test patients show the R-GCN's AUC to exceed, at 5% after Holm's correction."""
    test = world.cases["test"]
    sample = Bootstrap(test.patient, resamples)
    ours, *theirs = (
        metrics.auroc(test.recurred, outcomes[name].risk("test")) for name in ("rgcn", *COMPARATORS)
    )
    gaps = [sample.difference(ours, other) for other in theirs]
    corrected = holm([gap.p_value for gap in gaps])
    return sum((gap.value or 0) > 0 and (p or 1) < 0.05 for gap, p in zip(gaps, corrected, strict=True))
