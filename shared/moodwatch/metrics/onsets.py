"""A replay's figures on onsets: what its alerts caught and cost, and how well its risk ranks days."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import binomtest, gamma

from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.metrics import statistics
from moodwatch.metrics.alerting import (
    AlertVerdicts,
    ScoredDays,
    judge_alerts,
    onset_alerts,
    random_alerts,
    rounded_threshold,
    thresholds_to_try,
)
from moodwatch.metrics.bootstrap import TAILS, Estimate, Metric
from moodwatch.metrics.cohort import ScoredCohort
from moodwatch.metrics.outcomes import POLES, STATES
from moodwatch.times import DAY_US, YEAR_DAYS

_THRESHOLDS = 14
_LEAST_WELL_SHARE = 0.1  # of scored days
_NEGATIVES_PER_POSITIVE = 2


def onset_figures(cohort: ScoredCohort) -> dict[str, Any]:
    days, own = cohort.days, cohort.verdicts["model"]
    had_score = judge_alerts(days, cohort.scored).first_warnings
    return {
        "patients": len(cohort.outcomes),
        "count": int(days.onsets.sum()),
        "caught": int(own.first_warnings.sum()),
        "without_a_score": int(days.onsets.sum() - had_score.sum()),
        "sensitivity": own.sensitivity.value(),
        "median_lead_time_days": own.median_lead_days.value(),
        "false_alerts": int(own.false_alerts.sum()),
        "false_alerts_per_patient_year": own.false_per_year.value(),
        "well_patient_years": own.well_years.sum(),
        "unjudged_alerts": int(cohort.alerted[~days.well & ~days.warns].sum()),
        "methods": {method: _of_method(cohort, method) for method in cohort.verdicts},
        "by_polarity": dict(_by_polarity(cohort)),
    }


def sensitivity(cohort: ScoredCohort, verdicts: AlertVerdicts, among: Bools | bool = True) -> Estimate:
    """With few onsets the bootstrap is too sure of itself, so its interval is widened to Wilson's."""
    caught, onsets = verdicts.first_warnings * among, cohort.days.onsets & among
    drawn = cohort.sample.estimate(statistics.ratio(caught, onsets))
    if not onsets.any():
        return drawn
    return _covering(drawn, *binomtest(int(caught.sum()), int(onsets.sum())).proportion_ci(method="wilson"))


def yearly_rate(cohort: ScoredCohort, events: Int64s | Float64s, years: Float64s) -> Estimate:
    """Likewise widened, to the exact Poisson interval."""
    drawn, count = cohort.sample.estimate(statistics.ratio(events, years)), events.sum()
    if not years.any():
        return drawn
    low, high = np.nan_to_num(gamma.ppf(TAILS, [count, count + 1])) / years.sum()
    return _covering(drawn, low, high)


def scored_years(cohort: ScoredCohort) -> Float64s:
    return cohort.scored * cohort.days.span_days / YEAR_DAYS


def threshold_sweep(cohort: ScoredCohort, days: ScoredDays, in_use: float) -> list[dict[str, Any]]:
    """What the live policy would have done at each threshold, from the strictest on."""
    steps = []
    # A few well days, as between sparse ratings, would not show the range of the risks.
    is_labelled = days.well[cohort.scored].mean() >= _LEAST_WELL_SHARE
    tried = thresholds_to_try(replace(days, well=days.well & is_labelled), _THRESHOLDS)
    rounded = {rounded_threshold(threshold) for threshold in tried if threshold > 0}
    for threshold in sorted({*rounded, in_use}, reverse=True):
        alerts = onset_alerts(days, threshold)
        verdicts = judge_alerts(days, alerts)
        steps.append(
            {
                "threshold": threshold,
                "in_use": threshold == in_use,
                "alerts_per_patient_year": yearly_rate(cohort, alerts, scored_years(cohort)),
                "false_alerts_per_patient_year": yearly_rate(
                    cohort, verdicts.false_alerts, verdicts.well_years
                ),
                "sensitivity": sensitivity(cohort, verdicts),
                "median_lead_time_days": verdicts.median_lead_days.value(),
                "random_sensitivity": judge_alerts(days, random_alerts(days, alerts)).sensitivity.value(),
            }
        )
    return steps


