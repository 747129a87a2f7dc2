"""The replay's report: its figures, and each patient's timeline of risk, alerts and episodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from moodwatch.alerts import MAX_LEAD_DAYS
from moodwatch.arrays import Float64s, Int64s
from moodwatch.metrics import (
    CALIBRATION_BINS,
    EUTHYMIC,
    POLES,
    RESAMPLES,
    STATES,
    AlertVerdicts,
    Curve,
    PatientOutcome,
    ScoredCohort,
    StateForecasts,
    curves,
    daily_risks,
)
from moodwatch.reports.figures import (
    confusion_plot,
    line_plot,
    precision_recall_plot,
    reliability_plot,
    roc_plot,
)
from moodwatch.reports.pages import render_page
from moodwatch.reports.summary import ReplaySummary
from moodwatch.times import DAY_US, local_date

WIDTH, HEIGHT = 720, 40  # the threshold lies halfway up
_STEP = 4  # scores that fall closer than this are drawn as their highest
Drawn = Iterator[tuple[str, Markup]]
Names = Mapping[str, str]


class Stretch(NamedTuple):
    left: int
    width: int
    state: str


class Mark(NamedTuple):
    x: int
    manic: bool
    verdict: str  # true, false or unjudged


@dataclass(frozen=True)
class RiskTimeline:
    patient_id: str
    first: date
    last: date
    scored_share: float
    onsets: int
    caught: int
    risk_path: str
    episodes: list[Stretch]
    onset_intervals: list[Stretch]
    alerts: list[Mark]
    limit_alerts: list[int]  # where each is drawn


def _timelines(cohort: ScoredCohort) -> list[RiskTimeline]:
    """A report may hold thousands, so each is a few short paths for the template, and not a figure."""
    bounds = np.cumsum([0, *(len(outcome.scores) for outcome in cohort.outcomes)])
    return [
        _timeline(cohort, outcome, cohort.verdicts["model"], slice(first, last))
        for outcome, first, last in zip(cohort.outcomes, bounds[:-1], bounds[1:], strict=True)
    ]


def _timeline(
    cohort: ScoredCohort, outcome: PatientOutcome, verdicts: AlertVerdicts, rows: slice
) -> RiskTimeline:
    scores, days = outcome.scores, cohort.days
    times_us, onsets = scores["time_us"], cohort.labels["onset"][rows][days.onsets[rows]]
    first_us = int(times_us[0])
    alerted, poles = np.nonzero(scores["alerted"])
    limits_us = np.array([alert.time_us for alert in outcome.limit_alerts], np.int64)
    events_us = times_us[scores["monitored"]][-1], *times_us[alerted], *limits_us, *onsets["latest_us"]
    last_us = int(max(*events_us, first_us + DAY_US))

    def x_of(at_us: Int64s) -> Int64s:
        return np.asarray((at_us.clip(first_us, last_us) - first_us) / (last_us - first_us) * WIDTH, np.int64)

    def stretches(start_us: Int64s, end_us: Int64s, states: Int64s) -> list[Stretch]:
        shown = (states > EUTHYMIC) & (end_us > np.maximum(start_us, first_us)) & (start_us <= last_us)
        sides = zip(x_of(start_us[shown]).tolist(), x_of(end_us[shown]).tolist(), states[shown], strict=True)
        return [Stretch(left, max(right - left, 2), STATES[state]) for left, right, state in sides]

    course = outcome.courses[cohort.source] if cohort.source else None
    shown = times_us <= last_us
    said = np.select([days.warns[rows], days.well[rows]], ["true", "false"], "unjudged")
    return RiskTimeline(
        patient_id=outcome.profile.patient_id,
        first=local_date(first_us, outcome.profile.zone),
        last=local_date(last_us, outcome.profile.zone),
        scored_share=np.isfinite(scores["risk"][scores["monitored"]]).mean(),
        onsets=len(onsets),
        caught=int(verdicts.first_warnings[rows].sum()),
        risk_path=_path(x_of(times_us[shown]), (scores["risk"] / scores["threshold"].clip(1e-9))[shown]),
        episodes=stretches(course.since_us[:-1], course.since_us[1:], course.states[:-1]) if course else [],
        onset_intervals=stretches(onsets["earliest_us"], onsets["latest_us"], onsets["state"]),
        alerts=list(
            map(Mark, x_of(times_us[alerted]).tolist(), poles == POLES.index("manic"), said[alerted])
        ),
        limit_alerts=x_of(limits_us).tolist(),
    )


def _path(x: Int64s, times_threshold: Float64s) -> str:
    """Relative steps, which are shorter to write. A gap in the scores is a gap in the line."""
    steps, firsts = np.unique(x // _STEP * _STEP, return_index=True)
    heights = np.rint(HEIGHT * (1 - np.fmax.reduceat(times_threshold, firsts).clip(0, 2) / 2))
    parts, previous = [], None
    for at, y in zip(steps.tolist(), heights.tolist(), strict=True):
        if not np.isnan(y):
            parts.append(f" {at - previous[0]} {y - previous[1]:.0f}" if previous else f"M{at} {y:.0f}l0 0")
        previous = None if np.isnan(y) else (at, y)
    return "".join(parts).replace(" -", "-")


def render_replay_report(summary: ReplaySummary) -> str:
    metrics, cohort, seen = summary.metrics, summary.held_out, summary.seen_in_training
    names = {
        "model": "Detector" if metrics["scorer"] == "detector" else "Model",
        "detector": "Detector",
        "random": "Random alerts",
        "state_on_record": "State on record",
    }
    drawn: dict[str, Markup] = {}
    if cohort and metrics["onsets"] and metrics["onsets"]["count"]:
        drawn.update(_lead_times(cohort, names))
        drawn.update(_daily(cohort, metrics["risk_scale"] == "probability", names))
        if metrics["thresholds"] and metrics["onsets"]["well_patient_years"]:
            drawn["burden"] = _burden(metrics["thresholds"], names)
    if summary.forecasts:
        drawn.update(_states(summary.forecasts))
        drawn["confusion"] = confusion_plot(metrics["states"]["confusion"], STATES)
    return render_page(
        "moodwatch.reports",
        "report.html",
        **metrics,
        names=names,
        drawn=drawn,
        timelines=_timelines(cohort) if cohort else [],
        training_timelines=_timelines(seen) if seen else [],
        width=WIDTH,
        height=HEIGHT,
        max_lead_days=MAX_LEAD_DAYS,
        resamples=RESAMPLES,
        bins=CALIBRATION_BINS,
    )


def _lead_times(cohort: ScoredCohort, names: Names) -> Drawn:
    days, ahead = cohort.days, np.arange(MAX_LEAD_DAYS + 1.0)
    is_depressive = cohort.labels["onset"]["state"] == STATES.index("depressive")
    for side, chosen in (("depressive", is_depressive), ("manic", ~is_depressive)):
        if onsets := np.count_nonzero(days.onsets & chosen):
            rows = days.warns & chosen
            in_time = days.lead_days[rows] >= ahead[:, None]
            lines = {
                names[method]: Curve(ahead, 100 * (in_time @ verdicts.first_warnings[rows]) / onsets)
                for method, verdicts in cohort.verdicts.items()
            }
            chance = {names["random"]: lines.pop(names["random"])}
            labels = "Days of warning, at least", "Onsets caught, %"
            yield f"lead_{side}", line_plot(lines, *labels, guides=chance, y_range=(-2, 102))


def _burden(sweeps: Mapping[str, Sequence[Mapping[str, Any]]], names: Names) -> Markup:
    def rates(steps: Sequence[Mapping[str, Any]]) -> Any:
        return np.array([step["false_alerts_per_patient_year"].value for step in steps])

    def line(steps: Sequence[Mapping[str, Any]]) -> Curve:
        _, *shares = curves.banded(rates(steps), [step["sensitivity"] for step in steps])
        return Curve(rates(steps), *(100 * np.asarray(share) for share in shares))

    everywhere = sorted(
        (step for steps in sweeps.values() for step in steps), key=lambda step: rates([step])[0]
    )
    guides = {
        names["random"]: Curve(
            rates(everywhere), 100 * np.array([s["random_sensitivity"] for s in everywhere])
        ),
        "Threshold in use": line([step for step in sweeps["model"] if step["in_use"]]),
    }
    lines = {names[method]: line(steps) for method, steps in sweeps.items()}
    return line_plot(
        lines, "False alerts a patient-year", "Onsets caught, %", guides=guides, y_range=(-2, 102)
    )


def _daily(cohort: ScoredCohort, is_probability: bool, names: Names) -> Drawn:
    happened = cohort.happened[cohort.at_risk]
    if happened.all() or not happened.any():
        return
    risks = {names[m]: risk[cohort.at_risk] for m, risk in daily_risks(cohort).items() if m != "random"}
    yield "onset_roc", roc_plot({name: curves.roc(happened, risk) for name, risk in risks.items()})
    precision = {name: curves.precision_recall(happened, risk) for name, risk in risks.items()}
    yield "onset_precision", precision_recall_plot(precision, float(happened.mean()))
    if is_probability:
        bins = curves.reliability(happened, risks[names["model"]])
        yield "onset_reliability", reliability_plot({names["model"]: bins})


def _states(forecasts: StateForecasts) -> Drawn:
    truth, right = forecasts.truth, forecasts.right
    if len(present := np.unique(truth)) > 1:
        each = {STATES[state]: (truth == state, forecasts.probabilities[:, state]) for state in present}
        yield "state_roc", roc_plot({name: curves.roc(*pair) for name, pair in each.items()})
        precision = {name: curves.precision_recall(*pair) for name, pair in each.items()}
        yield "state_precision", precision_recall_plot(precision)
    weeks = {"All weeks": np.ones(len(truth), bool), "Transition weeks": forecasts.in_transition}
    weeks = {name: rows for name, rows in weeks.items() if rows.any()}
    confidence = forecasts.probabilities.max(axis=1)
    bins = {name: curves.reliability(right[rows], confidence[rows]) for name, rows in weeks.items()}
    yield "state_reliability", reliability_plot(bins)
    errors = {
        name: curves.risk_coverage(right[rows], forecasts.entropy_nats[rows]) for name, rows in weeks.items()
    }
    record_errors = np.mean(forecasts.on_record != truth)
    guides = {"State on record, all weeks": Curve(np.array([0.0, 1.0]), np.full(2, record_errors))}
    yield "risk_coverage", line_plot(errors, "Share of days answered", "Error rate", guides=guides)
