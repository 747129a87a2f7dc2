"""Another package adds daily measures in one file. They are found at import, so each test is a process."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from moodwatch.events import SELF_REPORT_ITEMS
from moodwatch.features import MEASURES, SELF_REPORT_MEASURES
from tests.plugins import install, run_python

TESTS = Path(__file__).parents[1]
TOY = """
from moodwatch.features import Measure, Wording, WristbandDay


def evening_activity(day: WristbandDay):
    return day.while_worn("activity")[day.clock_h >= 20].mean()


EVENING = Measure("evening_activity", "Evenings", "counts", "wristband", evening_activity, 20, "evenings")
MILES = Measure("miles", "Miles", "miles", "summary", lambda day: (day.steps or 0) / 2000, 1, "walks")
REPORTS = Measure(
    "reports", "Self-reports sent", "reports", "self_report", len, 0.5, "self-reports",
    Wording("sent {amount:.0f} {way} self-reports than usual", "fewer", "more"),
)
"""


def with_measures(folder, source, *names):
    return install(folder, "toy", source, {"moodwatch.measures": {name: f"toy:{name}" for name in names}})


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return with_measures(tmp_path_factory.mktemp("toy"), TOY, "EVENING", "MILES", "REPORTS")


@pytest.fixture
def study(tmp_path):
    """Two patients who send one self-report a day, and four a day in the last week."""
    days = pd.date_range("2024-01-01 08:00", periods=35)
    times = [*days, *(day + pd.Timedelta(hours=hour) for day in days[-7:] for hour in (1, 2, 3))]
    (folder := tmp_path / "study").mkdir()
    ema = pd.concat(pd.DataFrame({"patient_id": name, "time": times, "mood": 50}) for name in "ab")
    ema.to_csv(folder / "ema.csv", index=False)
    (folder / "daily.csv").write_text("patient_id,date,steps\na,2024-01-01,5000\n")
    (folder / "epochs").mkdir()
    start = pd.date_range("2024-01-01", periods=288, freq="5min", tz="UTC")
    activity = np.where(start.hour >= 20, 70, 10)
    pd.DataFrame({"start": start, "activity": activity}).to_parquet(folder / "epochs/a.parquet")
    return folder


def printed(env, code, *arguments):
    result = run_python(env, "-c", code, *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("first", ["toy", "moodwatch.features.days"])
def test_they_are_in_the_daily_features_whichever_is_imported_first(toy, study, first):
    code = f"import {first}, sys, moodwatch\n"
    code += "print(moodwatch.daily_features(sys.argv[1]).to_json(orient='records', date_format='iso'))"
    day, *_ = printed(toy, code, study)
    assert [day[name] for name in ("evening_activity", "miles", "reports")] == [70, 2.5, 1]
    assert [day[name] for name in ("activity_mean", "summary_steps", "mood")] == [20, 5000, 50]


def test_replays_workers_give_one_as_a_reason_and_no_risk_changes(toy, study, tmp_path):
    def scores(env, out):
        command = "from moodwatch_services.cli.main import main; main()"
        result = run_python(env, "-c", command, "replay", study, "--out", out, "--timezone", "UTC")
        assert result.returncode == 0, result.stderr
        return pd.read_csv(out / "scores.csv")

    plain, added = scores({}, tmp_path / "plain"), scores(toy, tmp_path / "added")
    assert added["reasons"].astype(str).str.contains("sent 3 more self-reports than usual: 4, 4, 4").any()
    pd.testing.assert_frame_equal(added.drop(columns="reasons"), plain.drop(columns="reasons"))


def test_frozen_bundles_still_give_their_stored_scores(toy):
    chosen = TESTS / "frozen/test_bundles.py", "-k", "test_bdnet_scores_as_it_did"
    result = run_python(toy, "-m", "pytest", "-q", "-p", "no:cacheprovider", *chosen)
    assert "2 passed" in result.stdout, result.stdout


def test_a_snapshot_and_a_drift_reference_from_before_them_still_serve(toy, study):
    code = """
import json, sys
from pathlib import Path
import moodwatch
from moodwatch.features import Chart, WeekBuilder, study_history, week_means
from moodwatch.store.data.snapshots import Snapshot, _add_week
from moodwatch_services.console.wristband import daily_series
from moodwatch_services.console.programme import _drift

history, now_us = study_history(moodwatch.read_study(sys.argv[1]), "a"), 1_706_961_600_000_000
week, chart = WeekBuilder(history).week_at(now_us), Chart("a", history.records)
chart.advance(now_us)
old = {"days": {"2024-01-20": {"sleep_hours": 7}}, "daily_baselines": {"sleep_hours": [8, 1], "gone": [0, 1]}}
_add_week(snapshot := Snapshot.model_validate(old), week)
series = daily_series(chart, snapshot, now_us)
reference = json.loads(Path(sys.argv[2]).read_text())["input_reference"]
drift = {name: _drift(name, own, [week_means(week)]).median for name, own in reference.items()}
print(json.dumps([series["sleep_hours"].usual, series["reports"].values[-1], drift["mood"]]))
"""
    manifest = TESTS / "frozen/v1/bundles/bdnet/manifest.json"
    assert printed(toy, code, study, manifest) == [[6, 7, 8, 9, 10], 4, 50]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (TOY.replace('"miles", "Miles"', '"mood", "Miles"'), "adds 'mood', but that name is taken"),
        (TOY.replace('"summary"', '"phone"'), "source must be one of wristband, summary, self_report"),
        (TOY.replace("{way}", "{direction}"), "MILES = toy:MILES in moodwatch.measures cannot be loaded"),
        ("MILES = len", "must name a Measure"),
        (TOY.replace('"walks"', '"walks", sufficient=True'), "'miles' as sufficient, but the detector"),
    ],
    ids=["name", "source", "wording", "type", "sufficient"],
)
def test_a_wrong_declaration_is_refused_at_once(tmp_path, source, message):
    env = with_measures(tmp_path, source, "MILES")
    assert message in run_python(env, "-c", "from moodwatch.features import MEASURES").stderr


def test_an_infinite_value_is_missing(tmp_path, study):
    """It would leave the measure without a baseline for as long as its day is in one."""
    source = TOY.replace("(day.steps or 0) / 2000", "1e999").replace(".mean()", ".mean() * 1e999")
    code = "import sys, moodwatch; days = moodwatch.daily_features(sys.argv[1])\n"
    code += "print(days[['miles', 'evening_activity']].count().tolist())"
    assert printed(with_measures(tmp_path / "site", source, "MILES", "EVENING"), code, study) == [0, 0]


@pytest.mark.parametrize("first", ["toy", "moodwatch.features.days"])
def test_one_that_shares_a_module_with_a_model_is_told_to_move(tmp_path, first):
    env = with_measures(tmp_path, "from moodwatch.models import Prediction\n" + TOY, "MILES")
    assert "keep it in a module apart from any model" in run_python(env, "-c", f"import {first}").stderr


def test_every_measure_is_described():
    assert all(measure.title and measure.unit and measure.group for measure in MEASURES)


def test_every_item_of_a_self_report_is_a_measure():
    assert tuple(measure.name for measure in SELF_REPORT_MEASURES) == SELF_REPORT_ITEMS
