"""`moodwatch.replay`, as a researcher calls it."""

import json
import os
import shutil
import subprocess
import sys
import threading
from collections import Counter
from datetime import time

import pandas as pd
import pytest
from typer.testing import CliRunner

import moodwatch
from moodwatch.errors import MoodwatchError
from moodwatch_services.cli.main import app
from tests.frozen.files import BUNDLES
from tests.timelines import at, reports

FILES = ("scores.csv", "alerts.csv", "metrics.json", "report.html")
SCRIPT = """
import os
import moodwatch

print("started")
HOME = os.getpid()

class Elsewhere:
    def predict(self, weeks):
        return [float(os.getpid() != HOME)] * len(weeks)

found = moodwatch.replay(moodwatch.simulate(patients=2, weeks=3), Elsewhere(), processes=2)
print(found.scores["onset_risk"].min())
"""


def frames(*patient_ids):
    """Each patient's mood rises on day 20, and they are manic from day 25."""
    rising = reports(range(20)) + reports(range(20, 26), mood=80)
    ema = [(name, known.event.time, known.event.mood) for name in patient_ids for known in rising]
    return {
        "ema": pd.DataFrame(ema, columns=["patient_id", "time", "mood"]),
        "episodes": pd.DataFrame({"patient_id": patient_ids, "start": at(25), "polarity": "manic"}),
    }


class Recorder:
    """It keeps the weeks that it saw, and holds something that cannot be pickled."""

    def __init__(self):
        self.weeks, self.lock = [], threading.Lock()

    def predict(self, weeks):
        self.weeks += weeks
        return [0.1] * len(weeks)


def test_workers_give_and_write_what_the_command_writes_and_print_nothing(tmp_path, capfd, monkeypatch):
    monkeypatch.setattr("moodwatch.reports.figures.as_svg", lambda *_: "")
    study = moodwatch.simulate(patients=2, weeks=3, seed=5)
    found = moodwatch.replay(study, out=tmp_path / "python", processes=2)
    assert capfd.readouterr() == ("", "")
    CliRunner().invoke(app, ["replay", str(study.path), "--out", str(tmp_path / "command")])

    for name in FILES:
        assert (tmp_path / "python" / name).read_bytes() == (tmp_path / "command" / name).read_bytes()
    assert found.metrics == json.loads((tmp_path / "command" / "metrics.json").read_text())
    for name, table in {"scores": found.scores, "alerts": found.alerts}.items():
        written = pd.read_csv(
            tmp_path / "command" / f"{name}.csv", converters={"onset_risk": lambda cell: float(cell or "nan")}
        )
        assert list(table) == list(written)
        pd.testing.assert_series_equal(table["onset_risk"], written["onset_risk"], check_exact=True)


def test_ids_stay_as_they_were_given_and_types_do_not_depend_on_the_rows():
    full = moodwatch.replay(frames("007", "=1+1", "NA"), timezone="UTC")
    assert set(full.scores["patient_id"]) == set(full.alerts["patient_id"]) == {"007", "=1+1", "NA"}
    assert set(full.alerts["onset"].dropna()) == {at(25)}

    bare = moodwatch.replay({"ema": frames("1")["ema"][:1]})
    assert bare.scores["onset_risk"].isna().all()
    assert bare.scores.dtypes.equals(full.scores.dtypes)
    assert bare.alerts.dtypes.equals(full.alerts.dtypes)
    types = full.scores.dtypes[["time", "onset_risk", "p_manic", "trained_on_simulated"]]
    assert list(map(str, types)) == ["datetime64[us, UTC]", "float64", "float64", "bool"]


def test_an_own_model_sees_the_detectors_weeks_here_and_is_held_against_the_baselines(monkeypatch):
    study, model = frames("a", "b"), Recorder()
    ours = moodwatch.replay(study)
    monkeypatch.setattr("moodwatch.pipeline.study_replay._processes_worth_starting", lambda _: 2)
    own = moodwatch.replay(study, model)

    scored = ours.scores.dropna(subset="onset_risk")
    seen = [
        (week.profile.patient_id, pd.Timestamp(week.time_us, unit="us", tz="UTC")) for week in model.weeks
    ]
    assert seen == list(zip(scored["patient_id"], scored["time"], strict=True))
    methods = own.metrics["onsets"]["methods"]
    assert set(methods) == {"model", "detector", "random"}
    assert methods["detector"] == ours.metrics["onsets"]["methods"]["model"] != methods["model"]
    assert not any("detector" in caution for caution in own.metrics["cautions"])


def test_a_script_without_a_main_guard_sends_its_own_class_to_the_workers(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (scratch := tmp_path / "scratch").mkdir()
    env = os.environ | {"TMPDIR": str(scratch)}
    done = subprocess.run([sys.executable, tmp_path / "script.py"], env=env, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("started\n1.0\n", "")
    assert list(scratch.iterdir()) == []


def test_a_bundle_is_read_again_at_each_call(tmp_path, monkeypatch):
    monkeypatch.chdir(BUNDLES)  # they name their text encoder by a relative path
    study, bundle = frames("a"), shutil.copytree(BUNDLES / "bdnet", tmp_path / "bundle")
    moodwatch.replay(study, bundle)
    shutil.rmtree(bundle)
    with pytest.raises(MoodwatchError, match="no such folder"):
        moodwatch.replay(study, bundle)


def test_the_schedule_and_the_progress_are_the_callers_to_ask_for():
    shares = Counter()
    found = moodwatch.replay(
        frames("a"),
        score_time=time(8),
        score_every_days=2,
        on_progress=lambda stage, share: shares.update({stage: share}),
    )
    assert set(found.scores["time"].dt.hour) == {8}
    assert found.scores["time"].diff().max() == pd.Timedelta(days=2)
    assert shares == {"Reading and cleaning": 1, "Scoring": 1}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"score_every_days": 0}, "score_every_days must be a whole number from 1 to 28; got 0"),
        ({"score_time": "noon"}, "score_time must be"),
        ({"processes": -1}, "processes must be"),
        ({"model": Recorder(), "processes": 2}, "cannot be copied"),
        ({"model": 7}, "has no predict"),
    ],
)
def test_a_wrong_argument_is_named(options, words):
    with pytest.raises(MoodwatchError, match=words):
        moodwatch.replay(frames("a"), **options)


def test_a_recording_that_was_read_before_gives_its_notice_once(tmp_path):
    (session := tmp_path / "recordings" / "a" / "session").mkdir(parents=True)
    (session / "TEMP.csv").write_text(f"{at(3).timestamp()}\n4\n" + "33.1\n33.2\n33.4\n" * 401)
    (session / "EDA.csv").touch()
    moodwatch.daily_features(study := moodwatch.read_study(tmp_path, "UTC"))
    assert (
        moodwatch.replay(study).metrics["notices"]
        == moodwatch.replay(tmp_path, timezone="UTC").metrics["notices"]
        != []
    )
