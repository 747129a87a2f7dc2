import pytest
from sqlalchemy import update
from typer.testing import CliRunner

from moodwatch.errors import InputError
from moodwatch.events import Known, Profile
from moodwatch.models import Detector, exported_models, load_scorer
from moodwatch.pipeline import Rules, switching
from moodwatch.pipeline.history import replay_patient
from moodwatch.store.data import bundles, read_scores
from moodwatch.store.schema import bundle_files
from moodwatch_services.cli.main import app
from tests.bench import Bench
from tests.timelines import at, at_us, history, reports

PATIENT = history(reports(range(20)), simulated=True)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    bench = Bench(tmp_path / "data")
    bench.feed([Known(Profile(patient_id="p1", simulated=True), at_us(0)), *PATIENT.records[1:]])
    monkeypatch.setattr(switching, "wall_clock_us", lambda: bench.now_us)
    monkeypatch.setattr(switching, "_loaded", {})
    return bench


def use(bench, model, day):
    bench.now_us = at_us(day)
    folder = bench.store.url.database.rpartition("/")[0]
    CliRunner().invoke(app, ["model", "use", str(model), "--data", folder], catch_exceptions=False)


def scorers(bench, until_day):
    bench.advance(at_us(until_day))
    return [score.scorer.partition("-")[0] for score in bench.read(read_scores, "p1")]


def test_a_scorer_that_is_behind_loses_no_score_and_an_export_replays_the_same(bench, bdnet_bundle, tmp_path):
    bench.advance(at_us(11))
    use(bench, bdnet_bundle, 14)
    use(bench, "detector", 17)
    assert scorers(bench, 20) == ["detector"] * 14 + ["bdnet"] * 3 + ["detector"] * 3
    live = bench.read(read_scores, "p1")
    assert [score.time for score in live] == [at(day, 12) for day in range(20)]

    bench.read(bundles.export_switches, tmp_path)
    replayed, _ = replay_patient(PATIENT, at_us(20), load_scorer(exported_models(tmp_path)), Rules("replay"))
    assert [(s.scorer, s.onset_risk) for s in replayed] == [(s.scorer, s.onset_risk) for s in live]


def test_a_changed_setting_switches_and_a_restart_undoes_no_command(bench, bdnet_bundle):
    model = load_scorer(bdnet_bundle)
    switching.follow_setting(bench.store, model, bdnet_bundle)
    assert "sleep_hours" in bench.read(bundles.current_reference)
    use(bench, "detector", 12)
    bench.now_us = at_us(14)
    switching.follow_setting(bench.store, model, bdnet_bundle)
    use(bench, bdnet_bundle, 16)
    bench.now_us = at_us(18)
    switching.follow_setting(bench.store, Detector(), None)
    assert scorers(bench, 20) == ["bdnet"] * 12 + ["detector"] * 4 + ["bdnet"] * 2 + ["detector"] * 2


def test_a_bundle_that_cannot_load_is_refused_or_stood_in_for(bench, bdnet_bundle, tmp_path, caplog):
    with pytest.raises(InputError, match="is not a bundle"):
        use(bench, tmp_path, 10)
    assert bench.read(bundles.read_switches) == []

    use(bench, bdnet_bundle, 12)
    with bench.store.begin() as db:
        db.execute(update(bundle_files).filter_by(name="weights.safetensors").values(content=b"rot"))
    assert scorers(bench, 20) == ["detector"] * 20
    assert "is damaged" in caplog.text
