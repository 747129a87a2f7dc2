"""Tuning, distilling and comparing, each on a study far too small to say anything about the model."""

import csv
import json
import shutil
from dataclasses import replace

import pytest

import moodwatch
from moodwatch.epochs import Epochs
from moodwatch.errors import InputError
from moodwatch.experiments.bdnet import (
    BdNetJob,
    compare,
    comparison,
    search_settings,
    split_study,
    train_student,
)
from moodwatch.experiments.bdnet.options import TunedSettings
from moodwatch.features import WeekBuilder, study_history
from moodwatch.models.bdnet import BdNetScorer, presets, read_bdnet
from moodwatch.times import DAY_US, EPOCH_US
from tests.experiments.bdnet.histories import without_wristband


@pytest.fixture(scope="module")
def quick_preset(tiny_preset):
    architecture = replace(tiny_preset.architecture, epochs_per_step=288)
    return replace(tiny_preset, architecture=architecture, schedule=replace(tiny_preset.schedule, epochs=1))


def briefly_worn(study, patient_id):
    """Weeks with signals cost the most, and three of them give every branch some input."""
    history = study_history(study, patient_id)
    first = slice(21 * DAY_US // EPOCH_US)
    epochs = Epochs(history.epochs.start_us[first], history.epochs.values[first])
    return replace(history, epochs=epochs, epochs_known_at_us=history.epochs_known_at_us[first])


def test_a_search_starts_from_the_preset_and_never_reads_a_test_patient(
    bdnet_study, quick_preset, tmp_path, read_as
):
    read = []

    def history_of(bdnet_study, name):
        read.append(name)
        return without_wristband(bdnet_study, name)

    read_as(history_of)
    search = search_settings(BdNetJob(bdnet_study, tmp_path, quick_preset, seed=3), trials=3)
    assert {split_study(bdnet_study, 3)[name] for name in read} == {"training", "validation"}
    trials = list(csv.DictReader((tmp_path / "trials.csv").read_text().splitlines()))
    losses = [float(trial["validation_loss"]) for trial in trials]
    assert (len(set(losses)), losses[0], min(losses)) == (3, search.preset_loss, search.best_loss)
    tuned = TunedSettings.read(tmp_path)
    assert tuned.seed == 3
    assert tuned.applied_to().schedule.learning_rate == float(
        trials[losses.index(min(losses))]["learning_rate"]
    )

    (tmp_path / "settings.json").write_text(json.dumps(tuned.model_dump() | {"fusion_width": 30}))
    with pytest.raises(InputError, match=r"fusion_width: .* multiple of 4"):
        TunedSettings.read(tmp_path)


def test_a_student_is_a_bundle_that_is_not_tested_on_its_teachers_patients(
    bdnet_study, bdnet_bundle, tiny_preset, tmp_path, monkeypatch, read_as
):
    monkeypatch.setattr(
        presets, "_STUDENT_EPOCHS_PER_STEP", 96
    )  # coarser than its teacher's, as with `paper`
    preset = replace(presets.student_of(tiny_preset), schedule=tiny_preset.schedule.lasting(1))
    read_as(without_wristband)
    manifest = train_student(BdNetJob(bdnet_study, tmp_path, preset, seed=5), read_bdnet(bdnet_bundle))
    teacher, student = BdNetScorer.load(bdnet_bundle), BdNetScorer.load(tmp_path)
    assert student.info.training_patients == teacher.info.training_patients
    assert (manifest.teacher, manifest.preset.architecture.members) == (teacher.info.name, 1)
    assert "its teacher" in manifest.held_out.onset
    history = study_history(bdnet_study, bdnet_study.patient_ids[0])
    [made] = student.predict([WeekBuilder(history).week_at(int(history.epochs.start_us[0]) + 30 * DAY_US)])
    assert 0 < made.onset_risk < 1
    assert made.onset_risk_sd is None


def test_a_comparison_has_every_rival_and_goes_on_where_it_stopped(
    bdnet_study, quick_preset, tmp_path, monkeypatch, read_as
):
    folder = shutil.copytree(bdnet_study.path, tmp_path / "study")
    patients = (folder / "patients.csv").read_text()
    for site in ("north", "south", "west"):
        patients = patients.replace(site, "<b>home")
    (folder / "patients.csv").write_text(patients)
    preset = replace(quick_preset, architecture=replace(quick_preset.architecture, members=1))
    job, fitted = BdNetJob(moodwatch.read_study(folder), tmp_path / "out", preset), []
    read_as(briefly_worn)
    fit = comparison.fit_members

    def fit_and_stop_once(data, preset, *rest):
        fitted.append(preset)
        if len(fitted) == 3:
            raise KeyboardInterrupt
        return fit(data, preset, *rest)

    monkeypatch.setattr(comparison, "fit_members", fit_and_stop_once)
    with pytest.raises(KeyboardInterrupt):
        compare(job)
    summary = compare(job)

    assert fitted[3] == fitted[2] != fitted[0]
    assert json.loads((job.out / "metrics.json").read_text()) == summary
    onset, state = (summary["held_out"][task] for task in ("onset", "state"))
    trained = {"self-reports alone", "the mask alone", "gradient boosting", "LSTM", "TCN", "transformer"}
    assert set(onset) >= {"BD-Net", "the detector", "no episode graph", "no missingness gate", *trained}
    assert set(state) >= {"the state on record", "equal weights for notes", "one member", *trained}
    assert state["the state on record"]["transition_accuracy"]["value"] == 0
    assert list(summary["sites_left_out"]) == ["overseas"]
    page = (job.out / "report.html").read_text()
    assert "The site &lt;b&gt;home could not be left out" in page
    assert {path.name for path in job.out.iterdir()} == {"metrics.json", "report.html"}
