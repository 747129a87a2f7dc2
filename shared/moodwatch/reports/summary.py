"""Everything that a replay found, as metrics.json holds it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from moodwatch.events import AlertKind
from moodwatch.metrics import (
    FEW_ALERTS_TO_JUDGE,
    INDETERMINATE,
    SCORE_STATUSES,
    STATES,
    UNKNOWN,
    PatientOutcome,
    Proposal,
    ScoredCohort,
    StateForecasts,
    compare_with_baselines,
    daily_figures,
    label_source,
    limit_figures,
    onset_figures,
    propose_threshold,
    scored_years,
    state_figures,
    subgroup_figures,
    threshold_sweep,
    yearly_rate,
)
from moodwatch.models import Detector, ScorerInfo
from moodwatch.reports.pages import with_interval
from moodwatch.times import YEAR_DAYS, from_us

FEW_ONSETS_TO_JUDGE = 20
_RATING_NAMES = {**dict(enumerate(STATES)), INDETERMINATE: "indeterminate", UNKNOWN: "incomplete"}


@dataclass(frozen=True)
class ReplaySummary:
    metrics: dict[str, Any]
    held_out: ScoredCohort | None
    seen_in_training: ScoredCohort | None
    forecasts: StateForecasts | None


def summarize_replay(
    study: str,
    outcomes: Sequence[PatientOutcome],
    info: ScorerInfo,
    unscored_patients: int,
    notices: Sequence[str],
    model_as_typed: str,
    alerts_per_year: float | None = None,
) -> ReplaySummary:
    """A bundle knows its patients only by id, so whoever has such an id is taken to be one of them."""
    source = label_source(outcomes)
    new = [o for o in outcomes if o.profile.patient_id not in info.training_patients]
    old = [o for o in outcomes if o.profile.patient_id in info.training_patients]
    detector = Detector.info.name, Detector.info.alert_threshold
    cohort, seen = (ScoredCohort(own, source, detector) if own else None for own in (new, old))
    forecasts = StateForecasts.of(cohort) if cohort else None
    ratings = sum((outcome.ratings for outcome in outcomes), Counter[int]())
    metrics: dict[str, Any] = {
        "study": study,
        "simulated_data": any(outcome.profile.simulated for outcome in outcomes),
        "scorer": info.name,
        "risk_scale": info.risk_scale,
        "trained_on_simulated": info.trained_on_simulated,
        "patients": len(outcomes),
        "held_out_patients": len(new),
        "unscored_patients": unscored_patients,
        "labels": source,
        "ratings": {name: ratings[state] for state, name in _RATING_NAMES.items()}
        if source == "ratings"
        else None,
        **_coverage(outcomes),
        "safety_limits": limit_figures(outcomes, cohort),
        **dict.fromkeys(
            ("proposal", "burden", "onsets", "thresholds", "daily", "states", "comparisons", "subgroups")
        ),
        **(_of_held_out(cohort, forecasts, info) if cohort else {}),
    }
    if alerts_per_year:
        proposal = propose_threshold(cohort, float(alerts_per_year))
        metrics["proposal"] = {
            **vars(proposal),
            "advice": list(_advice(proposal, metrics["safety_limits"]["alerts_per_patient_year"])),
            "command": proposal.threshold
            and f"moodwatch model use {model_as_typed} --threshold {proposal.threshold}",
        }
    metrics |= {"cautions": list(_cautions(metrics, cohort)), "notices": list(notices)}
    return ReplaySummary(metrics, cohort, seen, forecasts)


def _coverage(outcomes: Sequence[PatientOutcome]) -> dict[str, Any]:
    names = "time_us", "status", "monitored", "span_days"
    scores = {name: np.concatenate([outcome.scores[name] for outcome in outcomes]) for name in names}
    has_risk, monitored = scores["status"] != SCORE_STATUSES.index("insufficient_data"), scores["monitored"]
    scored_patient_years = float(scores["span_days"][has_risk].sum(dtype=np.float64)) / YEAR_DAYS
    alerts = sum((outcome.alerts for outcome in outcomes), Counter[str]())
    reopened = sum(outcome.reopened for outcome in outcomes)
    onset_pages = alerts["onset"] + reopened
    days = np.array([outcome.scores["span_days"][outcome.scores["monitored"]].sum() for outcome in outcomes])
    input_days = {name: np.array([o.input_days[name] for o in outcomes]) for name in outcomes[0].input_days}
    return {
        "first_score": from_us(scores["time_us"].min()).date().isoformat(),
        "last_score": from_us(scores["time_us"].max()).date().isoformat(),
        "scores": {
            status: np.count_nonzero(scores["status"] == code) for code, status in enumerate(SCORE_STATUSES)
        },
        "alerts": {kind: alerts[kind] for kind in get_args(AlertKind)},
        "onset_alerts_reopened": reopened,
        "scored_patient_years": scored_patient_years,
        "onset_alerts_per_patient_year": onset_pages / scored_patient_years if has_risk.any() else None,
        "coverage": {
            "scores_while_monitored": np.count_nonzero(monitored),
            "scored_share": has_risk[monitored].mean(),
            "shortfalls": dict(sum((o.shortfalls for o in outcomes), Counter[str]()).most_common()),
            "inputs": {
                name: {
                    "patients": np.count_nonzero(own),
                    "share_of_days": np.minimum(own, days).sum() / days.sum(),
                }
                for name, own in input_days.items()
            },
        },
    }


def _of_held_out(cohort: ScoredCohort, forecasts: StateForecasts | None, info: ScorerInfo) -> dict[str, Any]:
    years = scored_years(cohort)
    found: dict[str, Any] = {
        "burden": {
            m: yearly_rate(cohort, alerts, years) for m, alerts in cohort.alerts.items() if m != "random"
        },
        "subgroups": subgroup_figures(cohort, forecasts),
    }
    # One threshold means nothing to the risks of several models.
    if len(cohort.scorers) == 1 and cohort.scored.any():
        in_use = float(cohort.scores["threshold"][cohort.scored][cohort.days.time_us[cohort.scored].argmax()])
        found["thresholds"] = {"model": threshold_sweep(cohort, cohort.days, in_use)}
        if cohort.detector_days:
            found["thresholds"]["detector"] = threshold_sweep(
                cohort, cohort.detector_days, Detector.info.alert_threshold
            )
    if cohort.source:
        found |= {
            "onsets": onset_figures(cohort),
            "daily": daily_figures(cohort, info.risk_scale == "probability"),
            "states": forecasts and state_figures(forecasts),
            "comparisons": compare_with_baselines(cohort, forecasts),
        }
    return found


def _advice(proposal: Proposal, limit_alerts_per_year: float | None) -> Iterator[str]:
    budget, years = (
        f"a budget of {proposal.budget:g} onset alerts a patient-year",
        proposal.scored_patient_years,
    )
    needed = f"{FEW_ALERTS_TO_JUDGE / proposal.budget:,.1f} patient-years, and {years:,.1f} were scored"
    rate = proposal.alerts_per_patient_year
    gives = rate and f"{with_interval(rate, 2)} a patient-year, or {proposal.alerts:,} in this study"
    match proposal.verdict:
        case "met" | "rough":
            yield f"For {budget}, the proposed threshold is {proposal.threshold}. It gives {gives}."
        case "several_models":
            yield "No threshold is proposed, since several models scored in turn. Name one with --model."
        case "cannot_be_met":
            yield f"No threshold meets {budget}. The strictest that alerts at all gives {gives}."
        case "too_little_data":
            yield f"The data is too little to tell which threshold meets {budget}. That takes about {needed}."
        case "no_alerts":
            yield f"No threshold is proposed for {budget}, since no day's risk stands out."
    if proposal.verdict == "rough":
        yield f"The data is too little to be sure of it. That takes about {needed}."
    if limit_alerts_per_year is not None:
        yield f"At any threshold, safety limits add {limit_alerts_per_year:,.2f} alerts a patient-year."


def _cautions(metrics: dict[str, Any], cohort: ScoredCohort | None) -> Iterator[str]:
    yield "moodwatch is research software, and these figures claim no clinical validity."
    if metrics["simulated_data"]:
        yield "The data is simulated."
    if metrics["trained_on_simulated"]:
        yield "The model was trained on simulated people, so its risks say nothing about real ones."
    if metrics["risk_scale"] == "ranking":
        whose = "detector" if Detector.info.name in metrics["scorer"].split(", then ") else "model"
        yield f"The {whose}'s onset_risk ranks weeks from 0 to 1. It is not a probability."
    if seen := metrics["patients"] - metrics["held_out_patients"]:
        yield (
            f"Not held out: {seen:,} of {metrics['patients']:,} patients have the id of someone who was used"
            " to train the model, and are left out of every figure on how well it does. If they are other"
            " people, give them other ids."
        )
    if cohort and len(cohort.scorers) > 1:
        yield "Several models scored in turn, and the figures pool them. To judge one, replay with --model."
    elif cohort and len(np.unique(cohort.scores["threshold"][cohort.scored])) > 1:
        yield "The figures pool several thresholds. To judge one, replay with --threshold."
    if metrics["labels"] == "ratings":
        yield "No episode is on record, so states are derived from ratings, and each onset is an interval."
    if (onsets := metrics["onsets"]) and onsets["count"] < FEW_ONSETS_TO_JUDGE:
        yield f"With fewer than {FEW_ONSETS_TO_JUDGE} onsets, the figures on them say little."
    if unscored := metrics["unscored_patients"]:
        yield f"Patients who have no monitoring data, or were discharged before a first score: {unscored:,}."
