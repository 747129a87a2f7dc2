import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from moodwatch.errors import MoodwatchError
from moodwatch.simulation import study as simulator
from moodwatch_services.cli.main import app
from moodwatch_services.demo import BUNDLE
from tests.servers.system import System
from tests.timelines import at, reports


def write_study(folder, patient_id="p1", onset=True):
    folder.mkdir()
    rising = reports(range(20)) + reports(range(20, 26), mood=80)
    rows = [(patient_id, known.event.time, known.event.mood) for known in rising]
    pd.DataFrame(rows, columns=["patient_id", "time", "mood"]).to_csv(folder / "ema.csv", index=False)
    if onset:
        episode = {"patient_id": patient_id, "start": at(25), "polarity": "manic", "known_at": at(40)}
        pd.DataFrame([episode]).to_csv(folder / "episodes.csv", index=False)
    return folder


def study_of(folder, recordings):
    for patient_id, path in recordings.items():
        (folder / "recordings" / patient_id).mkdir(parents=True)
        (folder / "recordings" / patient_id / path.name).symlink_to(path)
    return folder


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def replay(tmp_path):
    def run(study, *options):
        done = invoke("replay", study, "--out", tmp_path / "out", *options)
        assert done.exit_code == 0, done.stderr
        scores, alerts = (pd.read_csv(tmp_path / "out" / f"{name}.csv") for name in ("scores", "alerts"))
        metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())
        assert done.stderr.splitlines() == metrics["notices"]
        return scores, alerts, metrics

    return run


def test_an_onset_confirmed_after_the_study_is_caught_and_the_id_stays_text(replay, tmp_path):
    session = write_study(tmp_path / "study", "=<b>1+1") / "recordings" / "=<b>1+1" / "session"
    session.mkdir(parents=True)
    (session / "TEMP.csv").write_text(f"{at(3).timestamp()}\n4\n" + "33.1\n33.2\n33.4\n" * 401)
    (session / "EDA.csv").touch()
    scores, alerts, metrics = replay(tmp_path / "study", "--model", "detector")

    [onset] = alerts.query("kind == 'onset'").itertuples()
    assert metrics["onsets"]["caught"] == metrics["onsets"]["count"] == 1
    assert metrics["onsets"]["median_lead_time_days"] == onset.lead_time_days > 0
    assert set(scores["patient_id"]) == {"'=<b>1+1"}
    assert scores["onset_risk"].isna().equals(scores["status"] == "insufficient_data")
    report = (tmp_path / "out" / "report.html").read_text()
    assert ("&lt;b&gt;1+1" in report, "<b>" in report, "not a probability" in report) == (True, False, True)
    assert report.count("EDA.csv: holds no samples") == 1


