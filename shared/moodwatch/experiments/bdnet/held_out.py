"""How a trained model does on its test patients, beside the rivals that could beat it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from moodwatch.arrays import Bools, Float64s
from moodwatch.experiments.bdnet.baselines import SUMMARIES, Booster
from moodwatch.experiments.bdnet.dataset import Dataset, TrueRisk, count_onsets
from moodwatch.experiments.bdnet.days import NO_ONSET, Labels
from moodwatch.experiments.bdnet.fitting import days_at_risk
from moodwatch.metrics import (
    STATES,
    Bootstrap,
    fit_threshold,
    judge_alerts,
    onset_alerts,
    random_alerts,
    statistics,
)
from moodwatch.models import entropy_nats
from moodwatch.models.bdnet import (
    BdNetFigures,
    BdNetPreset,
    BdNetThresholds,
    Forecast,
    OnsetFigures,
    StateFigures,
)

BDNET, TEACHER, TRUE_RISK = "BD-Net", "its teacher", "the true risk"
DETECTOR, PERSISTENCE = "the detector", "the state on record"


@dataclass(frozen=True)
class Answers:
    """What one model says on every day of the test patients. Some give only a risk, or only states."""

    risk: Float64s | None = None
    alert_threshold: float = 1.0
    manic: Bools | None = None
    states: Float64s | None = None

    @classmethod
    def of(cls, forecast: Forecast, thresholds: BdNetThresholds) -> "Answers":
        return cls(forecast.risk, thresholds.alert_probability, forecast.manic, forecast.states)


def boosted(name: str, data: Dataset, preset: BdNetPreset, seed: int, with_states: bool = False) -> Answers:
    booster = Booster.on(SUMMARIES[name], data, preset.negative_share, seed)
    validation, test = booster.onset_risks()
    return Answers(
        test, _threshold(data, validation, preset), states=booster.states() if with_states else None
    )


def untrained_rivals(data: Dataset, preset: BdNetPreset, true_risk: TrueRisk | None) -> dict[str, Answers]:
    validation, test = (data.days[data.rows(split)] for split in ("validation", "test"))
    rivals = {
        DETECTOR: Answers(test["detector_risk"], _threshold(data, validation["detector_risk"], preset)),
        PERSISTENCE: Answers(states=np.eye(len(STATES))[test["known_state"]]),
    }
    if true_risk:
        checked, tested = (true_risks(data, days, true_risk) for days in (validation, test))
        if np.isfinite(tested[test["at_risk"]]).all():
            rivals[TRUE_RISK] = Answers(tested, _threshold(data, checked, preset))
    return rivals


def measure_held_out(
    days: Labels, answers: Mapping[str, Answers], abstain_entropy_nats: float
) -> BdNetFigures:
    """`answers` has BD-Net's and its rivals'. Some day must be at risk."""
    ours, at_risk = answers[BDNET], days["at_risk"]
    assert ours.risk is not None
    assert ours.states is not None
    happened, risk = days["onset"][at_risk] != NO_ONSET, ours.risk[at_risk]
    right = ours.states.argmax(axis=1) == days["state"]
    covered = entropy_nats(ours.states) <= abstain_entropy_nats
    of_days_at_risk, of_days = Bootstrap(days["patient"][at_risk]), Bootstrap(days["patient"])

    def onset_figures(theirs: Answers, their_risk: Float64s) -> OnsetFigures:
        tried = days_at_risk(days, their_risk, theirs.manic)
        alerts = onset_alerts(tried, theirs.alert_threshold)
        verdicts, auprc = judge_alerts(tried, alerts), statistics.auprc(happened, tried.risk)
        estimate = of_days_at_risk.estimate
        return OnsetFigures(
            auroc=estimate(statistics.auroc(happened, tried.risk)),
            auprc=estimate(auprc),
            auprc_less_bdnets=of_days_at_risk.difference(auprc, statistics.auprc(happened, risk)),
            caught_share=estimate(verdicts.sensitivity),
            median_lead_days=estimate(verdicts.median_lead_days),
            false_per_year=estimate(verdicts.false_per_year),
            chance_caught_share=estimate(judge_alerts(tried, random_alerts(tried, alerts)).sensitivity),
        )

    def state_figures(states: Float64s) -> StateFigures:
        accuracy = statistics.mean(states.argmax(axis=1) == days["state"])
        return StateFigures(
            accuracy=of_days.estimate(accuracy),
            accuracy_less_bdnets=of_days.difference(accuracy, statistics.mean(right)),
            transition_accuracy=of_days.estimate(
                statistics.among(days["state"] != days["known_state"], accuracy)
            ),
            macro_f1=of_days.estimate(statistics.macro_f1(days["state"], states.argmax(axis=1))),
            calibration_error=of_days.estimate(statistics.ece(days["state"], states)),
        )

    return BdNetFigures(
        at_risk_days=len(happened),
        onsets=count_onsets(days),
        prevalence=happened.mean(),
        mean_risk=risk.mean(),
        coverage=covered.mean(),
        covered_accuracy=right[covered].mean() if covered.any() else None,
        onset={name: onset_figures(a, a.risk) for name, a in answers.items() if a.risk is not None},
        state={name: state_figures(a.states) for name, a in answers.items() if a.states is not None},
    )


def _threshold(data: Dataset, validation_risk: Float64s, preset: BdNetPreset) -> float:
    """Every rival gets the same budget of false alerts."""
    days = data.days[data.rows("validation")]
    return fit_threshold(days_at_risk(days, validation_risk), preset.false_alerts_per_year)


def true_risks(data: Dataset, days: Labels, true_risk: TrueRisk) -> Float64s:
    risks = np.empty(len(days))
    for patient in np.unique(days["patient"]):
        own = days["patient"] == patient
        risks[own] = true_risk(data.patient_ids[patient], days["time_us"][own])
    return risks
