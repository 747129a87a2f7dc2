"""The estimating stage, with the recurrence model in it."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from moodwatch.events import Profile
from moodwatch.features import study_history
from moodwatch.models import Detector
from moodwatch.models.contract import ModelInfo
from moodwatch.models.recurrence import predict_study
from moodwatch.pipeline import Rules, make_next_estimate, run_history, schedule_renewals
from moodwatch.store import erase_and_scrub, holds_patient, open_embedded
from moodwatch.store.data import latest_estimate, read_chart
from moodwatch.store.schema import estimates
from moodwatch.times import MAX_TIME_US, to_us
from moodwatch_services.console.panels.recurrence import panel
from moodwatch_streams.settings import Settings
from moodwatch_streams.side_models import run_side_models
from tests.bench import Bench
from tests.console.clinic import Clinic
from tests.models.recurrence.studies import episodes, on
from tests.servers.system import System
from tests.timelines import at_us, reports

SIMULATED = Profile(patient_id="p1", simulated=True)


def on_us(day):
    return to_us(on(day))


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path / "data")
    bench.submit([SIMULATED, *episodes(4)], on_us(640))
    return bench


def work_off(bench, model, through_us=MAX_TIME_US):
    while make_next_estimate(bench.store, "recurrence", model, through_us, bench.rules):
        pass
    return bench.read(latest_estimate, "p1", "recurrence")


def stand_in(estimate):
    return SimpleNamespace(info=ModelInfo("stand-in"), predict=lambda pasts: [*map(estimate, pasts)])


def shown(bench, day):
    return bench.read(panel, bench.read(read_chart, "p1"), on_us(day))


def test_a_finished_episode_updates_the_estimate_from_what_was_known(bench, recurrence_model):
    fifth = episodes(5)[-1]
    bench.submit([fifth.model_copy(update={"end": None})], on_us(805))
    bench.submit([fifth], on_us(831))
    bench.submit([fifth], on_us(832))
    work_off(bench, recurrence_model)
    rows = bench.read(lambda db: db.execute(select(estimates).order_by(estimates.c.time_us)).all())
    assert [
        (row.time_us, row.details["episodes"], "new_episode" in row.details["flags"]) for row in rows
    ] == [
        (on_us(640), 4, False),
        (on_us(805), 4, True),
        (on_us(831), 5, False),
    ]
    assert rows[0].details["risk"] == rows[1].details["risk"] != rows[2].details["risk"]


def test_an_end_from_a_fast_clock_counts_when_it_comes(bench, recurrence_model):
    bench.submit(episodes(5)[-1:], on_us(830) - 1)
    assert work_off(bench, recurrence_model, on_us(830) - 1).details["episodes"] == 4
    assert work_off(bench, recurrence_model).details["episodes"] == 5


def test_an_import_gives_the_risk_that_predict_gives(bench, recurrence_model, cohort_study):
    study = cohort_study.only("s0003")
    with bench.store.begin() as db:
        run_history(db, study_history(study, "s0003"), 0, Detector(), Rules("import"))
    work_off(bench, recurrence_model)
    [outlook] = predict_study(recurrence_model, study)
    assert bench.read(latest_estimate, "s0003", "recurrence").details["risk"] == pytest.approx(outlook.risk)


def test_a_model_of_simulated_people_leaves_real_ones_alone(bench, recurrence_model):
    bench.submit(episodes(4, "real"), on_us(640))
    assert work_off(bench, recurrence_model).trained_on_simulated
    assert bench.read(latest_estimate, "real", "recurrence") is None


def test_scores_go_on_while_a_model_runs_and_fails(bench, caplog):
    scores = []

    def fail(past):
        bench.feed(reports(range(2)))
        scores.extend(bench.advance(at_us(2)))
        raise ValueError("Mrs Secret")

    assert work_off(bench, stand_in(fail)).details is None
    assert scores
    assert shown(bench, 641).outlook is None
    assert "ValueError" in caplog.text
    assert "Secret" not in caplog.text


def test_a_patient_whose_records_cannot_be_read_holds_up_no_other(bench, recurrence_model):
    bench.submit([Profile(patient_id="a")], 1)
    bench.read(lambda db: db.exec_driver_sql("UPDATE records SET body = '{}' WHERE patient_id = 'a'"))

    assert work_off(bench, recurrence_model).details is not None
    assert bench.read(latest_estimate, "a", "recurrence").details is None


def test_a_patient_erased_while_the_model_runs_stays_erased(bench):
    work_off(bench, stand_in(lambda past: {"rows": erase_and_scrub(bench.store, "p1", past.time_us)}))
    assert not bench.read(holds_patient, "p1")


def test_a_new_model_estimates_everyone_anew(bench, recurrence_model):
    work_off(bench, stand_in(lambda past: {}))
    schedule_renewals(bench.store, "recurrence", recurrence_model, on_us(700))
    assert work_off(bench, recurrence_model)[2:4] == (on_us(700), recurrence_model.info.name)


def test_the_panel_draws_the_graph_and_says_when_the_risk_has_lapsed(bench, recurrence_model):
    assert shown(bench, 641) is None
    work_off(bench, recurrence_model)
    assert shown(bench, 641).drawing.count("<circle") == 4
    assert shown(bench, 641).lapsed is None
    assert "have passed" in shown(bench, 1000).lapsed
    bench.submit(episodes(5)[-1:], on_us(831))
    assert "Another episode" in shown(bench, 832).lapsed


def test_the_patients_page_shows_the_estimate(bench, recurrence_model, tmp_path):
    risk = work_off(bench, recurrence_model).details["risk"]
    clinic = Clinic(bench.store, open_embedded(tmp_path / "console"))
    clinic.hire()
    clinic.enroll("p1", simulated=True)
    with clinic.serving(), clinic.client("nora") as client:
        page, answer = client.get("/patient?id=p1").text, client.get("/api/patient?id=p1").json()
    assert f"<dd>{risk:.0%}</dd>" in page
    assert "Episodes in order: depressive" in page
    assert answer["panels"]["recurrence"]["content"]["outlook"]["risk"] == risk


def test_overlapping_episodes_give_no_risk(bench, recurrence_model):
    bench.submit([episodes(1)[0].model_copy(update={"end": on(210)})], on_us(650))
    details = work_off(bench, recurrence_model).details
    assert (details["status"], details["risk"]) == ("overlapping_episodes", None)


def test_a_missing_bundle_stops_neither_the_server_nor_the_other_model(
    bench, recurrence_bundle, tmp_path, caplog
):
    async def serve():
        settings = Settings(recurrence_model=recurrence_bundle, comorbidity_model=tmp_path / "missing")
        running = asyncio.create_task(run_side_models(settings, bench.store))
        while not (
            bench.read(latest_estimate, "p1", "recurrence") and "no comorbidity estimates" in caplog.text
        ):
            await asyncio.sleep(0.05)
            assert not running.done()
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running

    bench.advance(bench.now_us)  # estimates wait for the scorer's mark
    asyncio.run(serve())


def test_a_deployed_system_estimates_when_an_episode_ends(kafka, timescale, recurrence_bundle):
    with System.deployed(kafka, timescale, recurrence_model=recurrence_bundle) as system:
        system.serve("cleaner", "recorder", "scorer")
        system.publish([SIMULATED, *episodes(5)])

        def has_all_five():
            estimate = system.read(latest_estimate, "p1", "recurrence")
            return estimate and estimate.details["episodes"] == 5

        system.wait_for(has_all_five, "the estimate", timeout_s=240)
