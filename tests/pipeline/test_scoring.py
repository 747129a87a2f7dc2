from datetime import time

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from moodwatch.epochs import Epochs
from moodwatch.events import Enrollment, Known, Profile, ZoneChange
from moodwatch.features import History, WeekBuilder
from moodwatch.models import Detector, Prediction, ScorerInfo
from moodwatch.pipeline import Rules, Schedule, history_events
from moodwatch.pipeline.history import replay_patient
from moodwatch.simulation import simulate_patient
from moodwatch.times import DAY_US, EPOCH_US, to_us
from tests.bench import Bench
from tests.timelines import RISING, at, at_us, chunks, episode, history, reports, without_paging


def replay(patient, until_us, model=None, schedule=None):
    return replay_patient(patient, until_us, model or Detector(), Rules("replay", schedule or Schedule()))


class Alarmist:
    info = ScorerInfo("alarmist", "probability", 0.5, trained_on_simulated=True)

    def predict(self, weeks):
        return [Prediction(0.9, "manic", ("because",), abstained=True) for _ in weeks]


@pytest.fixture(scope="module")
def simulated():
    patient = simulate_patient(seed=3, index=0, weeks=4)
    known_at_us = patient.epochs.start_us + EPOCH_US
    return History(patient.profile.patient_id, patient.records, patient.epochs, known_at_us)


def test_a_rise_in_mood_alerts_once_and_gets_its_lead_time():
    scores, alerts = replay(history([*RISING, episode(start_day=25, known_day=28)]), at_us(26))

    [onset] = [alert for alert in alerts if alert.kind == "onset"]
    assert onset.polarity == "manic"
    assert "points above usual" in onset.reasons[0]
    assert onset.lead_time_days == (at_us(25) - to_us(onset.time)) / DAY_US > 2
    assert not any(result.live for result in (*scores, *alerts))


def test_scores_come_daily_at_local_noon_across_a_clock_change():
    scores, _ = replay(history(reports(range(14)), timezone="America/Detroit"), at_us(14))

    assert [score.time for score in scores] == [at(day, 17 if day < 6 else 16) for day in range(14)]
    assert [score.status for score in scores[9:11]] == ["insufficient_data", "scored"]


def test_the_schedule_is_a_setting():
    scores, _ = replay(history(reports(range(20))), at_us(20), schedule=Schedule(time(18), every_days=7))
    assert [score.time for score in scores] == [at(0, 18), at(7, 18), at(14, 18)]


def test_noon_follows_the_phone_abroad_and_back():
    moves = [(2, -5 * 3600), (4, 3600)]
    changes = [Known(ZoneChange(patient_id="p1", time=at(d), utc_offset_s=s), at_us(d)) for d, s in moves]
    scores, _ = replay(history(reports(range(7)) + changes, timezone="Europe/Oslo"), at_us(7))

    assert [score.time.hour for score in scores] == [11, 11, 11, 17, 17, 11, 11]


@settings(max_examples=6)
@given(day=st.integers(12, 24), random=st.randoms(use_true_random=True))
def test_nothing_known_later_changes_a_score_and_nor_does_order(simulated, day, random):
    cut_us = int(simulated.epochs.start_us[0]) + day * DAY_US + random.randrange(DAY_US)
    records = [known for known in simulated.records if known.known_at_us <= cut_us]
    hindsight = episode(0, 0, patient_id=simulated.patient_id).event.model_copy(
        update={"start": next(known.event.time for known in records if known.event.type == "self_report")}
    )
    records += [Known(hindsight, cut_us + 1), *random.sample(records, 5)]
    random.shuffle(records)
    # Every epoch gets a very different version that is known too late.
    altered = Epochs(simulated.epochs.start_us, 3 * simulated.epochs.values)
    known_at_us = [simulated.epochs_known_at_us, np.maximum(simulated.epochs_known_at_us, cut_us) + 1]
    other = History(
        simulated.patient_id, records, Epochs.joined([simulated.epochs, altered]), np.concatenate(known_at_us)
    )

    expected, _ = replay(simulated, cut_us)
    found, _ = replay(other, cut_us + 5 * DAY_US)

    assert any(score.status == "scored" for score in expected)
    assert found[: len(expected)] == expected


def test_replay_equals_a_run_that_sees_each_event_as_it_comes(simulated, tmp_path):
    until_us = int(simulated.epochs_known_at_us[-1])
    bench = Bench(tmp_path, Rules("import"))
    bench.feed(history_events(simulated), eagerly=True)
    bench.advance(until_us)

    stepwise = bench.outcome(simulated.patient_id)
    assert (stepwise["scores"], stepwise["alerts"]) == replay(simulated, until_us)


