"""A user's own model: as an object, installed under an entry point, and as a kind of bundle."""

import os
import shutil
import sys
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import moodwatch
from moodwatch.errors import MoodwatchError
from moodwatch.events import Known, Profile
from moodwatch.features import WeekBuilder
from moodwatch.models import Prediction, exported_models, load_scorer
from moodwatch.pipeline import Rules, follow_setting, switching
from moodwatch.pipeline.history import replay_patient
from moodwatch.store.data import export_switches, read_alerts, read_scores
from moodwatch_services.cli.main import app
from tests.timelines import RISING, at_us, history

ENTRY_POINTS = """[moodwatch.models]
elated = toy_model:Elated
slope = toy_model:Slope
broken = no_such_module:Model
"""
WEEKS = [WeekBuilder(history(RISING)).week_at(at_us(day, 12)) for day in (18, 25)]


@pytest.fixture
def package(tmp_path, monkeypatch):
    """The folder in which the toy is installed, for this process and for those that it starts."""
    (about := tmp_path / "site" / "toy-1.0.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: toy\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text(ENTRY_POINTS)
    shutil.copy(Path(__file__).with_name("toy_model.py"), about.parent)
    monkeypatch.syspath_prepend(about.parent)
    monkeypatch.setenv("PYTHONPATH", str(about.parent), prepend=os.pathsep)
    yield about.parent
    sys.modules.pop("toy_model", None)


@pytest.fixture
def live(bench, monkeypatch):
    bench.feed([Known(Profile(patient_id="p1"), at_us(0)), *RISING])
    monkeypatch.setattr(switching, "wall_clock_us", lambda: bench.now_us)
    monkeypatch.setattr(switching, "_loaded", {})
    return bench


def uninstall(package):
    shutil.rmtree(package / "toy-1.0.dist-info")
    invalidate_caches()


def use(live, model, day):
    live.now_us = at_us(day)
    folder = Path(live.store.url.database).parent
    CliRunner().invoke(app, ["model", "use", str(model), "--data", str(folder)], catch_exceptions=False)


def scores_until(live, day):
    live.advance(at_us(day))
    return live.read(read_scores, "p1")


def answering(answers, **said):
    return moodwatch.load_model(SimpleNamespace(predict=lambda weeks: answers, **said))


@pytest.mark.parametrize("kind", [list, tuple, iter, np.array, np.float32, pd.Series])
def test_a_bare_risk_gets_its_pole_and_its_reasons_from_the_week(kind):
    calm, elated = answering(kind([0, 0.75])).predict(WEEKS)
    assert (calm.onset_risk, elated.onset_risk, elated.polarity) == (0, 0.75, "manic")
    assert type(elated.onset_risk) is float
    assert "mood rated" in " ".join(elated.reasons)


@pytest.mark.parametrize("kind", [np.bool_, np.array])
def test_a_risk_may_be_any_of_numpys_scalars(kind):
    assert [made.onset_risk for made in answering([kind(0), kind(1)]).predict(WEEKS)] == [0, 1]


def test_training_patients_may_be_a_frames_integer_ids():
    assert answering([], training_patients=pd.Series([7, 8]).unique()).info.training_patients == {"7", "8"}


def test_a_model_that_fills_gaps_in_place_changes_no_reason_and_hides_no_silent_device():
    def fill(weeks):
        for week in weeks:
            for values in (week.daily, week.daily_z, week.epochs.values, week.baseline.sd):
                values[:] = 1
            week.days.clear()
        return [0.9] * len(weeks)

    def replayed(predict):
        model = moodwatch.load_model(SimpleNamespace(predict=predict))
        return replay_patient(history(RISING), at_us(30), model, Rules("replay"))

    assert replayed(fill) == replayed(lambda weeks: [0.9] * len(weeks))


def test_a_prediction_is_kept_as_it_is():
    made = [Prediction(0.1, "manic"), Prediction(0.9, "depressive", ("why",), abstained=True)]
    assert answering(made).predict(WEEKS) == made


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ([0.1], "1 answers for 2 weeks"),
        ([0.1, np.nan], "a risk of nan"),
        ([0.1, 1.5], "a risk of 1.5"),
        ([0.1, "0.2"], "a str as a risk"),
        (np.zeros((2, 2)), r"an array of shape \(2, 2\)"),
        ({0: 0.1, 1: 0.2}, "a dict instead of a list"),
        (None, "a NoneType instead of a list"),
        ([Prediction(-1, "manic")] * 2, "a risk of -1"),
        ([Prediction(0.1, "manic", onset_risk_sd=np.nan)] * 2, "a Prediction with a wrong onset_risk_sd"),
        (
            [Prediction(0.1, "manic", state_probabilities={"manic": 30})] * 2,
            "a Prediction with a wrong state",
        ),
        ([Prediction(0.1, "up")] * 2, "a Prediction with a wrong polarity"),
        ([Prediction(0.1, "manic", "why")] * 2, "a Prediction with a wrong reasons"),
    ],
)
def test_a_wrong_answer_is_an_error_that_names_the_model(answers, cause):
    with pytest.raises(MoodwatchError, match=f"the model mine gave {cause}"):
        answering(answers, name="mine").predict(WEEKS)


