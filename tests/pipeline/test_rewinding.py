"""A runner that starts with a wrong clock cannot tell it from an outage, until the clock is put right."""

import pytest
from sqlalchemy import func, select

from moodwatch.events import SYSTEM, Action, Enrollment, SelfReport
from moodwatch.pipeline import rewind
from moodwatch.pipeline.alerting import act
from moodwatch.store.data import read_chart, read_chunks, read_records, read_standings
from moodwatch.store.schema import withdrawn_scores
from moodwatch.times import MAX_TIME_US
from tests.bench import Bench
from tests.courses import rated
from tests.timelines import RISING, at, at_us, chunks, reports


def live(bench, records, days):
    for day in days:
        bench.feed(k for k in records if at_us(day - 1, 12) < k.known_at_us <= at_us(day, 12))
        bench.advance(at_us(day, 12))


def standing_alerts(bench):
    alerts = bench.outcome()["alerts"]
    return [(a.kind, a.time, a.status) for a in alerts if a.history[-1].cause != "withdrawn"]


@pytest.mark.parametrize("ahead_days", [1.5, 30])
def test_once_the_clock_is_right_again_all_is_as_if_it_had_been(any_bench, tmp_path, ahead_days):
    right, wrong = Bench(tmp_path / "right"), any_bench
    for bench in (right, wrong):
        live(bench, RISING, range(19))
        bench.submit([k.event for k in chunks(at_us(18, 12), 360, 60)], at_us(18, 12.2))
        bench.advance(at_us(18, 13))

    early = [one for one in wrong.advance(at_us(18 + ahead_days, 13)) if one.type == "score"]
    assert len(wrong.read(read_chunks, "p1", 0, MAX_TIME_US)) == 6
    wrong.advance(at_us(18, 13.01))

    assert wrong.read(read_standings, ["p1"]) == right.read(read_standings, ["p1"])
    for bench in (right, wrong):
        live(bench, RISING, range(19, 32))
    assert wrong.outcome()["scores"] == right.outcome()["scores"]
    assert standing_alerts(wrong) == standing_alerts(right)
    assert "onset" in [kind for kind, *_ in standing_alerts(wrong)]
    assert (
        wrong.read(lambda db: db.scalar(select(func.count()).select_from(withdrawn_scores))) == len(early) > 0
    )
    [report] = wrong.outcome(SYSTEM)["alerts"]
    assert (report.causes, report.pages, report.status) == (("clock_step",), True, "open")
    assert f"Scores withdrawn: {len(early)}." in report.reasons[0]


def test_a_warning_that_early_scores_ended_opens_again_and_one_that_a_person_ended_does_not(any_bench):
    bench, other = any_bench, reports(range(20), patient_id="p2") + reports(range(20, 26), 90, "p2")
    live(bench, RISING + other, range(24))
    bench.advance(at_us(54))
    ended = next(alert for alert in bench.outcome("p2")["alerts"] if alert.kind == "onset")
    answer = {"act": "resolve", "by": "ana", "outcome": "care_adjusted", "alert_id": ended.alert_id}
    bench.read(act, Action(patient_id="p2", time=at(54), **answer))

    bench.advance(at_us(23, 13))

    mine, theirs = ([a for a in bench.outcome(one)["alerts"] if a.kind == "onset"] for one in ("p1", "p2"))
    assert [(alert.status, alert.round, alert.pages) for alert in mine] == [("open", 2, True)]
    assert [(alert.status, alert.history[-1].by) for alert in theirs] == [("resolved", "ana")]
    assert max(step.time for alert in mine + theirs for step in alert.history) <= at(23, 13.01)


def test_what_arrived_under_the_wrong_clock_counts_from_the_rewind_in_its_order(any_bench):
    bench = any_bench
    live(bench, RISING, range(20))
    bench.advance(at_us(50))
    for minute, mood in enumerate((90, 9)):
        bench.submit([SelfReport(patient_id="p1", time=at(19, 12.5), mood=mood)], at_us(50, 1 + minute / 60))
    bench.submit([Enrollment(patient_id="new", time=at(50, 2), status="active")], at_us(50, 2))
    bench.advance(at_us(50, 3))

    bench.read(rewind, at_us(19, 16))
    bench.submit([Enrollment(patient_id="new", time=at(20, 13), status="paused")], at_us(20, 11))
    scores = [one for one in bench.advance(at_us(21, 12)) if one.type == "score"]

    assert [known.event.mood for known in bench.read(read_records, "p1", at_us(19, 17))[-2:]] == [90, 9]
    assert bench.read(read_chart, "new").status == "paused"
    assert {(s.patient_id, s.time) for s in scores} == {
        (p, at(day, 12)) for p in ("p1", "new") for day in (20, 21)
    }


