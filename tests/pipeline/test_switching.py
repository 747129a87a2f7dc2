import pytest
from sqlalchemy import update
from typer.testing import CliRunner

import moodwatch
from moodwatch.errors import InputError, MoodwatchError
from moodwatch.events import Known, Profile
from moodwatch.models import Detector, exported_models, load_scorer
from moodwatch.pipeline import Rules, export_patient, export_system, switching
from moodwatch.pipeline.history import replay_patient
from moodwatch.reports import read_results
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


def model_command(bench, *words):
    folder = bench.store.url.database.rpartition("/")[0]
    return CliRunner().invoke(app, ["model", *map(str, words), "--data", folder], catch_exceptions=False)


def use(bench, model, day, *options):
    bench.now_us = at_us(day)
    return model_command(bench, "use", model, *options)


def thresholds(bench, until_day):
    bench.advance(at_us(until_day))
    return [score.alert_threshold for score in bench.read(read_scores, "p1")]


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

    use(bench, "detector", 10, "--threshold", 0.7)
    use(bench, bdnet_bundle, 12, "--threshold", 0.1)
    with bench.store.begin() as db:
        db.execute(update(bundle_files).filter_by(name="weights.safetensors").values(content=b"rot"))
    assert scorers(bench, 20) == ["detector"] * 20
    assert thresholds(bench, 20)[10:] == [0.7] * 10
    assert "is damaged" in caplog.text


def test_a_threshold_holds_from_its_switch_until_one_without_and_outlasts_a_restart(bench):
    assert "at a threshold of 0.6125, in place" in use(bench, "detector", 12, "--threshold", "0.6125").stdout
    switching.follow_setting(bench.store, Detector(), None)
    assert "drops the site's threshold of 0.6125" in use(bench, "detector", 16).stderr
    assert use(bench, "detector", 18).stderr == ""
    assert thresholds(bench, 20) == [0.5] * 12 + [0.6125] * 4 + [0.5] * 4
    listed = model_command(bench, "list").stdout.splitlines()
    assert [line.split()[-1] for line in listed] == ["threshold", "own", "0.6125", "own", "own"]


def test_a_changed_setting_keeps_the_threshold_only_for_the_same_model(bench, bdnet_bundle, caplog):
    use(bench, bdnet_bundle, 12, "--threshold", 0.25)
    bench.now_us = at_us(14)
    switching.follow_setting(bench.store, load_scorer(bdnet_bundle), bdnet_bundle)
    bench.now_us = at_us(18)
    switching.follow_setting(bench.store, Detector(), None)
    assert thresholds(bench, 20) == [0.5] * 12 + [0.25] * 6 + [0.5] * 2
    assert caplog.text.count("threshold of 0.25 no longer applies") == 1


def test_the_detector_keeps_its_own_threshold_where_it_stands_in(bench, bdnet_bundle):
    bench.feed([Known(Profile(patient_id="p1"), at_us(19, 11))])  # no longer a simulated patient
    use(bench, bdnet_bundle, 17, "--threshold", 0.25)
    assert thresholds(bench, 20)[-3:] == [0.25, 0.25, 0.5]


@pytest.mark.parametrize("typed", ["0", "-0.1", "1.01", "60", "nan", "inf", "0,6", "60%", ""])
def test_a_bad_threshold_changes_nothing(bench, typed):
    with pytest.raises(MoodwatchError, match=f"above 0 and at most 1, such as 0.6; got '{typed}'"):
        use(bench, "detector", 12, "--threshold", typed)
    assert bench.read(bundles.read_switches) == []


@pytest.mark.parametrize(("export", "whom"), [(export_system, ["p1"]), (export_patient, "p1")])
def test_an_export_carries_the_threshold(bench, tmp_path, export, whom):
    bench.feed(reports(range(20, 34), mood=70))
    use(bench, "detector", 0, "--threshold", 1)
    use(bench, "detector", 23, "--threshold", 0.1 + 0.2)
    assert set(thresholds(bench, 34)) == {1, 0.1 + 0.2}
    bench.read(export, whom, study := tmp_path / "export")

    found = moodwatch.replay(study)
    assert found.scores.equals(read_results(study / "store" / "scores.csv"))
    assert found.alerts.equals(read_results(study / "store" / "alerts.csv"))
    assert found.alerts.query("kind == 'onset'")["time"].iloc[0] == at(23, 12)
    assert found.metrics["scorer"] == "detector"
    assert set(moodwatch.replay(study, threshold=0.8).scores["alert_threshold"]) == {0.8}


def test_one_threshold_is_refused_for_an_export_of_several_models(bench, bdnet_bundle, tmp_path):
    use(bench, bdnet_bundle, 12)
    bench.read(export_system, ["p1"], tmp_path / "export")
    with pytest.raises(MoodwatchError, match="name one with --model"):
        moodwatch.replay(tmp_path / "export", threshold=0.6)


def test_switches_are_read_without_a_threshold_column_but_not_with_a_bad_one(tmp_path):
    (file := tmp_path / "switches.csv").write_text("time,scorer\n2025-03-06T00:00:00Z,detector\n")
    assert load_scorer(tmp_path).at(at_us(9)).info == Detector.info
    file.write_text("time,scorer,threshold\n2025-03-06T00:00:00Z,detector,0\n")
    with pytest.raises(InputError, match="row 2: threshold '0' is not above 0"):
        load_scorer(tmp_path)
