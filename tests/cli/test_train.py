import json
import shutil

import pytest

from moodwatch.errors import InputError
from moodwatch.models.bdnet.manifest import BdNetManifest
from moodwatch.models.bdnet.scorer import BdNetScorer
from moodwatch.models.bundle_files import MANIFEST_FILE
from moodwatch.models.bundles import claim_folder
from moodwatch.simulation.study import Recipe, write_study


def test_a_study_of_self_reports_trains_into_a_bundle_that_loads(moodwatch_cli, tmp_path):
    study, bundle = tmp_path / "study", tmp_path / "bundle"
    write_study(Recipe(patients=14, weeks=26, seed=49), study)  # a seed with many onsets
    shutil.rmtree(study / "epochs")
    result = moodwatch_cli("train", study, "--out", bundle, "--no-notes", "--false-alerts", 4)
    assert (result.returncode, result.stderr) == (0, "")
    assert "Held-out simulated patients" in result.stdout
    preset = json.loads((bundle / MANIFEST_FILE).read_text())["preset"]
    assert (preset["architecture"]["branches"], preset["false_alerts_per_year"]) == (["episodes", "diary"], 4)
    assert BdNetScorer(bundle).info.trained_on_simulated


def test_a_study_without_onsets_gives_one_clear_line_and_no_bundle(moodwatch_cli, tmp_path):
    (tmp_path / "patients.csv").write_text("patient_id,timezone\nA,Europe/Oslo\n")
    result = moodwatch_cli("train", tmp_path, "--out", tmp_path / "bundle")
    assert result.returncode == 1
    assert result.stderr.startswith(f"Error: {tmp_path}: too few onsets")
    assert result.stderr.count("\n") == 1
    assert not (tmp_path / "bundle").exists()


def test_a_folder_that_is_not_a_bundle_is_not_written_over(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(InputError, match="not from a bundle"):
        claim_folder(tmp_path, BdNetManifest)
