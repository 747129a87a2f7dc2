"""The models' pages, on cohorts far too small, and with far too few epochs, to say anything of a model."""

import json

from tests.frozen.files import BUNDLES
from tests.manual.examples import run_page

COHORT = "--patients 200 --weeks 52 --seed 1"
FEW_PATIENTS = "--patients 14 --weeks 26 --seed 49"  # a seed with many onsets


def read(path):
    return json.loads(path.read_text())


def test_bdnet(tmp_path):
    replacing = {
        COHORT: f"{FEW_PATIENTS}; rm -r study/epochs",
        "--out bundle": "--out bundle --no-notes --false-alerts 4 --epochs 1",
        "--trials 30": "--trials 2 --no-notes --epochs 1",
        "--out student": "--out student --epochs 1",
        "--out evaluation": "--out evaluation --no-notes --members 1 --no-ablations --no-sites --epochs 1",
    }
    printed = run_page("docs/models/bdnet.md", tmp_path, replacing=replacing)
    assert "Held-out simulated patients" in printed
    preset = read(tmp_path / "bundle" / "manifest.json")["preset"]
    assert preset["architecture"]["branches"] == ["episodes", "diary"]
    assert (preset["false_alerts_per_year"], preset["schedule"]["epochs"]) == (4, 1)
    assert len((tmp_path / "tuned" / "trials.csv").read_text().splitlines()) == 1 + 2
    assert read(tmp_path / "student" / "manifest.json")["teacher"].startswith("bdnet-compact-")
    comparison = read(tmp_path / "evaluation" / "metrics.json")
    assert (comparison["members"], comparison["sites_left_out"]) == (1, {})


def test_bdbert(tmp_path):
    replacing = {
        COHORT: FEW_PATIENTS,
        "--out encoder": f"--out encoder --base {BUNDLES / 'encoder'} --epochs 1",
    }
    assert "Masked language" in run_page("docs/models/bdbert.md", tmp_path, replacing=replacing)
    assert read(tmp_path / "encoder" / "bdbert.json")["simulated"]


def test_recurrence(tmp_path):
    replacing = {"--patients 1000": "--patients 80", "--out bundle": "--out bundle --only logistic"}
    run_page("docs/models/recurrence.md", tmp_path, replacing=replacing)
    assert len((tmp_path / "risks.csv").read_text().splitlines()) == 1 + 80


def test_comorbidity(tmp_path):
    lower = "--min-admissions 20 --min-pairs 15"
    replacing = {
        "--patients 300": "--patients 80 --weeks 1",
        "--out network": f"--out network {lower} --girvan-newman-limit 0",
        "--out bundle": f"--out bundle {lower} --preset compact --no-report --epochs 1",
    }
    run_page("docs/models/comorbidity.md", tmp_path, replacing=replacing)
    assert read(tmp_path / "network" / "communities.json")["edges"] > 10
    assert "p_depressive" in (tmp_path / "predictions.csv").read_text()


def test_own_models(tmp_path):
    run_page("docs/reference/own-models.md", tmp_path)
