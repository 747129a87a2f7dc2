"""A failure on one patient is a technical alert for that patient, and the others go on."""

import logging
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import text
from sqlalchemy.exc import OperationalError

from moodwatch.events import Known, Note
from moodwatch.models import Detector, Prediction, ScorerInfo
from moodwatch.pipeline import Rules, alerting, import_history, intake, scoring
from moodwatch.pipeline.history import replay_patient
from moodwatch.store import count_open_failures, holds_patient, oldest_due_score_us
from moodwatch.store.data import write_records
from moodwatch.store.erasure import erase_patient
from moodwatch.times import DAY_US, MINUTE_US
from tests.timelines import RISING, at, at_us, chunks, history, reports

PATIENTS = ("a", "bad", "z")


@pytest.fixture
def ward(any_bench):
    """Three patients whose mood has just risen, so that each is due an onset alert on day 22."""
    for patient_id in PATIENTS:
        any_bench.submit([k.event for k in reports(range(20), patient_id=patient_id)], at_us(19, 11))
    any_bench.advance(at_us(21, 12))
    for patient_id in PATIENTS:
        any_bench.submit([k.event for k in reports(range(20, 23), 90, patient_id)], at_us(22, 11.9))
    return any_bench


def open_alerts(bench):
    alerts = (alert for patient_id in PATIENTS for alert in bench.outcome(patient_id)["alerts"])
    return {(a.patient_id, *(a.causes or [a.kind])) for a in alerts if a.status != "resolved" and a.pages}


def run_sql(bench, statement):
    bench.read(lambda db: db.execute(text(statement)))


def failing_for_bad(work, patients_of):
    def fail_or_work(*arguments):
        if "bad" in patients_of(*arguments):
            raise ValueError("mood 90, Mrs Okafor")
        return work(*arguments)

    return fail_or_work


WARNED = {("a", "onset"), ("z", "onset")}


def test_a_record_that_cannot_be_read_holds_up_only_its_patient_until_it_is_gone(ward, caplog):
    unreadable = reports([22], patient_id="bad")[0].event.model_copy(update={"mood": 777.0})
    ward.read(write_records, [Known(unreadable, at_us(22, 11))])

    for hour in (12, 12.01, 13, 14):
        ward.advance(at_us(22, hour))

    assert open_alerts(ward) == {*WARNED, ("bad", "scoring_failed")}
    assert [alert.fault for alert in ward.outcome("bad")["alerts"]].count("scoring_failed") == 1
    assert ward.read(oldest_due_score_us) == at_us(23, 12)  # it is no stoppage of the whole system
    assert caplog.text.count("scoring failed for one patient") == 3
    assert "777" not in caplog.text

    run_sql(ward, f"DELETE FROM records WHERE known_at_us = {at_us(22, 11)}")
    ward.advance(at_us(22, 14) + 5 * MINUTE_US)
    assert open_alerts(ward) == {*WARNED, ("bad", "onset")}


def test_a_past_week_that_always_fails_does_not_keep_later_ones_from_being_scored(ward, monkeypatch):
    def gaps_in(week):
        assert (week.profile.patient_id, week.time_us) != ("bad", at_us(22, 12))
        return ()

    monkeypatch.setattr(scoring, "gaps_in", gaps_in)
    ward.advance(at_us(22, 12))
    assert ("bad", "scoring_failed") in open_alerts(ward)

    ward.advance(at_us(23, 12))
    assert open_alerts(ward) == {*WARNED, ("bad", "onset")}


class Fragile:
    info = ScorerInfo("fragile", "probability", 0.5)

    def __init__(self, outcome):
        self.outcome = outcome

    def predict(self, weeks):
        risks = (self.outcome() if week.profile.patient_id == "bad" else 0.9 for week in weeks)
        return [Prediction(risk, "manic", ()) for risk in risks]


@pytest.mark.parametrize("outcome", [lambda: 1 / 0, lambda: float("nan")], ids=["raises", "nan"])
def test_the_detector_stands_in_for_a_model_that_fails_on_one_patient(ward, outcome):
    ward.model = Fragile(outcome)
    ward.advance(at_us(22, 12))

    assert open_alerts(ward) == {*WARNED, ("bad", "onset"), ("bad", "model_failed")}
    assert [ward.outcome(one)["scores"][-1].scorer for one in PATIENTS] == ["fragile", "detector", "fragile"]


def test_a_replay_stops_instead_since_its_results_would_be_another_models():
    class Broken(Detector):
        def predict(self, weeks):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        replay_patient(history(RISING), at_us(26), Broken(), Rules("replay"))


