import numpy as np
import pytest

from moodwatch.events import Assessment, Known
from moodwatch.features import state_from_ratings
from moodwatch.metrics import INDETERMINATE, STATES, UNKNOWN, course_of_episodes
from moodwatch.metrics.outcomes import course_of_ratings
from tests.timelines import at, at_us, episode, spans_in_hindsight


@pytest.mark.parametrize(
    ("ymrs", "hamd", "more", "state"),
    [
        (7, 7, {}, "euthymic"),
        (7, 8, {}, None),
        (7, 13, {}, None),
        (7, 14, {}, "depressive"),
        (8, 13, {}, "hypomanic"),
        (19, 0, {"days": 3}, None),
        (8, 0, {"days": 1, "hospitalized_for_mania": True}, "manic"),
        (20, 13, {}, "manic"),
        (20, 14, {}, "mixed"),
        (8, 14, {}, "mixed"),
        (None, 0, {}, None),
        (0, np.nan, {}, None),
    ],
)
def test_the_rules_for_ratings(ymrs, hamd, more, state):
    assert state_from_ratings(ymrs, hamd, **more) == state


def states_on(course, *days):
    names = {UNKNOWN: "unknown", INDETERMINATE: "indeterminate", **dict(enumerate(STATES))}
    return [names[state] for state in course.state_at(np.array([at_us(day) for day in days]))]


def test_an_onset_from_ratings_is_an_interval_and_needs_a_well_week_before_it():
    hamd = {0: 20, 7: 2, 14: 10, 21: 18, 28: 10, 35: 18, 42: 2, 70: 18}
    ratings = [Assessment(patient_id="p1", time=at(day), ymrs=0, hamd=own) for day, own in hamd.items()]
    course = course_of_ratings(ratings[::-1], at_us(100))
    assert course.onsets == [(at_us(14), at_us(21), STATES.index("depressive"))]
    assert states_on(course, -1, 15, 45, 55, 71) == [
        "unknown",
        "indeterminate",
        "euthymic",
        "unknown",
        "unknown",
    ]


def test_an_episode_that_nobody_closed_ends_at_a_well_rating_or_else_in_doubt():
    unclosed = episode(10, 10)
    well = Known(Assessment(patient_id="p1", time=at(50), state="euthymic"), at_us(50))
    assert states_on(course_of_episodes(spans_in_hindsight([unclosed]), at_us(400)), 9, 60, 300) == [
        "euthymic",
        "manic",
        "unknown",
    ]
    course = course_of_episodes(spans_in_hindsight([unclosed, well]), at_us(400))
    assert states_on(course, 60, 401) == ["euthymic", "unknown"]
