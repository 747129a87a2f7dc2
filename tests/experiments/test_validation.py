import json

import numpy as np
import pytest
from sklearn.model_selection import GroupKFold
from typer.testing import CliRunner

from moodwatch.errors import InputError, MoodwatchError
from moodwatch.experiments.validation import digibp
from moodwatch.experiments.validation.depresjon import read_people
from moodwatch.experiments.validation.folds import held_out_risks
from moodwatch.io import read_study
from moodwatch.simulation import Recipe, write_study
from moodwatch_services.cli.studies import app


def test_a_persons_own_outcomes_and_their_folds_features_never_shape_their_risk():
    rng = np.random.default_rng(0)
    person, features = np.arange(60) // 3, rng.normal(size=(60, 2))
    happened = features[:, 0] + rng.normal(size=60) > 0
    _, fold = next(GroupKFold(2).split(features, groups=person))
    before = held_out_risks([features], happened, person, GroupKFold(2))

    happened[fold] ^= True
    features[fold[1:]] *= 100
    assert held_out_risks([features], happened, person, GroupKFold(2))[fold[0]] == before[fold[0]]
    assert np.corrcoef(before, np.sign(features[:, 0]))[0, 1] > 0.5


def test_depresjon_is_cut_to_its_declared_days(tmp_path):
    (tmp_path / "control").mkdir()
    minutes = np.datetime64("2003-05-07T12:00") + np.arange(3 * 1440)
    rows = (f"{minute},{100 if row < 2880 else 0}\n" for row, minute in enumerate(minutes))
    (tmp_path / "control" / "control_1.csv").write_text("timestamp,activity\n" + "".join(rows))
    (tmp_path / "scores.csv").write_text("Number;Days\ncontrol_1;2\n")
    [person] = read_people(tmp_path)
    assert (len(person.epochs), person.counts.tolist()) == (576, [100] * 2880)

    (tmp_path / "scores.csv").write_text("number,days\n../control_1,2\n")
    with pytest.raises(InputError, match=r"row 2: number '\.\./control_1' is not a name"):
        list(read_people(tmp_path))


def validate(tmp_path, *arguments):
    done = CliRunner().invoke(app, [*map(str, arguments), "--out", str(tmp_path / "found.json")])
    assert done.exit_code == 0, done.output
    return json.loads((tmp_path / "found.json").read_text())


def test_the_digibp_check_runs_on_any_study_with_enough_weekly_ratings(tmp_path, monkeypatch):
    write_study(Recipe(patients=30, weeks=8, seed=2, clinic_only=True), tmp_path / "study")
    monkeypatch.setattr(digibp, "_FOLDS", 40)
    with pytest.raises(MoodwatchError, match="at least 40 people with each outcome"):
        digibp.validate_digibp(read_study(tmp_path / "study"))
    monkeypatch.setattr(digibp, "_FOLDS", 2)
    monkeypatch.setattr(digibp, "_ADDED", {"ratings": ("usual_ratings",)})
    found = validate(tmp_path, "digibp", tmp_path / "study")
    assert found["people"] == 30
    assert found["auroc"]["this week's ratings"]["alone"]["value"] > 0.5


def test_digibp_is_forecast_better_than_by_chance(real_data, tmp_path, monkeypatch):
    monkeypatch.setattr("moodwatch.experiments.validation.digibp._FOLDS", 2)
    found = validate(tmp_path, "digibp", real_data / "studies" / "digibp")
    assert (found["people"], found["weeks"], found["raised"]) == (47, 227, 82)
    assert all(own["with_ours"]["low"] > 0.5 for own in found["auroc"].values())


def test_some_of_depresjon_is_told_apart(real_data, tmp_path):
    for group in ("condition", "control"):
        (tmp_path / group).symlink_to(real_data / "actigraphy" / "depresjon" / group)
    rows = (f"{group}_{number},5\n" for group in ("condition", "control") for number in range(1, 7))
    (tmp_path / "scores.csv").write_text("number,days\n" + "".join(rows))
    found = validate(tmp_path, "depresjon", tmp_path)
    assert (found["people"], found["patients"]) == (12, 6)
    assert found["features"]["sleep and rhythm"]["auroc"]["value"] > 0.5
