import json

import pytest

from moodwatch.alerts import Fault
from moodwatch.events import SYSTEM, TOPICS, Action
from moodwatch.models import Detector
from moodwatch.pipeline import ModelWatch, Rules, switching, take_in
from moodwatch.pipeline.alerting import act
from moodwatch.store.data import Progress, bundles, write_progress
from moodwatch.times import SECOND_US, from_us
from moodwatch_streams import timekeeping, watchdog
from moodwatch_streams.stoppages import system_faults
from moodwatch_streams.watchdog import Watchdog
from tests.bench import Bench
from tests.timelines import at_us, reports


@pytest.fixture
def bench(any_bench, monkeypatch):
    for clock in ("wall_clock_us", "uptime_us"):
        monkeypatch.setattr(watchdog, clock, lambda: any_bench.now_us)
    any_bench.feed(reports([0]))
    any_bench.advance(at_us(0, 10))
    return any_bench


def watch(bench, dogs, minutes, running=TOPICS):
    """Returns the statuses of the system's alerts after that long, with those topics' roles at work."""
    long_s = max(60 * minutes - 600, 0)  # it takes this for a sleep, so ten minutes of looks follow
    for seconds in (long_s, *[30] * ((60 * minutes - long_s) // 30), 11, 11):
        bench.now_us += round(seconds * SECOND_US)
        for topic in running:
            bench.read(write_progress, topic, 0, Progress(through_us=bench.now_us))
        for dog in dogs:
            dog.look()
    return [alert.status for alert in bench.outcome(SYSTEM)["alerts"]]


def answer(bench, **fields):
    alert_id = bench.outcome(SYSTEM)["alerts"][-1].alert_id
    bench.read(
        act, Action(patient_id=SYSTEM, time=from_us(bench.now_us), by="ana", alert_id=alert_id, **fields)
    )


def without(topic):
    return [other for other in TOPICS if other != topic]


def test_a_dead_scorer_is_one_alert_however_many_watch_and_the_next_outage_is_another(bench):
    dogs = [Watchdog(bench.store), Watchdog(bench.store)]
    assert watch(bench, dogs, 1) == watch(bench, dogs, 4, without("clock")) == []
    assert watch(bench, dogs, 1, without("clock")) == ["open"]
    [alert] = bench.outcome(SYSTEM)["alerts"]
    assert (alert.causes, alert.pages, "the scorer has stopped" in alert.reasons[0]) == (
        ("late_scores",),
        True,
        True,
    )

    answer(bench, act="resolve", outcome="data_restored")
    assert watch(bench, dogs, 10, without("clock")) == watch(bench, dogs, 0) == ["resolved"]
    assert watch(bench, dogs, 6, without("clock")) == ["resolved", "open"]
    assert watch(bench, dogs, 0) == ["resolved", "resolved"]


def test_an_outage_that_outlasts_its_resolving_by_a_day_is_raised_again(bench):
    dogs = [Watchdog(bench.store)]
    watch(bench, dogs, 1)
    watch(bench, dogs, 6, without("clock"))
    answer(bench, act="resolve", outcome="no_action_needed")

    assert watch(bench, dogs, 23 * 60, without("clock")) == ["resolved"]
    assert watch(bench, dogs, 60, without("clock")) == ["resolved", "open"]


def test_a_score_that_waits_an_hour_while_every_role_is_at_work_is_late_too(bench):
    dogs = [Watchdog(bench.store)]
    assert watch(bench, dogs, 175) == []
    assert watch(bench, dogs, 10) == ["open"]
    bench.advance(bench.now_us)
    assert watch(bench, dogs, 0) == ["resolved"]


def test_a_machine_that_wakes_gives_its_roles_time_to_wake_too(bench):
    dogs = [Watchdog(bench.store)]
    watch(bench, dogs, 1)
    bench.now_us += 20 * 60 * SECOND_US
    dogs[0].look()
    assert watch(bench, dogs, 1) == []


def test_a_role_that_has_never_run_gets_five_minutes_to_start(bench):
    bench.read(write_progress, "clock", 0, Progress())
    dogs = [Watchdog(bench.store)]
    assert watch(bench, dogs, 4, without("clock")) == []
    assert watch(bench, dogs, 1, without("clock")) == ["open"]


@pytest.mark.parametrize(("has_run", "has_patients"), [(True, True), (False, True), (True, False)])
def test_days_without_a_server_are_reported_only_if_patients_lost_their_monitoring(
    tmp_path, monkeypatch, has_run, has_patients
):
    bench = Bench(tmp_path)
    monkeypatch.setattr(timekeeping, "wall_clock_us", lambda: bench.now_us)
    monkeypatch.setattr(timekeeping.CLOCK, "steady", lambda _: None)
    bench.feed(reports([0] * has_patients))
    if has_run:
        bench.advance(at_us(0, 10))
    bench.now_us = at_us(3)
    keeper = timekeeping.Timekeeper(bench.store)
    bench.advance(at_us(3))
    assert len(keeper.look()) == (has_run and has_patients)


def test_a_bundle_that_cannot_be_unpacked_stops_nothing(bench, monkeypatch):
    monkeypatch.setattr(switching, "_loaded", {})
    monkeypatch.setattr("tempfile.tempdir", "/dev/null")
    bench.read(bundles.write_switch, bundles.Switch(bench.now_us, "bdnet-1"))
    (models := ModelWatch(bench.store, Detector())).look()
    assert [fault.cause for fault in models.faults()] == ["model_not_loaded"]


def test_an_old_backlog_that_is_soon_worked_off_pages_nobody(bench):
    dogs = [Watchdog(bench.store)]
    watch(bench, dogs, 1)
    bench.read(take_in, reports([-30], patient_id="imported"), Rules("import"))
    assert watch(bench, dogs, 2) == []
    bench.advance(bench.now_us)
    assert watch(bench, dogs, 10) == []


def test_what_one_process_alone_can_see_is_not_ended_by_the_others(bench):
    faults = [Fault(SYSTEM, "model_not_loaded", "why")]
    dogs = [Watchdog(bench.store, [lambda: faults]), Watchdog(bench.store)]
    assert watch(bench, dogs, 1) == watch(bench, dogs, 1) == ["open"]
    assert watch(bench, dogs[1:], 0) == ["resolved"]


def test_a_loss_waits_for_a_person_and_a_further_one_pages_again(bench):
    faults = [Fault(SYSTEM, "lost_records", "first")]
    dogs = [Watchdog(bench.store, [lambda: [faults.pop()] if faults else []])]
    assert watch(bench, dogs, 1) == watch(bench, dogs, 1) == ["open"]

    answer(bench, act="acknowledge")
    faults.append(Fault(SYSTEM, "lost_records", "second"))
    assert watch(bench, dogs, 1) == ["open"]
    assert [(alert.reasons, alert.round) for alert, _ in bench.read(system_faults)] == [
        (("second", "first"), 2)
    ]

    answer(bench, act="resolve", outcome="data_restored")
    assert bench.read(system_faults) == []


def test_a_bundle_that_cannot_be_loaded_is_an_alert_before_any_score_needs_it(bench, tmp_path, monkeypatch):
    monkeypatch.setattr(switching, "_loaded", {})
    monkeypatch.setattr(switching, "_RETRY_S", 0)
    (tmp_path / "manifest.json").write_text("{")
    bench.read(bundles.write_bundle_files, "bdnet-1", tmp_path)
    bench.read(bundles.write_switch, bundles.Switch(bench.now_us, "bdnet-1"))
    monkeypatch.setattr(
        switching, "load_scorer", lambda folder: json.loads((folder / "manifest.json").read_text())
    )
    models = ModelWatch(bench.store, Detector())
    dogs = [Watchdog(bench.store, [models.faults])]

    models.look()
    assert watch(bench, dogs, 1) == ["open"]
    answer(bench, act="resolve", outcome="no_action_needed")
    [(alert, goes_on)] = bench.read(system_faults)
    assert (goes_on, "cannot load bdnet-1" in alert.reasons[0]) == (True, True)

    monkeypatch.setattr(switching, "load_scorer", lambda _: Detector())
    models.look()
    watch(bench, dogs, 1)
    assert bench.read(system_faults) == []
