import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from moodwatch.errors import InputError
from moodwatch.experiments.comorbidity import ComorbidityTrainer
from moodwatch.experiments.comorbidity.features import GROUP_OF_FEATURE
from moodwatch.experiments.comorbidity.fitting import deal_folds, pose, search
from moodwatch.models.comorbidity import (
    GraphThresholds,
    Pieces,
    PsychoGraphNet,
    Sets,
    pass_logits,
    state_target,
)
from moodwatch.models.comorbidity.settings import GatArchitecture
from tests.models.comorbidity.wards import opened, run, table, write_ward

THRESHOLDS = GraphThresholds(20, 15)


@pytest.fixture(scope="module")
def rows(admissions):
    is_held_out = admissions.patient % 4 == 0
    return {"training": np.flatnonzero(~is_held_out), "validation": np.flatnonzero(is_held_out)}


@pytest.fixture(scope="module")
def problem(admissions, rows):
    return pose(admissions, state_target(admissions), rows, THRESHOLDS, 0)


def test_held_out_patients_shape_neither_the_graph_nor_any_feature(admissions, rows, problem):
    changed, diagnoses = admissions.table.copy(), admissions.diagnoses.copy()
    numbers = changed.select_dtypes(float).columns
    changed.loc[rows["validation"], numbers] = 1.0
    changed.loc[rows["validation"], ["admitted", "local"]] += np.timedelta64(500, "D")
    diagnoses.loc[diagnoses["row"].isin(rows["validation"]), "column"] = problem.graph.columns[0]
    other = pose(
        replace(admissions, table=changed, diagnoses=diagnoses), state_target(admissions), rows, THRESHOLDS, 0
    )
    assert other.graph.edges.equals(problem.graph.edges)
    np.testing.assert_array_equal(other.features, problem.features)
    assert problem.features.shape[2] == 64
    assert problem.features[-1].any(axis=0).sum() > 55


def test_a_training_admission_never_meets_its_own_ratings(admissions, rows, problem):
    changed = admissions.table.copy()
    changed.loc[deal_folds(admissions, 0) == 2, ["ymrs", "hamd"]] = 40.0
    other = pose(replace(admissions, table=changed), state_target(admissions), rows, THRESHOLDS, 0)

    def likeness(fold):
        """Over nodes. Standardizing moves all of a feature's values alike."""
        column = list(GROUP_OF_FEATURE).index("scales")
        used = np.unique(problem.out_of_fold_holds[np.flatnonzero(problem.fold == fold)].indices)
        return np.corrcoef([own.features.reshape(-1, 64)[used, column] for own in (problem, other)])[0, 1]

    assert likeness(2) == pytest.approx(1, abs=1e-5)
    assert likeness(1) < 0.9


@pytest.mark.parametrize("changes", [{}, {"attends_to_weights": True}, {"layer": "gcn"}])
def test_shared_passes_equal_a_plain_loop_over_whole_admissions(problem, changes):
    holds, weights = problem.cases["training"].holds[[*range(25), 0]], problem.graph.weights
    model = PsychoGraphNet(
        GatArchitecture(2, 4, 2, 4, **changes), torch.tensor(problem.features[-1]), 3
    ).eval()
    sets, pieces = Sets.of(holds, weights), Pieces.of(holds, weights)
    with torch.no_grad():
        sums = [
            model.after_dropout(mask * model.before_dropout(sets), sets) for mask in model.pass_masks()[::20]
        ]
    shared = pass_logits(model, pieces, weights)
    np.testing.assert_allclose(shared[::20], np.array(sums) / holds.sum(axis=1)[:, None], atol=1e-5)
    assert len(shared) == 100
    assert shared.std(axis=0).min() > 0
    assert pieces.members.nnz < holds.nnz


def test_the_report_has_every_comparison_and_shows_that_mood_codes_leak(comorbidity_bundle):
    found = json.loads((comorbidity_bundle / "metrics.json").read_text())
    assert {"Logistic regression", "Random forest", "Gradient boosting", "GCN"} < set(found["baselines"])
    assert all(isinstance(rival, dict) for part in ("ablations", "leaks") for rival in found[part].values())
    with_codes = found["baselines"]["Logistic regression"]["scores"]["log_loss"]["value"]
    assert (
        found["leaks"]["Logistic regression without mood codes"]["scores"]["log_loss"]["value"] > with_codes
    )
    assert all(0 < link["uniform"] <= 0.5 for link in found["attention"])
    assert "These patients are simulated" in (comorbidity_bundle / "report.html").read_text()


def test_it_learns_a_users_label_and_abstains_without_a_known_code(tmp_path):
    sets = ["F32 F41", "I10 E11", "F32 F41 G47", "I10 E11 G47"] * 60
    study = write_ward(tmp_path / "study", sets, back=[1, 0] * 120)
    said = run(
        "train", study, "--label", "back", "--out", tmp_path / "b", "--preset", "compact", "--no-report"
    )
    assert "| GAT | 1.000" in said.output
    assert "ignored" not in said.output
    write_ward(tmp_path / "new", ["F41.1 F32.2", "F32 F41 K21", "I10 E11", "K21 9:401", ""])
    run("predict", tmp_path / "new", "--model", tmp_path / "b", "--out", tmp_path / "p.csv")
    found = table(tmp_path / "p.csv")
    assert found["p_true"][0] == found["p_true"][1] > 0.9 > 0.1 > found["p_true"][2]
    assert list(found["status"][3:]) == ["abstained"] * 2
    assert found["p_true"][3:].isna().all()
    assert list(found["unknown_codes"]) == [0, 1, 0, 2, 0]


def test_the_review_threshold_flags_its_share_of_validation_admissions(
    hospital, comorbidity_bundle, tmp_path
):
    run("predict", hospital.path, "--model", comorbidity_bundle, "--out", tmp_path)
    found, manifest = (
        table(tmp_path / "predictions.csv"),
        json.loads((comorbidity_bundle / "manifest.json").read_text()),
    )
    validation = found[found["patient_id"].isin(manifest["provenance"]["validation_patients"])]
    assert (validation["status"] == "review").mean() == pytest.approx(0.15, abs=0.02)
    assert set(found["patient_id"][~found["seen_in_training"]]) == set(
        manifest["provenance"]["test_patients"]
    )


def test_a_study_without_labels_is_told_what_it_needs(tmp_path, tiny_plan):
    cohort, _ = opened(write_ward(tmp_path, ["F31 F41"] * 5))
    with pytest.raises(InputError, match="--label names another column"):
        ComorbidityTrainer(cohort, state_target(cohort), tiny_plan)


def test_the_search_leaves_a_setting_that_cannot_learn(admissions, rows, tiny_plan):
    stuck = replace(
        tiny_plan.preset, schedule=replace(tiny_plan.preset.schedule, epochs=2, learning_rate=1e-4)
    )
    found = search(
        admissions, state_target(admissions), rows["training"], THRESHOLDS, stuck, 2, 0, lambda _: None
    )
    assert found.schedule.learning_rate > 1e-3
