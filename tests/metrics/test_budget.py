"""Thresholds for a budget of alerts, proposed from studies without labels."""

import numpy as np
import pandas as pd
import pytest

import moodwatch
from moodwatch.errors import MoodwatchError
from moodwatch.models import Prediction
from moodwatch.times import DAY_US, YEAR_DAYS
from tests.timelines import at_us, reports

DAYS = 200
STUDY = {
    "ema": pd.DataFrame(vars(known.event) for known in reports(range(DAYS)))[["patient_id", "time", "mood"]]
}


class Scripted:
    def __init__(self, risks):
        self.risks = risks

    def predict(self, weeks):
        return [Prediction(self.risks[(week.time_us - at_us(0)) // DAY_US], "manic") for week in weeks]


def peaks(*heights):
    """One every 10 days, from day 30."""
    risks = np.full(DAYS, 0.1)
    risks[30::10][: len(heights)] = heights
    return Scripted(risks)


def proposal_for(model, budget):
    return moodwatch.replay(STUDY, model, alerts_per_year=budget).metrics["proposal"]


@pytest.mark.parametrize("top", [0.6, 0.9999], ids=["spread", "crowded near 1"])
def test_replaying_with_the_printed_threshold_uses_the_budget_and_keeps_to_it(top):
    model = peaks(*(top - (1 - top) * np.linspace(0, 0.8, 16)))
    proposal = proposal_for(model, 21)
    assert (proposal["verdict"], proposal["alerts"]) == ("met", int(21 * proposal["scored_patient_years"]))
    *command, printed = proposal["command"].split()
    assert command == ["moodwatch", "model", "use", "Scripted", "--threshold"]

    found = moodwatch.replay(STUDY, model, threshold=float(printed))
    assert (found.alerts["kind"] == "onset").sum() == proposal["alerts"]
    assert found.metrics["burden"]["model"] == proposal["alerts_per_patient_year"]
    assert proposal["alerts"] / found.scores["onset_risk"].count() * YEAR_DAYS <= 21


def test_a_threshold_that_would_leave_an_alert_open_for_good_is_never_proposed():
    proposal = proposal_for(peaks(0.8996, 0.8996), 300)
    assert (proposal["threshold"], proposal["alerts"]) == (0.899, 2)


@pytest.mark.parametrize(
    ("model", "budget", "verdict", "threshold", "words"),
    [
        (peaks(0.9, 0.7), 1, "too_little_data", None, "takes about 10.0 patient-years, and 0.5 were scored"),
        (peaks(0.9, 0.7), 6, "rough", 0.7, "too little to be sure of it"),
        (peaks(*[1] * 16), 25, "cannot_be_met", None, "or 16 in this study"),
        (peaks(*[0.9] * 16), 25, "cannot_be_met", None, "or 16 in this study"),
        (peaks(), 25, "no_alerts", None, "no day's risk stands out"),
    ],
)
def test_it_says_when_it_cannot_tell(model, budget, verdict, threshold, words):
    proposal = proposal_for(model, budget)
    assert (proposal["verdict"], proposal["threshold"]) == (verdict, threshold)
    assert (proposal["command"] is None) == (threshold is None)
    assert words in " ".join(proposal["advice"])


@pytest.mark.parametrize("budget", [0, -1, np.nan, np.inf, "2"])
def test_a_bad_budget_is_refused(budget):
    with pytest.raises(MoodwatchError, match="must be a number above 0"):
        proposal_for(None, budget)
