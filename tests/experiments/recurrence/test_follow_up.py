import numpy as np
import pytest

from moodwatch.errors import InputError
from moodwatch.experiments.recurrence.follow_up import censoring_weights, follow_up
from moodwatch.io import read_study
from moodwatch.models.recurrence import predict_study, to_courses
from tests.models.recurrence.studies import episode_rows, on, write_tables


def followed(folder, until=None, **tables):
    study = read_study(write_tables(folder, **tables))
    return list(follow_up(study, "p1", until))


def test_each_episode_from_the_fourth_to_the_tenth_is_a_landmark(tmp_path):
    found = followed(tmp_path, episodes=episode_rows(12))
    assert [f.landmark.episode_count for f in found] == list(range(4, 11))
    assert {(f.days, f.recurred) for f in found} == {(170, True)}


@pytest.mark.parametrize(("seen_days", "weight"), [(100, 0), (400, 1)])
def test_short_follow_up_is_censored_and_not_well(tmp_path, seen_days, weight):
    visit = {"patient_id": "p1", "time": on(630 + seen_days), "hamd": 2}
    [last] = followed(tmp_path, episodes=episode_rows(4), assessments=[visit])
    assert (last.days, last.recurred) == (seen_days, False)
    assert censoring_weights(np.array([last.days]), np.array([last.ended_in_onset])) == [weight]


def test_follow_up_can_be_stated(tmp_path):
    assert followed(tmp_path, on(1030), episodes=episode_rows(4))[0].days == 400


def test_a_switch_of_polarity_is_no_recurrence(tmp_path):
    switch = {"patient_id": "p1", "start": on(630), "polarity": "manic"}
    assert followed(tmp_path, episodes=[*episode_rows(4), switch]) == []


def test_the_weights_undo_the_bias_of_censoring():
    rng = np.random.default_rng(0)
    onset_days, seen_days = rng.exponential(1000, 20_000), rng.uniform(0, 700, 20_000)
    weights = censoring_weights(np.minimum(onset_days, seen_days), onset_days <= seen_days)
    recurred = onset_days <= 365
    assert np.average(recurred, weights=weights) == pytest.approx(recurred.mean(), abs=0.01)
    assert recurred[weights > 0].mean() > recurred.mean() + 0.05


def test_nothing_learned_after_a_landmark_changes_its_graph(tmp_path):
    drug = {"patient_id": "p1", "time": on(0), "drug": "lithium"}
    heard_late = drug | {"time": on(500), "adherent": False, "known_at": on(700)}
    corrected = episode_rows(1)[0] | {"hamd": 40, "known_at": on(700)}
    before = followed(tmp_path / "before", episodes=episode_rows(4), medications=[drug])
    after = followed(
        tmp_path / "after", episodes=[*episode_rows(5), corrected], medications=[drug, heard_late]
    )
    np.testing.assert_equal(*(vars(to_courses([found[0].landmark])) for found in (before, after)))
    assert after[1].landmark.regimen_changed == [False, False, False, True, False]


@pytest.mark.parametrize(
    ("end", "message"),
    [
        (on(450), "row 6: this episode overlaps the one in row 5, which has not ended"),
        (None, "row 6: this episode overlaps the one in row 5, which has no end"),
        (on(150), "row 5: end .* comes before"),
    ],
)
def test_impossible_dates_name_their_row(tmp_path, recurrence_model, end, message):
    rows = [*episode_rows(2, "p0"), *episode_rows(4)]
    rows[3]["end"] = end
    write_tables(tmp_path, episodes=rows)
    with pytest.raises(InputError, match=f"episodes.csv: {message}"):
        predict_study(recurrence_model, read_study(tmp_path))
    with pytest.raises(InputError, match=message):
        followed(tmp_path)