def test_a_clock_that_is_set_back_withdraws_nothing_and_changes_no_past_score(bench):
    live(bench, RISING, range(20))
    bench.run_until(at_us(19, 13))
    before = bench.outcome()

    bench.submit([SelfReport(patient_id="p1", time=at(-12), mood=1)], at_us(-11))
    assert bench.advance(at_us(-11)) == []

    assert bench.outcome() == before
    assert bench.read(read_records, "p1", MAX_TIME_US)[-1].known_at_us > at_us(19, 13)


@pytest.mark.parametrize(("outage_days", "back_days"), [(1 / 24, 1 / 24), (3, 1 / 24), (3, 2), (3, 3)])
def test_a_step_back_after_a_real_outage_is_not_taken_for_a_clock_put_right(
    any_bench, outage_days, back_days
):
    bench = any_bench
    bench.feed(known for known in RISING if known.known_at_us < at_us(23 - outage_days))
    bench.run_until(at_us(23 - outage_days))
    bench.advance(at_us(23))
    bench.submit([known.event for known in RISING if known.known_at_us < at_us(24)], at_us(23, 11))
    bench.run_until(at_us(23, 12))
    before = bench.outcome()

    bench.advance(at_us(23 - back_days, 12))

    assert bench.outcome() == before
    assert [alert.status for alert in before["alerts"] if alert.kind == "onset"] == ["open"]


def test_a_warning_that_the_wrong_clock_took_for_history_pages_after_the_rewind(any_bench):
    bench = any_bench
    live(bench, RISING, range(20))
    bench.submit([known.event for known in RISING if known.known_at_us < at_us(24)], at_us(23, 11))
    bench.advance(at_us(53, 13))
    bench.advance(at_us(23, 13))
    bench.advance(at_us(23, 13.01))

    onsets = [alert for alert in bench.outcome()["alerts"] if alert.kind == "onset"]
    assert [(alert.status, alert.pages) for alert in onsets] == [("open", True)]


def test_a_restart_under_the_wrong_clock_does_not_keep_it_from_being_put_right(bench):
    live(bench, RISING, range(20))
    for time_us in (at_us(49, 12), at_us(49, 12.5), at_us(19, 13)):
        bench.advance(time_us)
    assert max(score.time for score in bench.outcome()["scores"]) == at(19, 12)


def test_a_discharge_under_the_wrong_clock_stands(bench):
    live(bench, RISING, range(24))
    bench.submit([Enrollment(patient_id="p1", time=at(23, 16), status="discharged")], at_us(23, 16))
    bench.advance(at_us(23, 17))
    bench.read(rewind, at_us(23, 13))

    assert [(a.status, a.round) for a in bench.outcome()["alerts"] if a.kind == "onset"] == [("resolved", 1)]


def test_samples_outlast_a_real_outage_by_its_length(bench):
    bench.feed(chunks(at_us(0), 360, 60))
    bench.run_until(at_us(1))
    bench.advance(at_us(31))

    bench.run_until(at_us(36))
    assert len(bench.read(read_chunks, "p1", 0, MAX_TIME_US)) == 6
    bench.run_until(at_us(38))
    assert bench.read(read_chunks, "p1", 0, MAX_TIME_US) == []


def test_a_reset_raises_a_withdrawn_limit_again_at_once_and_repeats_none_that_was_dealt_with(bench):
    bench.submit([rated(0, ymrs=30).event], at_us(0, 15))
    [first] = [one for one in bench.advance(at_us(0, 15)) if one.type == "alert" and one.kind == "onset"]
    answer = {"act": "resolve", "by": "ana", "outcome": "care_adjusted", "alert_id": first.alert_id}
    bench.read(act, Action(patient_id="p1", time=at(0, 16), **answer))
    bench.advance(at_us(1, 13))
    bench.submit([rated(1, 13, phq9_item9=3).event], at_us(4, 13))
    bench.advance(at_us(4, 13))

    bench.read(rewind, at_us(1, 14))
    bench.advance(at_us(1, 14.01))

    found = [(one.limits, one.status) for one in bench.outcome()["alerts"] if one.kind == "onset"]
    assert found == [(("ymrs",), "resolved"), (("phq9_item9",), "resolved"), (("phq9_item9",), "open")]
