import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from moodwatch.features import study_epochs
from moodwatch.io import read_study
from moodwatch.simulation import simulate_patient
from moodwatch.simulation.study import write_sessions
from moodwatch.times import HOUR_US
from moodwatch_services.cli.main import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr("moodwatch.pipeline.recording_import.cpu_count", lambda: 1)
    arguments = ["import", "recordings", str(tmp_path / "in" / "recordings"), "--out", str(tmp_path / "out")]
    return lambda: CliRunner().invoke(app, arguments)


def write_counts(folder):
    folder.mkdir(parents=True, exist_ok=True)
    minutes = pd.date_range("2024-03-01", periods=600, freq="min")
    pd.DataFrame({"timestamp": minutes, "activity": np.arange(600) % 7 * 50}).to_csv(
        folder / "a.csv", index=False
    )


def test_the_epochs_are_those_that_replay_would_clean_in_each_patients_own_zone(run, tmp_path):
    patient = simulate_patient(0, 0, 1)
    start_us = patient.calendar.start_us
    write_sessions(patient.signals(start_us, start_us + HOUR_US), tmp_path / "in/recordings/band")
    write_counts(tmp_path / "in/recordings/a%2Fb")
    (tmp_path / "out").mkdir()
    for study in ("in", "out"):
        (tmp_path / study / "Patients.csv").write_text("patient_id,timezone\nband,UTC\na/b,Asia/Tokyo\n")

    done = run()

    assert (done.exit_code, done.stderr) == (0, "")
    for patient_id in ("band", "a/b"):
        wanted, wanted_us = study_epochs(read_study(tmp_path / "in"), patient_id)
        found, found_us = read_study(tmp_path / "out").epochs(patient_id)
        assert (found.start_us.tolist(), found_us.tolist()) == (wanted.start_us.tolist(), wanted_us.tolist())
        np.testing.assert_array_equal(found.values, wanted.values)


def test_a_bad_file_stops_only_its_patient_and_the_same_command_goes_on(run, tmp_path):
    for patient_id in "12":
        write_counts(tmp_path / "in/recordings" / patient_id)
    (cut := tmp_path / "in/recordings/1/day.zip").write_bytes(b"PK\x03\x04")
    done = run()
    assert (done.exit_code, "day.zip: the zip is damaged" in done.stderr, "UTC" in done.stderr) == (
        1,
        True,
        True,
    )
    assert [path.name for path in (tmp_path / "out/epochs").iterdir()] == ["2.parquet"]

    cut.unlink()
    done = run()
    assert (done.exit_code, "Left as they were: 1" in done.stdout) == (0, True)
    assert read_study(tmp_path / "out").patient_ids == ["1", "2"]


def test_loose_files_and_an_unknown_patient_are_refused_before_any_cleaning(run, tmp_path):
    write_counts(tmp_path / "in/recordings")
    assert "a folder of recordings for each patient" in str(run().exception)
    write_counts(tmp_path / "in/recordings/7")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/patients.csv").write_text("patient_id\n007\n")
    assert "is not in patients.csv; did you mean '007'?" in str(run().exception)
    assert not (tmp_path / "out/epochs").exists()
