"""The replay's report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from moodwatch.alerts import MAX_LEAD_DAYS
from moodwatch.metrics import (
    CALIBRATION_BINS,
    RESAMPLES,
    STATES,
    Cohort,
    Curve,
    Forecasts,
    curves,
    daily_risks,
)
from moodwatch.reports import figures, timelines
from moodwatch.reports.pages import render
from moodwatch.reports.summary import Summary

Drawn = Iterator[tuple[str, Markup]]
Names = Mapping[str, str]


def render_report(summary: Summary) -> str:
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
        drawn["confusion"] = figures.confusion_plot(metrics["states"]["confusion"], STATES)
    return render(
        "moodwatch.reports",
        "report.html",
        **metrics,
        names=names,
        drawn=drawn,
        timelines=timelines.timelines(cohort) if cohort else [],
        training_timelines=timelines.timelines(seen) if seen else [],
        width=timelines.WIDTH,
        height=timelines.HEIGHT,
        max_lead_days=MAX_LEAD_DAYS,
        resamples=RESAMPLES,
        bins=CALIBRATION_BINS,
    )


def _lead_times(cohort: Cohort, names: Names) -> Drawn:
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
            yield f"lead_{side}", figures.line_plot(lines, *labels, guides=chance, y_range=(-2, 102))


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
    return figures.line_plot(
        lines, "False alerts a patient-year", "Onsets caught, %", guides=guides, y_range=(-2, 102)
    )


def _daily(cohort: Cohort, is_probability: bool, names: Names) -> Drawn:
    happened = cohort.happened[cohort.at_risk]
    if happened.all() or not happened.any():
        return
    risks = {names[m]: risk[cohort.at_risk] for m, risk in daily_risks(cohort).items() if m != "random"}
    yield "onset_roc", figures.roc_plot({name: curves.roc(happened, risk) for name, risk in risks.items()})
    precision = {name: curves.precision_recall(happened, risk) for name, risk in risks.items()}
    yield "onset_precision", figures.precision_recall_plot(precision, float(happened.mean()))
    if is_probability:
        bins = curves.reliability(happened, risks[names["model"]])
        yield "onset_reliability", figures.reliability_plot({names["model"]: bins})


def _states(forecasts: Forecasts) -> Drawn:
    truth, right = forecasts.truth, forecasts.right
    if len(present := np.unique(truth)) > 1:
        each = {STATES[state]: (truth == state, forecasts.probabilities[:, state]) for state in present}
        yield "state_roc", figures.roc_plot({name: curves.roc(*pair) for name, pair in each.items()})
        precision = {name: curves.precision_recall(*pair) for name, pair in each.items()}
        yield "state_precision", figures.precision_recall_plot(precision)
    weeks = {"All weeks": np.ones(len(truth), bool), "Transition weeks": forecasts.in_transition}
    weeks = {name: rows for name, rows in weeks.items() if rows.any()}
    confidence = forecasts.probabilities.max(axis=1)
    bins = {name: curves.reliability(right[rows], confidence[rows]) for name, rows in weeks.items()}
    yield "state_reliability", figures.reliability_plot(bins)
    errors = {
        name: curves.risk_coverage(right[rows], forecasts.entropy_nats[rows]) for name, rows in weeks.items()
    }
    record_errors = np.mean(forecasts.on_record != truth)
    guides = {"State on record, all weeks": Curve(np.array([0.0, 1.0]), np.full(2, record_errors))}
    yield "risk_coverage", figures.line_plot(errors, "Share of days answered", "Error rate", guides=guides)
