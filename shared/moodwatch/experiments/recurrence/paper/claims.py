"""The paper's claims, each judged by a fixed rule on this run's figures."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from moodwatch.experiments.recurrence.paper import published
from moodwatch.experiments.recurrence.paper.entrants import COMPARATORS
from moodwatch.experiments.recurrence.paper.findings import PaperFindings, log10_bayes_factor
from moodwatch.models.recurrence import RELATIONS

Verdict = Literal["Holds", "In part", "Does not hold"]
# AUCs closer than this count as level.
LEVEL_AUC = 0.01


@dataclass(frozen=True)
class Claim:
    claim: str
    verdict: Verdict
    evidence: str


def judge(findings: PaperFindings) -> list[Claim]:
    judges = (
        _auc,
        _lead,
        _labels,
        _architecture,
        _test_size,
        _brier,
        _benefit,
        _ablation,
        _norms,
        _bayes,
        _subgroups,
    )
    return [judge(findings) for judge in judges]


def _verdict(fully: object, partly: object = False) -> Verdict:
    return "Holds" if fully else "In part" if partly else "Does not hold"


def _auc(f: PaperFindings) -> Claim:
    theirs, low, _ = published.SCORES["auc"]
    ours = f.over_splits("rgcn").mean()
    return Claim(
        "The R-GCN reaches an AUC of about 0.82.",
        _verdict(ours > theirs - 2 * LEVEL_AUC, ours > low),
        f"It averages {ours:.3f}, where the true risk has {f.oracle_auc:.3f}. The level follows from the"
        " generator's constants, which the paper does not give.",
    )


def _lead(f: PaperFindings) -> Claim:
    leads = f.over_splits("rgcn") - np.max([f.over_splits(name) for name in COMPARATORS], axis=0)
    return Claim(
        "It beats all five comparators, by about 0.08.",
        _verdict(leads.mean() > 0.08 - 2 * LEVEL_AUC and leads.min() > 0, leads.mean() > LEVEL_AUC),
        f"It leads the best of them by {leads.mean():.3f} on average, and is ahead in {np.sum(leads > 0)} of"
        f" {len(leads)} splits.",
    )


def _labels(f: PaperFindings) -> Claim:
    loss = np.mean(f.over_splits("rgcn") - f.over_splits("shuffled"))
    idle = f.relations_idle.fresh_auc
    lead = idle["rgcn"] - max(idle[name] for name in COMPARATORS)
    return Claim(
        "Its lead comes from the relation labels.",
        _verdict(loss > LEVEL_AUC > lead, loss > LEVEL_AUC),
        f"Shuffling them changes its AUC by {-loss:+.3f}; a doubled edge still shows a change of medication."
        f" Where relations do not matter, its lead is {lead:+.3f}.",
    )


def _architecture(f: PaperFindings) -> Claim:
    ours, sage, counts, logistic = (
        f.over_splits(name).mean() for name in ("rgcn", "informed_sage", "edge_counts", "logistic")
    )
    return Claim(
        "Using that information takes a relational network.",
        _verdict(ours > max(sage, counts, logistic) + LEVEL_AUC),
        f"Against its {ours:.3f}, GraphSAGE with medication changes as a node feature has {sage:.3f}, and"
        f" logistic regression {counts:.3f} on three edge counts or {logistic:.3f} with the nodes' means.",
    )


def _test_size(f: PaperFindings) -> Claim:
    shown = sum(repeat.comparators_beaten == len(COMPARATORS) for repeat in f.repeats)
    aucs = [repeat.test_auc["rgcn"] for repeat in f.repeats]
    return Claim(
        "One test on 105 patients shows that lead.",
        _verdict(shown >= 0.8 * len(aucs), shown >= 0.5 * len(aucs)),
        f"Paired tests put it ahead of all five in {shown} of {len(aucs)} splits. Its test AUC runs from"
        f" {min(aucs):.3f} to {max(aucs):.3f}.",
    )


def _brier(f: PaperFindings) -> Claim:
    scores = f.scores["fresh"]
    ours, theirs = scores["rgcn"], [scores[name] for name in COMPARATORS]
    brier, best = ours.brier.value or 1, min(other.brier.value or 1 for other in theirs)
    error, least = ours.calibration_error or 0, min(other.calibration_error or 0 for other in theirs)
    return Claim(
        "It has the lowest Brier score, and so the best calibration.",
        _verdict(brier < best and error <= least, brier < best),
        f"In the first split, after recalibration, its Brier score is {brier:.3f} against {best:.3f} at"
        f" best, and its calibration error {error:.3f} against {least:.3f}. Unscaled, its Brier score is"
        f" {ours.unscaled_brier.value:.3f}.",
    )


def _benefit(f: PaperFindings) -> Claim:
    is_best = f.net_benefit["rgcn"] >= np.max([f.net_benefit[name] for name in COMPARATORS], axis=0)
    return Claim(
        "It has the highest net benefit across thresholds.",
        _verdict(is_best.mean() >= 0.9, is_best.mean() >= 0.5),
        f"In the first split no comparator exceeds it at {is_best.sum()} of {len(is_best)} thresholds from"
        " 5% to 70%.",
    )


def _drops(f: PaperFindings) -> dict[str, float]:
    """Largest first."""
    drops = {
        name: float(np.mean(f.over_splits("rgcn") - f.over_splits(f"without_{name}"))) for name in RELATIONS
    }
    return dict(sorted(drops.items(), key=lambda pair: -pair[1]))


def _ablation(f: PaperFindings) -> Claim:
    drops = _drops(f)
    leads = next(iter(drops)) == "pharmacological"
    return Claim(
        "Every relation helps: medication most, then rhythm, then time.",
        _verdict(leads and drops["rhythm"] > drops["temporal"] > LEVEL_AUC, leads),
        f"The AUC lost without each is: {_listed(drops, 3)}.",
    )


def _norms(f: PaperFindings) -> Claim:
    shares = dict(sorted(f.message_shares["all"].items(), key=lambda pair: -pair[1]))
    return Claim(
        "Message norms agree with the ablation.",
        _verdict([*shares] == [*_drops(f)], [*shares][-1] == [*_drops(f)][-1]),
        f"Their shares in the first split are: {_listed(shares, 2)}.",
    )


def _bayes(f: PaperFindings) -> Claim:
    ours, theirs = f.criteria["rgcn"], [f.criteria[name] for name in COMPARATORS]
    equal = min(log10_bayes_factor(ours.test_bic, other.test_bic) for other in theirs)
    real = min(log10_bayes_factor(ours.training_bic, other.training_bic) for other in theirs)
    decisive = published.DECISIVE_LOG10_BAYES_FACTOR
    return Claim(
        "Bayes factors favor it decisively, even at the cost of its parameters.",
        _verdict(min(equal, real) > decisive, equal > decisive),
        f"The least log10 Bayes factor is {equal:.2f} with equal parameter counts, which cancels that cost,"
        f" and {real:,.0f} with the real counts. Decisive is above {decisive}.",
    )


def _subgroups(f: PaperFindings) -> Claim:
    aucs = {name: subgroup.auc.value or 0 for name, subgroup in f.subgroups["fresh"].items()}
    pairs = [(aucs[f"Frequent {what}"], aucs[f"Few {what}"]) for what in ("medication changes", "episodes")]
    return Claim(
        "It does best where changes of medication and episodes are frequent.",
        _verdict(
            all(frequent > max(few, f.rgcn_auc) + LEVEL_AUC for frequent, few in pairs),
            any(frequent > few + LEVEL_AUC for frequent, few in pairs),
        ),
        "In the first split its AUC is {:.3f} with frequent changes and {:.3f} with few, {:.3f} with frequent"
        " episodes and {:.3f} with few, and {:.3f} over all.".format(*pairs[0], *pairs[1], f.rgcn_auc),
    )


def _listed(figures: dict[str, float], digits: int) -> str:
    return ", ".join(f"{name} {figure:z.{digits}f}" for name, figure in figures.items())
