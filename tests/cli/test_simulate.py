import numpy as np
import pytest
from typer.testing import CliRunner

import moodwatch
from moodwatch.errors import InputError, MoodwatchError
from moodwatch.io.recordings import find_recordings
from moodwatch.simulation import Recipe, read_true_risk, simulate_patient, write_study
from moodwatch.times import EPOCH_US, HOUR_US
from moodwatch_services.cli.main import app


def simulate(folder, *options):
    done = CliRunner().invoke(
        app, list(map(str, ["simulate", "--out", folder, *options])), catch_exceptions=False
    )
    assert done.exit_code == 0, done.output


def test_the_study_reads_back_as_the_patients_that_were_simulated(tmp_path):
    simulate(tmp_path, "--patients", 3, "--weeks", 20, "--seed", 0)
    study = moodwatch.read_study(tmp_path)
    assert (len(study.patient_ids), study.notices) == (3, [])
    for index, patient_id in enumerate(study.patient_ids):
        patient = simulate_patient(0, index, 20)
        assert set(study.records(patient_id)) == set(patient.records)
        np.testing.assert_array_equal(study.epochs(patient_id)[0].values, patient.epochs.values)
        noons_us = patient.calendar.midnight_us[1:] - 12 * HOUR_US
        np.testing.assert_allclose(
            read_true_risk(tmp_path)(patient_id, noons_us), patient.true_risk, rtol=1e-5
        )


def test_raw_days_are_e4_sessions_that_take_over_from_the_epochs(tmp_path):
    simulate(tmp_path, "--patients", 1, "--weeks", 1, "--raw-days", 1)
    patient, study = simulate_patient(0, 0, 1), moodwatch.read_study(tmp_path)
    last_day_us = patient.calendar.midnight_us[-2]
    before = patient.epochs.start_us[patient.epochs.start_us + EPOCH_US <= last_day_us]
    np.testing.assert_array_equal(study.epochs(patient.profile.patient_id)[0].start_us, before)
    sessions = find_recordings(study.recordings_folder(patient.profile.patient_id))
    read = [signal for session in sessions for signal in moodwatch.read_recording(session).signals()]
    drawn = patient.signals(last_day_us, patient.calendar.end_us)
    assert min(signal.start_us for signal in read) == drawn[0].start_us
    for channel in ("acc", "bvp", "eda", "temp"):
        found, wanted = (
            np.concatenate([s.values for s in run if s.channel == channel]) for run in (read, drawn)
        )
        assert np.allclose(found, wanted, atol=1e-5)


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_several_cores_write_the_same_files(tmp_path, monkeypatch):
    monkeypatch.setattr("moodwatch.simulation.study._WEEKS_PER_PROCESS", 1)
    for cores in (1, 2):
        write_study(Recipe(patients=3, weeks=1, seed=1), tmp_path / str(cores), cores=cores)
    assert files_in(tmp_path / "1") == files_in(tmp_path / "2") != {}


def test_a_run_that_is_cut_short_leaves_no_study_that_could_pass_for_whole(tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_study(Recipe(patients=3, weeks=1, seed=1), tmp_path, interrupt)
    assert list(tmp_path.iterdir()) == []


def test_a_second_run_replaces_the_first(tmp_path):
    write_study(Recipe(patients=3, weeks=1, seed=1), tmp_path)
    write_study(Recipe(patients=1, weeks=1, seed=2, null=True), tmp_path)
    assert moodwatch.read_study(tmp_path).patient_ids == ["null2-0000"]


@pytest.mark.parametrize("name", ["thesis.docx", "epochs/real-patient.parquet", "simulation/ideas.txt"])
def test_a_study_to_which_someone_added_a_file_is_left_alone(tmp_path, name):
    write_study(Recipe(patients=1, weeks=1, seed=1), tmp_path)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="not from a simulated study"):
        write_study(Recipe(patients=1, weeks=1, seed=2), tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_a_real_study_is_refused_in_one_line(moodwatch_cli, tmp_path):
    (tmp_path / "patients.csv").write_text("patient_id\nA\n")
    result = moodwatch_cli("simulate", "--out", tmp_path)
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1
    assert str(tmp_path) in result.stderr
    assert (tmp_path / "patients.csv").read_text() == "patient_id\nA\n"


def test_waveforms_that_cannot_fit_on_the_disk_are_refused_at_once(tmp_path):
    with pytest.raises(InputError, match="--raw-days"):
        write_study(Recipe(patients=10**9, weeks=52, seed=0, raw_days=364), tmp_path)


def test_the_function_writes_what_the_command_writes(tmp_path):
    simulate(tmp_path, "--patients", 2, "--weeks", 2, "--seed", 3, "--null")
    study = moodwatch.simulate(patients=np.int64(2), weeks=2, seed=3, null=True)
    assert files_in(study.path) == files_in(tmp_path)


@pytest.mark.parametrize(
    "options",
    [{"patients": 0}, {"weeks": 1.5}, {"seed": -1}, {"raw_days": 0}, {"clinic_only": True, "raw": True}],
)
def test_the_function_names_a_wrong_argument(options):
    with pytest.raises(MoodwatchError, match=next(iter(options))):
        moodwatch.simulate(**options)
