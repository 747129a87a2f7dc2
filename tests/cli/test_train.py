"""What the commands that train refuse. tests/manual/test_models.py runs each of them to its end."""

import json
import shutil

import pytest
from typer.testing import CliRunner

import moodwatch
from moodwatch import errors
from moodwatch.errors import MoodwatchError
from moodwatch.experiments.bdnet.options import TunedSettings
from moodwatch.models.bdnet import PRESETS
from moodwatch_services.cli.main import app
from tests.frozen.files import BUNDLES
from tests.models.recurrence.studies import write_cohort

STUDY = BUNDLES / "inputs"


def refusal(*arguments):
    with pytest.raises(MoodwatchError) as raised:
        CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return str(raised.value)


@pytest.mark.parametrize("command", ["train", "tune", "evaluate"])
def test_a_study_without_onsets_leaves_no_folder(command, tmp_path):
    (tmp_path / "patients.csv").write_text("patient_id,timezone\nA,Europe/Oslo\n")
    assert refusal(command, tmp_path, "--out", tmp_path / "out").startswith(f"{tmp_path}: too few onsets")
    assert not (tmp_path / "out").exists()


def test_only_a_bundle_of_the_same_kind_is_written_over(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    assert "not from a bundle" in refusal("train", STUDY, "--out", tmp_path)
    assert "is a file" in refusal("train", STUDY, "--out", tmp_path / "README.md")
    assert [path.name for path in tmp_path.iterdir()] == ["README.md"]

    retrain = [
        "recurrence",
        "train",
        str(write_cohort(tmp_path / "study", 60)),
        "--only",
        "logistic",
        "--out",
    ]
    other = shutil.copytree(BUNDLES / "bdnet", tmp_path / "other")
    assert "holds a bdnet model, which this would replace" in refusal(*retrain, other)
    same = shutil.copytree(BUNDLES / "recurrence-rgcn", tmp_path / "same")
    (same / ".DS_Store").touch()
    assert CliRunner().invoke(app, [*retrain, str(same)]).exit_code == 0
    assert json.loads((same / "manifest.json").read_text())["served"] == "logistic"


@pytest.mark.parametrize("option", [{"preset": "tiny"}, {"coverage": 95}, {"epochs": 0}, {"seed": -1}])
def test_in_python_a_wrong_option_is_named_before_anything_is_written(option, tmp_path):
    with pytest.raises(MoodwatchError, match=f"^{next(iter(option))}"):
        moodwatch.train(STUDY, tmp_path / "out", **option)
    assert not (tmp_path / "out").exists()


def test_tuned_settings_hold_only_for_their_own_split(tmp_path):
    (tmp_path / "settings.json").write_text(TunedSettings.of(PRESETS["compact"], seed=3).model_dump_json())
    assert "--seed 3" in refusal("train", STUDY, "--out", tmp_path / "out", "--tuned", tmp_path, "--seed", 4)


def test_a_teacher_must_be_a_bdnet_bundle_in_another_folder(tmp_path):
    distill = "distill", STUDY, "--out", tmp_path / "student", "--teacher"
    assert "no such folder" in refusal(*distill, tmp_path / "student")
    assert "holds a comorbidity model" in refusal(*distill, BUNDLES / "comorbidity")
    assert "the teacher's own folder" in refusal(
        *distill, shutil.copytree(BUNDLES / "bdnet", tmp_path / "student")
    )


@pytest.mark.parametrize(
    ("extra", "arguments"),
    [
        *(("models", [command, STUDY]) for command in ("train", "tune", "evaluate", "bdbert")),
        ("models", ["distill", STUDY, "--teacher", BUNDLES / "bdnet"]),
        ("models", ["recurrence", "train", STUDY]),
        ("models", ["recurrence", "reproduce"]),
        ("models", ["recurrence", "predict", STUDY, "--model", BUNDLES / "recurrence-rgcn"]),
        ("models", ["comorbidity", "predict", STUDY, "--model", BUNDLES / "comorbidity"]),
        ("models", ["comorbidity", "train", STUDY]),
        ("comorbidity", ["comorbidity", "train", STUDY]),
        ("comorbidity", ["comorbidity", "network", STUDY]),
    ],
)
def test_a_missing_extra_names_itself(extra, arguments, monkeypatch, tmp_path):
    monkeypatch.setitem(errors.EXTRA_MODULES, extra, ("not_installed",))
    assert f"the {extra} extra" in refusal(*arguments, "--out", tmp_path / "out")