def test_the_printed_threshold_can_be_replayed_and_applied(replay, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulator.write_study(simulator.Recipe(patients=2, weeks=12, seed=5), study := tmp_path / "study")
    printed = invoke("replay", study, "--out", "first", "--alerts-per-year", 12).stdout
    assert "Safety-limit alerts, counted apart" in printed
    command = printed.partition("Apply it with: ")[2].splitlines()[0]
    assert f"<code>{command}</code>" in (tmp_path / "first" / "report.html").read_text()
    *_, threshold = words = command.split()[1:]

    scores, _, metrics = replay(study, "--threshold", threshold)
    assert set(scores["alert_threshold"]) == {float(threshold)}
    assert 0 < metrics["onset_alerts_per_patient_year"] <= 12
    assert f"{threshold}, in use" in (tmp_path / "out" / "report.html").read_text()
    invoke("init")
    assert f"at a threshold of {threshold}," in invoke(*words).stdout


def test_digibp_gives_daily_scores_and_alerts(replay, real_data):
    scores, alerts, metrics = replay(real_data / "studies" / "digibp")

    assert scores["patient_id"].nunique() == 47
    days = pd.to_datetime(scores["time"]).groupby(scores["patient_id"]).diff().dropna()
    assert (days == pd.Timedelta(days=1)).all()
    assert (scores["status"] == "scored").mean() > 0.5
    assert 0 < (alerts["kind"] == "onset").sum() < 47
    assert alerts["reasons"].notna().all()
    assert (metrics["labels"], metrics["onsets"]["count"], metrics["ratings"]["indeterminate"]) == (
        "ratings",
        11,
        56,
    )


@pytest.mark.parametrize("model", [[], ["--model", BUNDLE]], ids=["detector", "bdnet"])
def test_real_actigraphy_is_scored(replay, real_data, tmp_path, model):
    file = real_data / "actigraphy/depresjon/condition/condition_2.csv"
    scores, _, metrics = replay(
        study_of(tmp_path / "study", {"c2": file}), "--timezone", "Europe/Oslo", *model
    )

    assert scores["onset_risk"][:14].notna().any()
    assert scores["onset_risk"].nunique() > 5
    assert metrics["trained_on_simulated"] == scores["trained_on_simulated"].all() == bool(model)


def test_one_e4_session_is_insufficient_data(replay, real_data, tmp_path):
    scores, alerts, _ = replay(
        study_of(tmp_path / "study", {"s2": real_data / "e4/stress_predict/Raw_data/S02"})
    )
    assert set(scores["status"]) == {"insufficient_data"}
    assert set(alerts["kind"]) == {"technical"}


def test_an_import_pages_nobody_and_its_export_replays_to_the_same_scores(replay, tmp_path):
    simulator.write_study(simulator.Recipe(patients=1, weeks=4, seed=5), tmp_path / "study")
    with System() as system:
        refused = system.run("publish", tmp_path / "study", check=False)
        assert (refused.returncode, "--import" in refused.stderr) == (1, True)
        system.run("publish", tmp_path / "study", "--import")
        system.run("patient", "export", "sim5-0000", "--out", tmp_path / "export")
        bodies = system.read(lambda db: db.exec_driver_sql("SELECT body FROM alerts").scalars().all())
    assert {json.loads(body)["live"] for body in bodies} == {False}

    issued = pd.read_csv(tmp_path / "export" / "store" / "scores.csv")
    assert issued["onset_risk"].notna().any()
    pd.testing.assert_frame_equal(replay(tmp_path / "export")[0][: len(issued)], issued)


def test_publishing_with_a_shift_ends_the_study_now(tmp_path):
    with System() as system:
        system.run("publish", write_study(tmp_path / "study", onset=False), "--shift", "--speed", 1_000_000)
        query = "SELECT known_at_us, body ->> 'time' FROM records WHERE type = 'self_report' ORDER BY 1, 2"
        rows = system.read(lambda db: db.exec_driver_sql(query).all())
    assert len(rows) == 52
    assert 0 <= rows[-1][0] / 1e6 - pd.Timestamp(rows[-1][1]).timestamp() < 400


def test_bad_input_gives_a_message_that_names_the_file_and_the_cause(tmp_path):
    study = write_study(tmp_path / "study")
    (tmp_path / "empty").mkdir()
    (blank := write_study(tmp_path / "blank") / "daily.csv").touch()
    (cut := write_study(tmp_path / "cut") / "recordings" / "p1" / "day.zip").parent.mkdir(parents=True)
    cut.write_bytes(b"PK\x03\x04")
    for arguments, words in [
        ([tmp_path / "gone"], "gone: no such folder"),
        ([tmp_path / "empty"], "empty: is empty"),
        ([blank.parent], "daily.csv: is empty"),
        ([tmp_path / "cut"], "day.zip: the zip is damaged"),
        ([study, "--model", tmp_path / "empty"], "empty"),
        ([study, "--threshold", "0,6"], "such as 0.6; got '0,6'"),
        ([study, "--out", blank], "daily.csv"),
    ]:
        with pytest.raises((MoodwatchError, OSError), match=words):
            invoke("replay", "--out", tmp_path / "out", "--timezone", "UTC", *arguments)
    assert list((tmp_path / "out").iterdir()) == []
