"""Proposes the threshold for a budget of onset alerts a patient-year. It reads no labels."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from moodwatch.metrics.alerting import MOST_SHARE_ABOVE, onset_alerts, rounded_threshold
from moodwatch.metrics.bootstrap import Estimate
from moodwatch.metrics.cohort import ScoredCohort
from moodwatch.metrics.onsets import scored_years, yearly_rate

# A budget that allows fewer alerts than this in the whole study gives only a rough threshold.
FEW_ALERTS_TO_JUDGE = 10
_STEPS, _HALVINGS = 24, 6
Verdict = Literal["met", "rough", "too_little_data", "cannot_be_met", "no_alerts", "several_models"]


@dataclass(frozen=True)
class Proposal:
    budget: float
    verdict: Verdict
    scored_patient_years: float = 0.0
    threshold: float | None = None
    # What that threshold gives. Where the budget cannot be met, what the strictest that alerts at all does.
    alerts: int | None = None
    alerts_per_patient_year: Estimate | None = None


def propose_threshold(cohort: ScoredCohort | None, budget: float) -> Proposal:
    """Lowers the threshold until just before the model's onset alerts first exceed the budget.

    It never looks further. A much lower threshold gives few alerts too, but only by leaving them open.
    Each threshold is rounded before it is tried, so the one that is printed is the one that was judged.
    """
    if cohort is None:
        return Proposal(budget, "too_little_data")
    years = float(scored_years(cohort).sum())
    if len(cohort.scorers) > 1:
        return Proposal(budget, "several_models", years)
    if budget * years < 1:
        return Proposal(budget, "too_little_data", years)

    @cache
    def alerts_at(threshold: float) -> int:
        return int(onset_alerts(cohort.days, threshold).sum())

    within, over = None, None
    for threshold in _candidates(cohort):
        if alerts_at(threshold) / years > budget:
            over = threshold
            break
        within = threshold
    for _ in range(_HALVINGS):
        if within and over:
            middle = rounded_threshold((within + over) / 2)
            within, over = (within, middle) if alerts_at(middle) / years > budget else (middle, over)

    # To alert for nobody keeps to any budget, and is not what was asked for.
    chosen = within if within and alerts_at(within) else None
    if not (shown := chosen or over):
        return Proposal(budget, "no_alerts", years)
    rate = yearly_rate(cohort, onset_alerts(cohort.days, shown), scored_years(cohort))
    is_rough = budget * years < FEW_ALERTS_TO_JUDGE
    verdict: Verdict = "cannot_be_met" if chosen is None else "rough" if is_rough else "met"
    return Proposal(budget, verdict, years, chosen, alerts_at(shown), rate)


def _candidates(cohort: ScoredCohort) -> list[float]:
    """From 1 down, as far as a fifth of the days outside recorded episodes reach them."""
    risk = cohort.days.risk[cohort.scored & (cohort.scores["episode_on_record"] == 0)]
    if not len(risk):
        return []
    shares = np.geomspace(min(1 / len(risk), MOST_SHARE_ABOVE), MOST_SHARE_ABOVE, _STEPS)
    found = {rounded_threshold(float(one)) for one in np.quantile(risk, 1 - shares, method="higher")}
    # Where many days share one risk, a threshold there would be reached by them all.
    usable = {one for one in found if one > 0 and np.mean(risk >= one) <= MOST_SHARE_ABOVE}
    return sorted({1.0, *usable}, reverse=True)
