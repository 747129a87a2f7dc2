import pytest

from moodwatch.errors import InputError
from moodwatch.models.comorbidity import label_target, onset_target, state_target
from tests.models.comorbidity.wards import opened, write_ward


def named(target):
    return [target.classes[label] if label >= 0 else None for label in target.labels]


def test_a_stated_state_wins_and_ratings_that_fit_no_rule_stay_unlabelled(tmp_path):
    ratings = {"ymrs": [3, 3, 25, 3, None], "hamd": [3, 10, 20, 3, 20], "state": ["", "", "", "mania", ""]}
    cohort, _ = opened(write_ward(tmp_path, ["F31"] * 5, **ratings))
    assert named(state_target(cohort)) == ["euthymic", None, "mixed", "manic", None]


def test_an_onset_label_needs_dated_follow_up(tmp_path):
    stays = {"admitted": "2024-03-01", "discharged": "2024-03-05", "state": ["euthymic"] * 6 + ["manic"]}
    write_ward(tmp_path, ["F31"] * 7, list("abcdefg"), **stays)
    (tmp_path / "episodes.csv").write_text(
        "patient_id,start,polarity\na,2024-03-12,manic\nb,2024-03-13,manic\n"
    )
    (tmp_path / "assessments.csv").write_text(
        "patient_id,time,state\nc,2024-03-14,euthymic\nd,2024-03-14,manic\ne,2024-09-01,euthymic\ng,2024-03-08,manic\n"
    )
    assert named(onset_target(*opened(tmp_path))) == ["true", "false", "false", None, "false", None, None]
    (tmp_path / "episodes.csv").unlink()
    assert named(onset_target(*opened(tmp_path))) == [None, None, "false", None, None, None, None]


def test_a_label_column_is_read_however_its_flags_are_spelled(tmp_path):
    cohort, study = opened(write_ward(tmp_path, ["F31"] * 5, Came_Back=["Yes", "1.0", "n", "?", "TRUE"]))
    assert named(label_target(cohort, study, "came back")) == ["true", "true", "false", None, "true"]
    with pytest.raises(InputError, match="has no column named died"):
        label_target(cohort, study, "died")
