import pytest

from moodwatch.events import Alert, Assessment, Known, Step
from moodwatch.metrics import outcome_of
from moodwatch.models import Detector
from moodwatch.reports import figures, render_replay_report, summarize_replay
from moodwatch.times import YEAR_DAYS
from tests.timelines import at, at_us, episode, history, reports, score

DAYS = 100


def alert(day, *limits, again=()):
    steps = [
        Step(status="open", time=at(d), reasons=("why",), limits=own) for d, *own in [(day, *limits), *again]
    ]
    usual = {"patient_id": "p1", "kind": "onset", "polarity": "manic", "risk_scale": "ranking"}
    return Alert(alert_id=f"a{day}", time=at(day), reasons=("why",), history=steps, **usual)


def summary_of(records, *alerts_by_patient):
    patient, scores = history([*reports(range(DAYS)), *records]), [score(day, 0.1) for day in range(DAYS)]
    outcomes = [outcome_of(patient, scores, alerts, {}, at_us(DAYS), 1) for alerts in alerts_by_patient]
    return summarize_replay("study", outcomes, Detector.info, 0, [], "detector", 20)


def test_limits_earn_the_model_nothing_and_cost_it_nothing(monkeypatch):
    summary = summary_of(
        [episode(50, 50, 60)],
        [alert(10, "short_sleep"), alert(48, "short_sleep"), alert(53, "ymrs", "asrm", again=[(55, "ymrs")])],
        [alert(45, again=[(51, "ymrs")])],  # the model foresaw it, and a limit then opened its alert again
        [alert(61, "short_sleep")],  # after the episode
    )
    metrics = summary.metrics
    assert (metrics["alerts"]["onset"], metrics["onset_alerts_reopened"]) == (1, 0)
    onsets, limits = metrics["onsets"], metrics["safety_limits"]
    assert [onsets[name] for name in ("caught", "median_lead_time_days", "false_alerts")] == [1, 5, 0]
    assert limits["alerts_per_patient_year"] == pytest.approx(6 / (3 * DAYS) * YEAR_DAYS)
    counts = {name: own["alerts"] for name, own in limits["by_limit"].items()}
    assert counts == {"short_sleep": 3, "ymrs": 3, "asrm": 1}
    assert limits["onsets"] == {
        "count": 3,
        "noticed": 2,
        "noticed_but_not_caught": 1,
        "median_days_after_onset": 2,
        "alerts_while_euthymic": 3,
    }
    monkeypatch.setattr(figures, "as_svg", lambda *_: "")
    report = render_replay_report(summary)
    assert report.count('<circle class="limit"') == 6
    assert "Noticed 2 of 3 onsets" in report
    assert "safety limits add 7.3" in report


def test_an_alert_between_the_two_ratings_of_an_onset_notices_it():
    ratings = [
        Known(Assessment(patient_id="p1", time=at(day), ymrs=25 * (day == 49), hamd=0), at_us(day))
        for day in range(0, DAYS, 7)
    ]
    found = summary_of(ratings, [alert(42, "phq9_item9"), alert(46, "short_sleep")]).metrics["safety_limits"]
    assert (found["onsets"]["noticed"], found["onsets"]["median_days_after_onset"]) == (1, -3)
