import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from moodwatch.simulation import Recipe, write_study
from moodwatch_services.cli.main import app
from tests.manual.examples import run_page

PATIENTS = 14


def write_exports(folder):
    """Simulated patients as three systems would export them, under the health record's ids."""
    write_study(Recipe(PATIENTS, weeks=26, seed=49), folder / "simulated")  # a seed with many onsets
    for name in ("ema.csv", "episodes.csv"):
        table = pd.read_csv(folder / "simulated" / name)
        table["patient_id"] = 1000 + table["patient_id"].str[-4:].astype(int)
        table.to_csv(folder / name, index=False)
    (folder / "cdm").mkdir()
    people = pd.DataFrame({"person_id": 1000 + np.arange(PATIENTS), "year_of_birth": 1980})
    people.to_csv(folder / "cdm" / "person.csv", index=False)

    epochs = pd.read_parquet(
        folder / "simulated" / "epochs" / "sim49-0000.parquet", columns=["start", "activity"]
    )
    minutes = epochs.set_index("start").resample("min").ffill(limit=4)[: 20 * 1440].round()
    (folder / "wristbands" / "1000").mkdir(parents=True)
    minutes.to_csv(folder / "wristbands" / "1000" / "actigraph.csv", index_label="timestamp")


def metrics_in(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_a_researcher_gets_from_exports_to_a_report_on_unseen_patients(tmp_path):
    write_exports(tmp_path / "exports")
    run_page("docs/research.md", tmp_path)

    baseline, results = metrics_in(tmp_path / "baseline"), metrics_in(tmp_path / "results")
    assert (baseline["patients"], baseline["coverage"]["inputs"]["wristband"]["patients"]) == (PATIENTS, 1)
    unseen = json.loads((tmp_path / "bundle" / "manifest.json").read_text())["provenance"]["test_patients"]
    assert set(pd.read_csv(tmp_path / "results" / "scores.csv", dtype=str)["patient_id"]) == set(unseen)
    assert results["onsets"]["count"] > 0
    assert set(results["onsets"]["methods"]) == {"model", "detector", "random"}


def test_the_simulators_examples(tmp_path):
    run_page(
        "docs/models/simulator.md",
        tmp_path,
        replacing={"--patients 200 --weeks 52": "--patients 2 --weeks 2"},
    )
    assert len(list((tmp_path / "study" / "epochs").iterdir())) == 2


@pytest.fixture
def imported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_study(Recipe(patients=1, weeks=4, seed=5), tmp_path / "study")
    for command in ("init", "publish study --import"):
        assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0


def test_a_site_tries_a_threshold_and_applies_it(tmp_path, imported):
    assert "at a threshold of 0.6" in run_page("docs/reference/thresholds.md", tmp_path)
    assert metrics_in(tmp_path / "proposed")["proposal"]["verdict"] == "too_little_data"
    assert set(pd.read_csv(tmp_path / "tried" / "scores.csv")["alert_threshold"]) == {0.6}


def test_an_imported_study_is_exported_and_replays_to_the_scores_that_were_issued(tmp_path, imported):
    run_page("docs/reference/replay.md", tmp_path)

    issued = pd.read_csv(tmp_path / "history" / "store" / "scores.csv")
    assert issued["onset_risk"].notna().any()
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "as-it-was" / "scores.csv")[: len(issued)], issued)
