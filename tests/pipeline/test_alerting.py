"""Actions, gaps and onsets through the stages and the store."""

from dataclasses import replace

import numpy as np
import pytest

from moodwatch.alerts import Team
from moodwatch.epochs import COLUMN, Epochs
from moodwatch.errors import MoodwatchError
from moodwatch.events import SYSTEM, Action, DailySummary, Enrollment, Known
from moodwatch.features import History
from moodwatch.models import Detector
from moodwatch.pipeline import Rules, weigh_stored_scores
from moodwatch.pipeline.alerting import act, raise_alerts
from moodwatch.pipeline.history import replay_patient
from moodwatch.store.care import assign_team, count_open, open_alerts, save_team
from moodwatch.store.data import programme_figures, read_onsets, read_records, read_suppressions, write_scores
from moodwatch.times import EPOCH_US, MAX_TIME_US, YEAR_DAYS
from tests.timelines import RISING, at, at_us, episode, history, reports, score, without_paging


class Worsening(Detector):
    def __init__(self, from_us):
        self.from_us = from_us

    def predict(self, weeks):
        pairs = zip(weeks, super().predict(weeks), strict=True)
        return [replace(p, onset_risk=0.99) if week.time_us >= self.from_us else p for week, p in pairs]


@pytest.fixture
def warned(bench):
    """At noon on the day of the onset alert, with later self-reports in the store already."""
    bench.feed(RISING)
    for day in range(26):
        if raised := [one for one in bench.advance(at_us(day, 12)) if getattr(one, "kind", "") == "onset"]:
            return day, raised[0]
    raise AssertionError("no onset alert")


def action(alert, time, what, **fields):
    return Action(
        patient_id=alert.patient_id, time=time, act=what, by="ana", alert_id=alert.alert_id, **fields
    )


def test_replay_gives_the_live_alerts_even_if_an_action_overtook_a_late_score(bench, warned):
    day, alert = warned
    bench.model = Worsening(at_us(day + 1))
    bench.read(act, action(alert, at(day, 13), "acknowledge"))
    # The next noon's score is overdue, and will find the risk worse.
    bench.read(act, action(alert, at(day + 1, 14), "resolve", outcome="false_alarm"))
    for later in range(day + 1, 26):
        bench.advance(at_us(later, 15))

    live = bench.outcome()["alerts"]
    stored = History(
        "p1", bench.read(read_records, "p1", MAX_TIME_US), Epochs.joined([]), np.empty(0, np.int64)
    )
    assert without_paging(live) == replay_patient(stored, at_us(25, 15), bench.model, Rules("replay"))[1]
    assert [step.cause or step.status for step in live[-1].history][:4] == [
        *("open", "acknowledged", "false_alarm", "worsened")
    ]
    assert {one.cause for one in bench.read(read_suppressions, "p1")} >= {"already_open"}


def test_a_gateway_cannot_act_and_a_discharge_resolves_at_once(bench, warned):
    day, alert = warned
    [rejection] = bench.submit([action(alert, at(day, 13), "resolve", outcome="false_alarm")], at_us(day, 13))
    assert "signed-in clinician" in rejection.reason
    assert bench.advance(at_us(day, 14)) == []

    bench.submit([Enrollment(patient_id="p1", time=at(day, 15), status="discharged")], at_us(day, 15))
    ended = bench.advance(at_us(day, 15))[-1]
    assert (ended.alert_id, ended.status, ended.history[-1].cause) == (
        alert.alert_id,
        "resolved",
        "discharged",
    )
    with pytest.raises(MoodwatchError, match="resolved already"):
        bench.read(act, action(alert, at(day, 16), "acknowledge"))


def test_a_corrected_onset_corrects_the_lead_time_and_the_miss(bench, warned):
    day, alert = warned
    bench.read(act, action(alert, at(day, 12.5), "acknowledge"))

    def after_recording(start_day, hour):
        bench.submit([episode(start_day, 0).event], at_us(day + 3, hour))
        bench.advance(at_us(day + 3, hour))
        [match], figures = bench.read(read_onsets, "p1"), bench.read(programme_figures, None, at_us(99))
        lead_days = bench.outcome()["alerts"][-1].lead_time_days
        assert (match.lead_time_days, match.alert_id) == (lead_days, lead_days and alert.alert_id)
        return lead_days, figures.sensitivity, figures.false_alerts

    assert after_recording(day + 2, 1) == (1.5, 1, 0)
    assert after_recording(day - 1, 2) == (None, 0, 1)
    assert after_recording(-400, 3) == (None, None, 1)  # before monitoring, so no miss
    assert after_recording(day + 3, 4) == (2.5, 1, 0)
    figures = bench.read(programme_figures, None, at_us(99))
    scored = sum(one.onset_risk is not None for one in bench.outcome()["scores"])
    assert (figures.minutes_to_acknowledge, figures.well_years) == ([30], pytest.approx(scored / YEAR_DAYS))