def test_a_silent_patient_is_insufficient_data_and_a_technical_alert(bench):
    bench.feed(reports(range(16)), eagerly=True)
    for day in range(15, 22):
        bench.advance(at_us(day, 12))

    scores, alerts = bench.outcome()["scores"], bench.outcome()["alerts"]
    assert [(s.status, s.onset_risk) for s in scores[18:]] == [("insufficient_data", None)] * 4
    assert [(a.kind, a.time, a.live) for a in alerts] == [("technical", at(day, 12), True) for day in (0, 18)]


def test_after_an_outage_scores_are_made_up_and_only_the_newest_pages(bench):
    bench.feed(RISING)
    sent = bench.advance(at_us(25, 13))

    assert [score.live for score in bench.outcome()["scores"]] == [False] * 25 + [True]
    assert [event.kind for event in sent if event.type == "alert" and event.live] == ["onset"]
    assert without_paging(bench.outcome()["alerts"]) == replay(history(RISING), at_us(25, 13))[1]


def test_a_backlog_brings_a_fresh_score_that_pages_and_leaves_old_scores_alone(bench):
    bench.feed(reports(range(20)), eagerly=True)
    bench.advance(at_us(23, 12))
    before = bench.outcome()["scores"]

    bench.submit([known.event for known in reports(range(20, 24), mood=90)], at_us(23, 18))
    score, alert, gap = bench.advance(at_us(23, 19))

    assert (gap.causes, gap.reasons[0][:24]) == (("missed_self_reports",), "the data is coming again")
    assert (score.time, score.live, alert.kind, alert.live) == (at(23, 18.25), True, "onset", True)
    assert bench.outcome()["scores"] == [*before, score]

    bench.submit([known.event for known in reports(range(20, 24), mood=90)], at_us(23, 20))
    assert bench.advance(at_us(23, 21)) == []


def test_hours_of_late_samples_bring_a_fresh_score_and_minutes_do_not(bench):
    bench.feed(reports(range(2)), eagerly=True)
    bench.advance(at_us(1, 12))
    for hour, seconds in ((14, 600), (16, 3 * 3600)):
        bench.submit([known.event for known in chunks(at_us(0, hour), seconds, 300)], at_us(1, hour))
        bench.advance(at_us(1, hour + 1))

    assert [score.time for score in bench.outcome()["scores"]] == [at(0, 12), at(1, 12), at(1, 16.25)]


@pytest.mark.parametrize(
    ("mode", "is_simulated", "scorer"),
    [
        ("live", False, "detector"),
        ("import", False, "detector"),
        ("live", True, "alarmist"),
        ("replay", False, "alarmist"),
    ],
)
def test_a_model_trained_on_simulated_people_scores_real_ones_only_in_replay(
    tmp_path, mode, is_simulated, scorer
):
    bench = Bench(tmp_path, Rules(mode), Alarmist())
    bench.feed([Known(Profile(patient_id="p1", simulated=is_simulated), 0), *reports(range(14))])
    bench.advance(at_us(13, 12))

    score = bench.outcome()["scores"][-1]
    assert (score.scorer, score.trained_on_simulated) == (scorer, scorer == "alarmist")


def test_abstaining_asks_for_review_and_keeps_the_onset_alert():
    scores, alerts = replay(history(reports(range(14))), at_us(14), Alarmist())
    assert scores[-1].status == "review"
    assert [alert.kind for alert in alerts] == ["technical", "onset", "review"]


@pytest.mark.parametrize(("status", "scores"), [("paused", 26), ("discharged", 19)])
def test_a_paused_or_discharged_patient_raises_no_alert(status, scores):
    change = Known(Enrollment(patient_id="p1", time=at(19), status=status), at_us(19))
    found, alerts = replay(history([*RISING, change]), at_us(26))
    assert len(found) == scores
    assert [alert.kind for alert in alerts] == ["technical"]


def test_a_status_that_comes_late_or_again_does_not_undo_a_later_one(bench):
    left = Enrollment(patient_id="p1", time=at(0), status="discharged")
    bench.submit([left, Enrollment(patient_id="p1", time=at(1), status="active")], at_us(2))
    bench.submit([left], at_us(3))
    bench.advance(at_us(4))
    assert [one.time for one in bench.outcome()["scores"]] == [at(2, 12), at(3, 12)]


def test_a_score_that_reads_only_recent_self_reports_equals_one_that_reads_them_all(bench):
    # A long episode pushes the baseline back beyond its usual reach.
    records = [*reports(range(100)), *reports(range(100, 200), mood=80), episode(100, 101, end_day=185)]
    bench.feed(records)
    bench.advance(at_us(198, 12))
    [last] = [one for one in bench.advance(at_us(199, 12)) if one.type == "score"]

    [expected] = Detector().predict([WeekBuilder(history(records)).week_at(at_us(199, 12))])
    assert (last.onset_risk, last.reasons) == (expected.onset_risk, expected.reasons)
