"""The course of the illness matches published cohorts, and its true risk is true."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from moodwatch.simulation.body import draw_life_events, onset_rate_ratio
from moodwatch.simulation.course import Liability, draw_course, draw_null_course
from moodwatch.times import HORIZON_DAYS

DAYS = 364


def courses(null, count):
    for index in range(count):
        rng = np.random.default_rng(index)
        liability = Liability.draw(rng)
        if null:
            yield draw_null_course(rng, liability, DAYS)
        else:
            yield draw_course(rng, liability, onset_rate_ratio(draw_life_events(rng, DAYS + HORIZON_DAYS)))


def days_at_risk(cohort):
    """For each such day: whether an onset followed, the true risk, the symptoms and the episodes so far."""
    rows = []
    for course in cohort:
        days = np.flatnonzero(np.isfinite(course.true_risk[:-HORIZON_DAYS]))
        ahead = np.array([bout.start_day for bout in course.bouts]) - days[:, None]
        followed = ((ahead > 0) & (ahead <= HORIZON_DAYS)).any(axis=1)
        rows.append([followed, course.true_risk[days], course.symptoms[days].max(axis=1), (ahead < 0).sum(1)])
    return np.concatenate(rows, axis=1)


@pytest.fixture(scope="module")
def cohort():
    return list(courses(null=False, count=1500))


def test_episodes_are_as_frequent_and_as_often_depressive_as_published(cohort):
    bouts = [bout for course in cohort for bout in course.bouts if bout.start_day >= 0]
    assert len(bouts) / len(cohort) == pytest.approx(0.87, abs=0.08)
    assert np.mean([bout.polarity == "depressive" for bout in bouts]) == pytest.approx(0.7, abs=0.05)
    assert np.mean([np.isnan(course.true_risk).mean() for course in cohort]) == pytest.approx(0.155, abs=0.03)


def test_episodes_never_overlap(cohort):
    for course in cohort:
        edges = [day for bout in course.bouts for day in (bout.start_day, bout.end_day)]
        assert edges == sorted(set(edges))


@pytest.mark.parametrize(("low", "high"), [(0, 0.005), (0.005, 0.05), (0.05, 0.2), (0.2, 1)])
def test_the_true_risk_is_calibrated(cohort, low, high):
    followed, risk, *_ = days_at_risk(cohort)
    band = (low <= risk) & (risk < high)
    assert followed[band].mean() == pytest.approx(risk[band].mean(), rel=0.15)


def test_even_the_true_risk_misses_many_onsets(cohort):
    followed, risk, *_ = days_at_risk(cohort)
    assert 0.85 < roc_auc_score(followed, risk) < 0.895


def test_nothing_foretells_an_onset_of_the_null_course():
    followed, risk, _, episodes_so_far = days_at_risk(courses(null=True, count=1500))
    assert np.ptp(risk) == 0
    assert followed.mean() == pytest.approx(risk[0], rel=0.1)
    assert roc_auc_score(followed, episodes_so_far) == pytest.approx(0.5, abs=0.03)