def test_a_withdrawn_episode_takes_back_its_lead_time_and_silences_no_alert(bench, warned):
    day, _ = warned
    entered = episode(day + 1, 0).event
    bench.submit([entered], at_us(day + 1, 1))
    bench.advance(at_us(day + 1, 12))
    assert [(one.status, one.lead_time_days) for one in bench.outcome()["alerts"][1:]] == [("resolved", 0.5)]

    bench.submit([entered.model_copy(update={"withdrawn": True})], at_us(day + 1, 13))
    bench.feed(reports(range(26, day + 8), mood=95))
    bench.advance(at_us(day + 7, 12))
    live = bench.outcome()["alerts"]
    assert (live[-1].kind, live[-1].status) == ("onset", "open")
    assert ({one.lead_time_days for one in live}, bench.read(read_onsets, "p1")) == ({None}, [])
    stored = history(bench.read(read_records, "p1", MAX_TIME_US))
    assert without_paging(live) == replay_patient(stored, at_us(day + 7, 12), Detector(), Rules("replay"))[1]


def test_nobody_may_send_as_the_system(bench):
    [rejection] = bench.submit([Enrollment(patient_id=SYSTEM, time=at(0), status="paused")], at_us(0))
    assert "the system itself" in rejection.reason


def test_the_wait_for_an_answer_starts_when_an_alert_raised_on_history_goes_live(bench):
    with bench.store.begin() as db:
        alert, _ = raise_alerts(db, [score(0, 0.9), score(5, 0.9, live=True)])
        act(db, Action(patient_id="p1", time=at(5, 1), act="acknowledge", by="ana", alert_id=alert.alert_id))
        assert programme_figures(db, None, at_us(6)).minutes_to_acknowledge == [60]


def wristband(days, worn):
    epochs = Epochs.masked(np.arange(at_us(days.start), at_us(days.stop), EPOCH_US))
    epochs.values[:, COLUMN["worn"]] = worn
    epochs.values[:, COLUMN["activity"]] = 30 if worn else np.nan
    epochs.values[:, COLUMN["still"]] = 0.9 * (np.arange(len(epochs)) % 288 < 90) if worn else np.nan
    return epochs


def summaries(days):
    return [
        Known(DailySummary(patient_id="p1", date=at(day).date(), steps=5000), at_us(day + 1)) for day in days
    ]


@pytest.mark.parametrize(
    ("records", "epochs", "cause"),
    [
        (reports(range(18)), [wristband(range(14), 1), wristband(range(14, 18), 0)], "not_worn"),
        (reports(range(18)), [wristband(range(14), 1)], "silent_device"),
        (reports(range(18)) + summaries(range(14)), [], "silent_device"),
        (reports(range(14)), [wristband(range(18), 1)], "missed_self_reports"),
    ],
)
def test_a_technical_alert_names_its_cause_though_the_week_can_be_scored(records, epochs, cause):
    scores, alerts = replay_patient(
        history(records, Epochs.joined(epochs)), at_us(18), Detector(), Rules("replay")
    )
    assert scores[-1].status == "scored"
    assert [(alert.causes, alert.status) for alert in alerts] == [
        (("run_in",), "resolved"),
        ((cause,), "open"),
    ]


def test_the_worklist_is_in_order_of_need_and_keeps_to_the_team(bench):
    first_scores = {
        "new": score(0, None),
        "seen": score(0, 0.6),
        "unworn": score(0, 0.1, gaps=("not_worn",)),
        "unsure": score(0, 0.1, status="review"),
        "later": score(2, 0.6),
        "earlier": score(1, 0.6),
        "switch%": score(3, 0.6, episode_polarity="depressive"),
    }
    raised = bench.read(
        raise_alerts, [s.model_copy(update={"patient_id": p}) for p, s in first_scores.items()]
    )
    bench.read(act, action(next(a for a in raised if a.patient_id == "seen"), at(1), "acknowledge"))
    bench.read(save_team, Team(name="north"))
    bench.read(assign_team, "north", ["seen", "unworn"])

    def listed(*arguments):
        return [alert.patient_id for alert in bench.read(open_alerts, *arguments)]

    assert listed(None) == ["switch%", "earlier", "later", "unsure", "unworn", "seen", "new"]
    assert (listed(["north"]), listed([]), listed(None, None, "%")) == (["unworn", "seen"], [], ["switch%"])
    assert bench.read(count_open, ["north"]) == {"onset": 1, "review": 0, "technical": 1}


@pytest.mark.parametrize(("left_day", "expected"), [(1, "resolved"), (9, "open")])
def test_a_score_that_is_read_from_the_store_pages_only_for_a_patient_who_has_not_left(
    bench, left_day, expected
):
    bench.read(write_scores, [score(0, 0.9, live=True)])
    bench.submit([Enrollment(patient_id="p1", time=at(left_day), status="discharged")], at_us(1))
    bench.read(weigh_stored_scores, ["p1"], bench.rules, at_us(2))
    assert [alert.status for alert in bench.outcome()["alerts"]] == [expected]