def daily_figures(cohort: ScoredCohort, is_probability: bool) -> dict[str, Any]:
    """Of the question on each day at risk: will an onset come within the horizon?"""
    happened, risk = cohort.happened, cohort.days.risk
    flagged = risk >= cohort.scores["threshold"]
    weights = _sampling_weights(cohort)
    calibration = {"brier": statistics.brier, "ece": statistics.ece} if is_probability else {}
    figures = {
        "prevalence": statistics.mean(happened),
        "sensitivity": statistics.sensitivity(happened, flagged),
        "specificity": statistics.specificity(happened, flagged),
        "ppv": statistics.ppv(happened, flagged),
        "npv": statistics.npv(happened, flagged),
        "ppv_sampled_2_to_1": statistics.among(weights, statistics.ppv(happened, flagged)),
        "npv_sampled_2_to_1": statistics.among(weights, statistics.npv(happened, flagged)),
        **{name: metric(happened, np.nan_to_num(risk)) for name, metric in calibration.items()},
    }
    return {
        "days_at_risk": np.count_nonzero(cohort.at_risk),
        "days_before_an_onset": np.count_nonzero(cohort.at_risk & happened),
        **{name: cohort.sample.estimate(statistics.among(cohort.at_risk, m)) for name, m in figures.items()},
        "methods": {
            method: {name: cohort.sample.estimate(metric) for name, metric in ranking(cohort, own).items()}
            for method, own in daily_risks(cohort).items()
        },
    }


def daily_risks(cohort: ScoredCohort) -> dict[str, Float64s]:
    detector = {"detector": cohort.detector_days.risk} if cohort.detector_days else {}
    return {"model": cohort.days.risk, **detector, "random": np.zeros(len(cohort.scores))}


def ranking(cohort: ScoredCohort, risk: Float64s) -> dict[str, Metric]:
    happened, known = cohort.happened & cohort.at_risk, np.nan_to_num(risk)
    figures = {"auroc": statistics.auroc(happened, known), "auprc": statistics.auprc(happened, known)}
    return {name: statistics.among(cohort.at_risk, metric) for name, metric in figures.items()}


def _of_method(cohort: ScoredCohort, method: str) -> dict[str, Estimate]:
    days, verdicts, alerts = cohort.days, cohort.verdicts[method], cohort.alerts[method]
    estimate, is_expected = cohort.sample.estimate, method == "random"
    least_lead_days = (cohort.labels["onset"]["earliest_us"] - days.time_us) / DAY_US
    in_time = verdicts.first_warnings * (least_lead_days >= 0)
    return {
        "sensitivity": estimate(verdicts.sensitivity) if is_expected else sensitivity(cohort, verdicts),
        "median_lead_time_days": estimate(verdicts.median_lead_days),
        # An onset between two ratings may have come just after the first.
        "least_sensitivity": estimate(statistics.ratio(in_time, days.onsets)),
        "least_median_lead_time_days": estimate(statistics.median(least_lead_days, verdicts.first_warnings)),
        "false_alerts_per_patient_year": yearly_rate(cohort, verdicts.false_alerts, verdicts.well_years),
        "alerts_followed_by_an_onset": estimate(
            statistics.ratio(alerts * days.warns, alerts * (days.warns | days.well))
        ),
    }


def _by_polarity(cohort: ScoredCohort) -> Iterator[tuple[str, dict[str, Any]]]:
    states, own = cohort.labels["onset"]["state"], cohort.verdicts["model"]
    for state in np.unique(states[cohort.days.onsets]):
        chosen = states == state
        pointed_there = cohort.scores["alerted"][
            :, POLES.index("depressive" if STATES[state] == "depressive" else "manic")
        ]
        figures: dict[str, Any] = {
            "onsets": np.count_nonzero(cohort.days.onsets & chosen),
            "caught": int(own.first_warnings[chosen].sum()),
            "caught_with_this_polarity": int(own.first_warnings[chosen & pointed_there].sum()),
        }
        for method, verdicts in cohort.verdicts.items():
            figures[method] = {
                "sensitivity": cohort.sample.estimate(statistics.among(chosen, verdicts.sensitivity))
                if method == "random"
                else sensitivity(cohort, verdicts, chosen),
                "median_lead_time_days": cohort.sample.estimate(
                    statistics.among(chosen, verdicts.median_lead_days)
                ),
            }
        yield STATES[state], figures


def _sampling_weights(cohort: ScoredCohort) -> Float64s:
    """How often a day is drawn, on average, if each site and subtype gets two negatives for a positive."""
    names = [f"{outcome.profile.site}\n{outcome.profile.subtype}" for outcome in cohort.outcomes]
    stratum = np.unique(names, return_inverse=True)[1][cohort.days.patient]
    positives, negatives = (
        np.bincount(stratum, cohort.at_risk & side) for side in (cohort.happened, ~cohort.happened)
    )
    return np.where(
        cohort.happened, 1.0, (_NEGATIVES_PER_POSITIVE * positives / np.maximum(negatives, 1))[stratum]
    )


def _covering(estimate: Estimate, low: float, high: float) -> Estimate:
    if estimate.low is not None and estimate.high is not None:
        low, high = min(low, estimate.low), max(high, estimate.high)
    return replace(estimate, low=float(low), high=float(high))
