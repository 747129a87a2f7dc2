"""Bundles as version 1 wrote them. Every later release must open them, and say the same of the same inputs.

They are tiny, and learned from simulated patients. Never write them or their predictions again.
"""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import moodwatch
from moodwatch.errors import InputError
from moodwatch.features import WeekBuilder, study_history
from moodwatch.models import load_scorer
from moodwatch.models.bdnet import recipe_of
from moodwatch.models.bundles import FORMAT_VERSION
from moodwatch.models.recurrence import Encoder
from moodwatch.times import to_us
from moodwatch_services.cli.main import app
from tests.frozen.files import BUNDLES


def stored(name):
    return pd.read_csv(BUNDLES / "predictions" / f"{name}.csv")


def assert_as_stored(found, name):
    """A later release may add columns."""
    expected = stored(name)
    pd.testing.assert_frame_equal(found[expected.columns], expected, rtol=1e-4, atol=1e-5)


def scores_of(name, when):
    study, scorer, rows = moodwatch.read_study(BUNDLES / "inputs"), load_scorer(BUNDLES / name), []
    for patient_id, time in when:
        week = WeekBuilder(study_history(study, patient_id)).week_at(to_us(pd.Timestamp(time)))
        [made] = scorer.predict([week])
        about = {"patient_id": patient_id, "time": time, "scorer": scorer.info.name}
        rows.append(about | {"alert_threshold": scorer.info.alert_threshold} | vars(made))
    return pd.json_normalize(rows)


def predictions_of(name, out):
    arguments = [name.split("-")[0], "predict", BUNDLES / "inputs", "--model", BUNDLES / name, "--out", out]
    CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return pd.read_csv(out)


@pytest.mark.parametrize("name", ["bdnet", "student"])
def test_bdnet_scores_as_it_did(name, monkeypatch):
    monkeypatch.chdir(BUNDLES)  # they name their text encoder by a relative path
    assert_as_stored(scores_of(name, stored(name)[["patient_id", "time"]].to_numpy()), name)


@pytest.mark.parametrize("name", ["recurrence-logistic", "recurrence-rgcn", "comorbidity"])
def test_a_side_model_predicts_as_it_did(name, tmp_path):
    assert_as_stored(predictions_of(name, tmp_path / "found.csv"), name)


def test_a_bdbert_still_says_whom_it_learned_from():
    learned_from = recipe_of(str(BUNDLES / "encoder")).patients
    assert set() < set(learned_from) < load_scorer(BUNDLES / "bdnet").info.training_patients


def test_a_newer_format_is_refused_whatever_else_has_changed(tmp_path):
    newer = shutil.copytree(BUNDLES / "bdnet", tmp_path / "newer")
    (newer / "manifest.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    (newer / "weights.safetensors").unlink()
    with pytest.raises(InputError, match=f"has format version {FORMAT_VERSION + 1}, .* upgrade moodwatch"):
        load_scorer(newer)


def test_serving_imports_only_what_it_uses():
    code = """
import sys
from pathlib import Path
from moodwatch.models.recurrence.model import RecurrenceModel
RecurrenceModel.load(Path("recurrence-logistic"))
assert "torch" not in sys.modules
from moodwatch.models.bdnet.scorer import BdNetScorer
BdNetScorer.load(Path("bdnet"))
assert not (loaded := {"torch_geometric", "transformers", "sklearn", "networkx"} & {*sys.modules}), loaded
"""
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=BUNDLES, capture_output=True, text=True, check=False
    )
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("name", ["recurrence-logistic", "recurrence-rgcn"])
def test_a_new_feature_of_episodes_changes_no_stored_models_estimate(name, tmp_path, monkeypatch):
    encode = Encoder.graphs

    def with_one_more(self, courses):
        graphs = encode(self, courses)
        nodes = np.insert(graphs.nodes, 0, 7, axis=-1)
        return replace(graphs, nodes=nodes, features=("season", *graphs.features))

    monkeypatch.setattr(Encoder, "graphs", with_one_more)
    assert_as_stored(predictions_of(name, tmp_path / "found.csv"), name)
