import numpy as np
import pandas as pd
import pytest

from moodwatch.errors import InputError
from moodwatch.experiments.recurrence.trainer import choose, fit_scaling
from moodwatch.models.recurrence import LandmarkCases, RecurrenceModel, predict_study
from tests.models.recurrence.studies import episode_rows, on, run, write_tables


def test_train_then_predict_with_no_options(cohort_study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (
        "Its figures say nothing about real patients"
        in run("train", cohort_study.path, "--only", "logistic").stdout
    )
    assert run("predict", cohort_study.path).stdout.count("%") == 120


def test_predictions_flag_what_training_did_not_cover(recurrence_bundle, tmp_path):
    ill = {"patient_id": "ill", "start": on(2000), "polarity": "manic"}
    counts = {"short": 3, "=usual": 10, "long": 14, "ill": 5}
    rows = [row | {"rhythm_instability": 0.3} for name, n in counts.items() for row in episode_rows(n, name)]
    drugs = [{"patient_id": name, "time": on(0), "drug": "lithium"} for name in counts]
    rows += [ill, ill | {"patient_id": "first"}, *episode_rows(4, "bare")]
    study = write_tables(tmp_path / "study", episodes=rows, medications=drugs)
    run("predict", study, "--model", recurrence_bundle, "--out", tmp_path / "risks.csv")

    table = pd.read_csv(tmp_path / "risks.csv", index_col="patient_id")
    assert table["flags"].dropna().to_dict() == {
        "short": "few_episodes",
        "long": "many_episodes",
        "ill": "new_episode",
        "bare": "no_medications; no_rhythm",
    }
    assert table.loc["first", "status"] == "no_finished_episode"
    assert table["risk"].between(0, 1).to_dict() == {name: name != "first" for name in table.index}
    assert table.loc["'=usual", ["landmark", "until"]].tolist() == [
        "2005-01-04T00:00:00Z",
        "2006-01-04T00:00:00Z",
    ]


@pytest.mark.parametrize("count", [2, 4, 6])
def test_too_few_outcomes_are_refused(tmp_path, count):
    study = write_tables(
        tmp_path / "study", episodes=[row for n in range(9) for row in episode_rows(count, f"p{n}")]
    )
    with pytest.raises(InputError, match="too few outcomes"):
        run("train", study, "--out", tmp_path / "bundle")


def test_episodes_alone_need_the_date_up_to_which_they_are_on_record(tmp_path):
    rows = [row for n in range(30) for row in episode_rows(5, f"p{n}")]
    rows += [
        {"patient_id": f"p{n}", "start": on(1500), "end": on(1530), "polarity": "manic"} for n in range(20)
    ]
    arguments = (
        "train",
        write_tables(tmp_path / "study", episodes=rows),
        "--out",
        tmp_path / "bundle",
        "--only",
        "logistic",
    )
    with pytest.raises(InputError, match="too high; give --followed-until"):
        run(*arguments)
    assert not (tmp_path / "bundle").exists()
    assert "and 0 more censored" in run(*arguments, "--followed-until", "2010-01-01").stdout


def test_a_network_trains_the_same_twice_and_loads(train_briefly, cohort_study, tmp_path):
    for name in "ab":
        train_briefly(tmp_path / name, candidates=["rgcn"])
    first, second = (RecurrenceModel.load(tmp_path / name) for name in "ab")
    assert first.info.name == second.info.name
    risks = [outlook.risk for outlook in predict_study(first, cohort_study)]
    assert len(set(risks)) > 100


def test_recalibration_undoes_class_weights():
    rng = np.random.default_rng(0)
    true_logits = rng.normal(-1, 1.5, 5000)
    recurred = rng.logistic(size=5000) < true_logits
    scaling = fit_scaling(true_logits[None] + 0.78, recurred, np.ones(5000))
    assert (scaling.temperature, *scaling.offsets) == pytest.approx((1, -0.78), abs=0.1)


def test_a_few_patients_who_separate_do_not_make_the_model_certain():
    logits = np.array([[-3.0, -3.0, 3.0]])
    assert fit_scaling(logits, logits[0] > 0, np.ones(3)).risk(logits).max() < 0.7


@pytest.mark.parametrize(("patients", "chosen"), [(20, "logistic"), (2000, "rgcn")])
def test_a_network_is_served_only_where_it_is_clearly_better(patients, chosen):
    recurred = np.resize([0, 1, 0, 1, 0, 1, 1, 0, 1, 0], patients).astype(bool)
    logits = {"logistic": np.zeros((1, patients)), "rgcn": np.resize([-1.0, 1.0], (1, patients))}
    assert choose(logits, LandmarkCases(None, recurred, np.ones(patients), np.arange(patients))) == chosen