def test_samples_that_cannot_be_cleaned_cost_only_their_own_epochs(ward):
    for patient_id in PATIENTS:
        ward.submit([k.event for k in chunks(at_us(22, 11), 1500, 300, patient_id)], at_us(22, 11.95))
    run_sql(
        ward, f"UPDATE chunks SET samples = 'damaged' WHERE patient_id = 'bad' AND start_us = {at_us(22, 11)}"
    )

    ward.advance(at_us(22, 12))
    assert open_alerts(ward) == {*WARNED, ("bad", "onset"), ("bad", "cleaning_failed")}
    assert [len(ward.outcome(one)["epochs"]) for one in PATIENTS] == [5, 4, 5]

    run_sql(ward, "DELETE FROM chunks WHERE samples = 'damaged'")
    ward.advance(at_us(23, 12))
    assert len(ward.outcome("bad")["epochs"]) == 5
    assert ward.read(count_open_failures) == {}


def test_a_policy_that_fails_on_one_patient_says_so(ward, monkeypatch, caplog):
    monkeypatch.setattr(
        alerting, "weigh_score", failing_for_bad(alerting.weigh_score, lambda _, s: s.patient_id)
    )
    with caplog.at_level(logging.ERROR):
        ward.advance(at_us(22, 12))

    assert {*WARNED, ("bad", "alerting_failed")} <= open_alerts(ward)
    assert ("ValueError at" in caplog.text, "Okafor" in caplog.text) == (True, False)


@pytest.mark.parametrize("stage", ["scoring", "alerting"])
def test_a_damaged_state_is_rebuilt_and_the_warning_still_comes(ward, stage):
    run_sql(ward, f"""UPDATE stage_states SET body = '[]' WHERE patient_id = 'bad' AND stage = '{stage}'""")
    ward.advance(at_us(22, 12))
    assert ("bad", f"{stage}_failed") in open_alerts(ward)

    ward.advance(at_us(22, 12.1))
    assert open_alerts(ward) - {("bad", "alerting_failed")} == {*WARNED, ("bad", "onset")}


def test_an_event_that_cannot_be_stored_is_set_aside_and_its_batch_is_taken(ward, monkeypatch):
    broken = failing_for_bad(intake.schedule_estimates, lambda _, batch: [k.event.patient_id for k in batch])
    monkeypatch.setattr(intake, "schedule_estimates", broken)

    [rejection] = ward.submit(
        [Note(patient_id=one, time=at(22), text="Well") for one in PATIENTS], at_us(22, 11.95)
    )

    noted = ward.read(lambda db: db.scalars(text("SELECT patient_id FROM records WHERE type = 'note'")).all())
    assert (rejection.patient_id, sorted(noted)) == ("bad", ["a", "z"])
    assert ("bad", "storing_failed") in open_alerts(ward)


def test_the_stores_own_trouble_is_blamed_on_no_patient(bench):
    bench.feed(RISING)
    run_sql(bench, "DROP TABLE snapshots")
    with pytest.raises(OperationalError):
        bench.advance(at_us(25, 12))
    assert bench.outcome()["alerts"] == []


class Meddler(Detector):
    """Does something to the store from another connection, each time that it runs."""

    def __init__(self, deed):
        self.deed, self.runs = deed, 0

    def predict(self, weeks):
        self.deed()
        self.runs += 1
        return super().predict(weeks)


@pytest.mark.parametrize("is_import", [False, True])
def test_the_model_runs_without_the_write_lock(bench, is_import):
    def take_the_lock():
        with closing(sqlite3.connect(bench.store.url.database, timeout=0, isolation_level=None)) as db:
            db.execute("BEGIN IMMEDIATE")

    bench.model = Meddler(take_the_lock)
    if is_import:
        import_history(bench.store, history(RISING), at_us(25, 12), bench.model, Rules("import"))
    else:
        bench.feed(RISING)
        bench.advance(at_us(25, 12))
    assert (bench.model.runs, len(bench.outcome()["scores"])) == (1, 26)


@pytest.mark.parametrize("stride_days", [400, 5])
def test_the_live_scorer_leaves_a_patient_alone_while_they_are_imported(bench, monkeypatch, stride_days):
    monkeypatch.setattr("moodwatch.pipeline.history._STRIDE_US", stride_days * DAY_US)
    issued = []
    model = Meddler(lambda: issued.extend(bench.advance(at_us(25, 13))))
    import_history(bench.store, history(RISING), at_us(25, 12), model, Rules("import"))

    assert issued == []
    assert [score.live for score in bench.outcome()["scores"]] == [False] * 26


def test_a_patient_who_is_erased_while_the_model_runs_does_not_come_back(bench):
    bench.feed(RISING)
    bench.model = Meddler(lambda: bench.read(erase_patient, "p1", at_us(25)))

    assert bench.advance(at_us(25, 12)) == []
    assert not bench.read(holds_patient, "p1")
