"""Paired tests, a replay's model against each baseline, and its main figures in each subgroup.

The classical tests take rows as independent, so they stand beside the bootstrap.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.stats import binomtest, norm, rankdata

from moodwatch.arrays import Bools, Float64s
from moodwatch.metrics import statistics
from moodwatch.metrics.bootstrap import Difference
from moodwatch.metrics.cohort import ScoredCohort
from moodwatch.metrics.onsets import daily_risks, ranking, scored_years, sensitivity, yearly_rate
from moodwatch.metrics.outcomes import NOT_RECORDED
from moodwatch.metrics.states import StateForecasts

Comparison = dict[str, Any]
MAX_GROUPS = 12  # of one factor; the smallest beyond that are pooled
_POOLED = "all others"


def delong_p(happened: Bools, first: Float64s, second: Float64s) -> float | None:
    """The two-sided p-value that two risks have the same AUROC (DeLong and others, 1988)."""
    if min(np.count_nonzero(happened), np.count_nonzero(~happened)) < 2:
        return None
    of_events, of_others = (
        _share_outranked(first, side) - _share_outranked(second, side) for side in (happened, ~happened)
    )
    variance = of_events.var(ddof=1) / len(of_events) + of_others.var(ddof=1) / len(of_others)
    if variance == 0:
        return None if of_events.any() else 1.0
    return float(2 * norm.sf(abs(of_events.mean()) / np.sqrt(variance)))


def mcnemar_p(first_right: Bools, second_right: Bools) -> float:
    """The exact two-sided p-value that two classifiers are right equally often."""
    wins, losses = (
        int(np.sum(a & ~b)) for a, b in ((first_right, second_right), (second_right, first_right))
    )
    return float(binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Corrects one family of comparisons. None stays None and is not counted."""
    known = np.sort([p for p in p_values if p is not None])
    corrected = np.maximum.accumulate(known * np.arange(len(known), 0, -1)).clip(max=1)
    return [None if p is None else float(corrected[known.searchsorted(p)]) for p in p_values]


def _share_outranked(risk: Float64s, side: Bools) -> Float64s:
    """For each row of `side`, the share of the other rows with a lower risk. Ties count half."""
    return np.asarray((rankdata(risk)[side] - rankdata(risk[side])) / np.count_nonzero(~side))


def compare_with_baselines(cohort: ScoredCohort, forecasts: StateForecasts | None) -> list[Comparison]:
    found = [*_of_alerts(cohort), *_of_risks(cohort), *(_of_states(forecasts) if forecasts else ())]
    found = [comparison for comparison in found if comparison["difference"].value is not None]
    corrected = holm([comparison["difference"].p_value for comparison in found])
    return [comparison | {"holm_p_value": p} for comparison, p in zip(found, corrected, strict=True)]


def _comparison(
    figure: str, baseline: str, difference: Difference, test: str | None = None, p: float | None = None
) -> Comparison:
    return {"figure": figure, "baseline": baseline, "difference": difference, "test": test, "test_p_value": p}


def _of_alerts(cohort: ScoredCohort) -> Iterator[Comparison]:
    own, difference = cohort.verdicts["model"], cohort.sample.difference
    yield _comparison(
        "sensitivity", "random", difference(own.sensitivity, cohort.verdicts["random"].sensitivity)
    )
    if other := cohort.verdicts.get("detector"):
        gap = difference(own.sensitivity, other.sensitivity)
        yield _comparison("sensitivity", "detector", gap, "McNemar", mcnemar_p(own.caught, other.caught))
        gap = difference(own.false_per_year, other.false_per_year)
        yield _comparison("false_alerts_per_patient_year", "detector", gap)


def _of_risks(cohort: ScoredCohort) -> Iterator[Comparison]:
    risks, at_risk = daily_risks(cohort), cohort.at_risk
    risk = risks.pop("model")
    own = ranking(cohort, risk)
    for baseline, other in risks.items():
        gaps = {name: cohort.sample.difference(own[name], m) for name, m in ranking(cohort, other).items()}
        p = delong_p(cohort.happened[at_risk], risk[at_risk], other[at_risk])
        yield _comparison("auroc", baseline, gaps["auroc"], "DeLong", p)
        yield _comparison("auprc", baseline, gaps["auprc"])


def _of_states(forecasts: StateForecasts) -> Iterator[Comparison]:
    own = forecasts.of_model()
    gaps = {name: forecasts.sample.difference(own[name], m) for name, m in forecasts.of_record().items()}
    p = mcnemar_p(forecasts.right, forecasts.on_record == forecasts.truth)
    yield _comparison("accuracy", "state_on_record", gaps["accuracy"], "McNemar", p)
    yield _comparison("macro_f1", "state_on_record", gaps["macro_f1"])


def subgroup_figures(cohort: ScoredCohort, forecasts: StateForecasts | None) -> dict[str, dict[str, Any]]:
    own, monitored, years = cohort.verdicts["model"], cohort.scores["monitored"], scored_years(cohort)
    auroc, estimate = ranking(cohort, cohort.days.risk)["auroc"], cohort.sample.estimate

    def figures(members: list[int]) -> dict[str, Any]:
        rows = np.isin(cohort.days.patient, members)
        found = {
            "patients": len(members),
            "scored_share": estimate(
                statistics.sensitivity(rows & monitored, np.isfinite(cohort.scores["risk"]))
            ),
            "alerts_per_patient_year": yearly_rate(cohort, cohort.alerted * rows, years * rows),
        }
        if cohort.source:
            found |= {
                "onsets": np.count_nonzero(cohort.days.onsets & rows),
                "sensitivity": sensitivity(cohort, own, rows),
                "false_alerts_per_patient_year": yearly_rate(
                    cohort, own.false_alerts * rows, own.well_years * rows
                ),
                "auroc": estimate(statistics.among(rows, auroc)),
            }
        if forecasts:
            accuracy = statistics.sensitivity(np.isin(forecasts.patient, members), forecasts.right)
            found["state_accuracy"] = forecasts.sample.estimate(accuracy)
        return found

    return {
        factor: {group: figures(members) for group, members in groups.items()}
        for factor in cohort.outcomes[0].groups
        if (groups := _members(cohort, factor)).keys() != {NOT_RECORDED}
    }


def _members(cohort: ScoredCohort, factor: str) -> dict[str, list[int]]:
    own_groups = [outcome.groups[factor] for outcome in cohort.outcomes]
    sizes = Counter(group for groups in own_groups for group in sorted(groups))
    largest = {group for group, _ in sizes.most_common(MAX_GROUPS)}
    members: dict[str, list[int]] = {}
    for patient, groups in enumerate(own_groups):
        for group in {group if group in largest else _POOLED for group in groups}:
            members.setdefault(group, []).append(patient)
    # "under 30" comes before "30 to 44", and what is no real group comes last.
    order = sorted(
        members, key=lambda g: (g in (NOT_RECORDED, _POOLED), not g.startswith("under "), g.lower(), g)
    )
    return {group: members[group] for group in order}