@pytest.mark.parametrize(
    "said",
    [{"alert_threshold": 2}, {"alert_threshold": np.nan}, {"risk_scale": "odds"}, {"name": "detector"}],
)
def test_what_a_model_says_of_itself_is_checked_at_once(said):
    with pytest.raises(MoodwatchError, match=next(iter(said))):
        answering([], **said)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (3, "has no predict"),
        (SimpleNamespace, "give an instance"),
        ("elate", "no installed model has that name; there is detector, broken, elated"),
        ("broken", "cannot be imported: ModuleNotFoundError"),
        ("slope", "is a kind of bundle"),
    ],
)
def test_what_is_no_model_is_refused(package, model, cause):
    with pytest.raises(MoodwatchError, match=cause):
        moodwatch.load_model(model)


def test_a_folder_of_the_same_name_hides_an_installed_model_only_if_it_is_a_bundle(package, monkeypatch):
    monkeypatch.chdir(package)
    Path("elated").mkdir()
    assert moodwatch.load_model("elated").info.name == "elated"
    import_module("toy_model").save_slope(Path("elated"))
    assert moodwatch.load_model("elated").info.name.startswith("slope-")


def test_a_side_model_cannot_stand_in_for_a_scorer(recurrence_bundle):
    with pytest.raises(MoodwatchError, match="holds a recurrence model, not an onset model"):
        load_scorer(recurrence_bundle)


def test_installed_models_score_live_and_their_export_replays_the_same(package, live, tmp_path):
    use(live, import_module("toy_model").save_slope(tmp_path / "bundle"), 15)
    use(live, "elated", 18)
    scores = scores_until(live, 26)
    assert [s.scorer.partition("-")[0] for s in scores] == ["detector"] * 15 + ["slope"] * 3 + ["elated"] * 8
    assert (scores[-1].alert_threshold, scores[-1].risk_scale) == (0.75, "ranking")
    assert [alert.polarity for alert in live.read(read_alerts, "p1") if alert.kind == "onset"] == ["manic"]

    live.read(export_switches, tmp_path)
    models = load_scorer(exported_models(tmp_path))
    replayed, _ = replay_patient(history(RISING), at_us(26), models, Rules("replay"))
    assert [(s.scorer, s.onset_risk) for s in replayed] == [(s.scorer, s.onset_risk) for s in scores]
    assert models.info.training_patients == {"seen"}

    uninstall(package)
    with pytest.raises(MoodwatchError, match="is not the detector, a folder here or an installed model"):
        load_scorer(exported_models(tmp_path))
    with pytest.raises(MoodwatchError, match="install the package that registers that kind"):
        load_scorer(tmp_path / "bundle")


def test_the_setting_names_an_installed_model_for_every_scorer(package, live):
    follow_setting(live.store, load_scorer(Path("elated")), Path("elated"))
    assert {score.scorer for score in scores_until(live, 20)} == {"elated"}


def test_where_it_is_not_installed_the_model_before_it_scores(package, live, caplog):
    use(live, "elated", 15)
    uninstall(package)
    assert {score.scorer for score in scores_until(live, 20)} == {"detector"}
    assert "no installed model has that name" in caplog.text


def test_live_the_detector_stands_in_for_a_wrong_answer(live):
    live.model = answering([np.nan])
    last = scores_until(live, 26)[-1]
    assert (last.scorer, last.onset_risk > 0.5, "model_failed" in last.gaps) == ("detector", True, True)


def test_the_commands_take_its_name(package, live, moodwatch_cli, tmp_path):
    rows = [{"patient_id": "p1", "time": k.event.time, "mood": k.event.mood} for k in RISING]
    (tmp_path / "study").mkdir()
    pd.DataFrame(rows).to_csv(tmp_path / "study" / "ema.csv", index=False)
    said = moodwatch_cli("replay", "study", "--model", "elated", "--out", "out", cwd=tmp_path)
    assert "scored by elated" in said.stdout, said.stderr
    assert pd.read_csv(tmp_path / "out" / "scores.csv")["onset_risk"].max() > 0.75

    use(live, "elated", 15)
    assert "the model in force opens as elated" in moodwatch_cli("doctor", "--data", tmp_path / "data").stdout
