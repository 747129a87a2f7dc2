import numpy as np
import pytest
from hypothesis import given, strategies as st

from moodwatch.alerts import PolicyState, weigh_score
from moodwatch.events import Score
from moodwatch.metrics import NEVER_US, ScoredDays, fit_threshold, judge_alerts, onset_alerts, random_alerts
from moodwatch.times import DAY_US, YEAR_DAYS, from_us


def days_of(risk, onset_day=None, manic=False, **more):
    time_us = np.arange(len(risk)) * DAY_US
    before = time_us < (NEVER_US if onset_day is None else onset_day * DAY_US)
    onset_us = np.where(before, NEVER_US if onset_day is None else int(onset_day * DAY_US), NEVER_US)
    own = {"patient": np.zeros(len(risk), int), "manic": np.broadcast_to(manic, len(risk)), "well": before}
    return ScoredDays(time_us=time_us, risk=np.array(risk, float), next_onset_us=onset_us, **own | more)


@given(st.randoms(use_true_random=True))
def test_skipping_quiet_days_gives_what_the_policy_gives_on_every_day(random):
    risk = random.choices([None, 0.1, 0.4, 0.5, 0.9], [2, 3, 2, 1, 1], k=120)
    manic = np.array(random.choices([True, False], k=120))
    episodes = np.array(random.choices([None, "depressive", "manic"], [8, 1, 1], k=120))
    days = days_of(risk, manic=manic, patient=np.arange(120) // 60, episode_on_record=episodes)
    states, expected = [PolicyState(), PolicyState()], []
    for row, own in enumerate(risk):
        score = Score(
            patient_id="p",
            time=from_us(days.time_us[row]),
            status="insufficient_data" if own is None else "scored",
            scorer="any",
            onset_risk=own,
            risk_scale="ranking",
            alert_threshold=0.5,
            polarity="manic" if manic[row] else "depressive",
            episode_polarity=episodes[row],
        )
        alerts = weigh_score(states[row // 60], score).alerts.values()
        expected.append(any(score.time in a.warnings for a in alerts))
    assert onset_alerts(days, 0.5).tolist() == expected


def test_the_first_alert_within_two_weeks_counts_and_only_earlier_ones_are_false():
    days = days_of([0.1] * 60, onset_day=40.5)
    verdicts = judge_alerts(days, np.isin(np.arange(60), [5, 26, 30, 38, 50]))
    assert (verdicts.sensitivity.value(), verdicts.median_lead_days.value()) == (1, 10.5)
    assert verdicts.false_per_year.value() == pytest.approx(2 / 41 * YEAR_DAYS)


def test_an_onset_without_data_before_it_is_a_miss():
    days = days_of([0.1] * 20 + [np.nan] * 20, onset_day=39.5)
    assert judge_alerts(days, onset_alerts(days, 0.5)).sensitivity.value() == 0


def test_random_alerts_catch_what_drawing_them_would():
    days, rng = days_of([0.1] * 50, onset_day=49.5), np.random.default_rng(0)
    expected = judge_alerts(days, random_alerts(days, np.arange(50) < 3))
    drawn = [judge_alerts(days, rng.random(50) < 3 / 50) for _ in range(2000)]
    assert expected.first_warnings == pytest.approx(np.mean([d.first_warnings for d in drawn], 0), abs=0.02)
    assert expected.sensitivity.value() == pytest.approx(1 - (1 - 3 / 50) ** 14)


@pytest.mark.parametrize("budget", [0, 2, 8])
def test_a_fitted_threshold_uses_its_budget_and_keeps_to_it(budget):
    days = days_of(np.random.default_rng(1).random(2000))
    rate = judge_alerts(days, onset_alerts(days, fit_threshold(days, budget))).false_per_year.value()
    assert 0.7 * budget <= rate <= budget
