from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, strategies as st

from moodwatch.alerts import PolicyState, apply_action, weigh_score
from moodwatch.events import Action, ActionDue, Breach, Departure, Score
from moodwatch.metrics import (
    NEVER_US,
    POLES,
    ScoredDays,
    fit_threshold,
    judge_alerts,
    onset_alerts,
    random_alerts,
)
from moodwatch.metrics.alerting import rounded_threshold
from moodwatch.times import DAY_US, YEAR_DAYS, from_us


def days_of(risk, onset_day=None, manic=False, **more):
    time_us = np.arange(len(risk)) * DAY_US
    before = time_us < (NEVER_US if onset_day is None else onset_day * DAY_US)
    onset_us = np.where(before, NEVER_US if onset_day is None else int(onset_day * DAY_US), NEVER_US)
    own = {"patient": np.zeros(len(risk), int), "manic": np.broadcast_to(manic, len(risk)), "well": before}
    return ScoredDays(time_us=time_us, risk=np.array(risk, float), next_onset_us=onset_us, **own | more)


def drawn_score(random, patient_id, day):
    risk = random.choices([None, 0.1, 0.4, 0.5, 0.9], [2, 8, 2, 1, 1])[0]
    poles = random.choices([(), ("manic",), ("depressive",), POLES], [30, 1, 1, 1])[0]
    return Score(
        patient_id=patient_id,
        time=from_us(day * DAY_US),
        status="insufficient_data" if risk is None else "scored",
        scorer="any",
        onset_risk=risk,
        risk_scale="ranking",
        alert_threshold=0.5,
        polarity=risk and random.choice(POLES),
        opposite_risk=risk and random.choice([None, 0.1, risk]),
        episode_polarity=random.choices([None, "depressive", "manic"], [8, 1, 1])[0],
        breaches=[Breach(limit="short_sleep", polarity=pole, reason="why") for pole in poles] or None,
        paused=random.random() < 0.02,
    )


def drawn_intervention(random, state, score):
    when = {"patient_id": score.patient_id, "time": score.time + timedelta(hours=random.choice([0, 5]))}
    answer = {"by": "kim", "note": "called", "outcome": "care_adjusted", "score_time": score.time, **when}
    actions = [
        Action(act="override", verdict="at_risk", polarity="manic", **answer),
        *(Action(act="resolve", alert_id=queue.alert.alert_id, **answer) for queue in state.open_queues()),
    ]
    return random.choice(
        [Departure(status="paused", **when), *(ActionDue(action=a, **when) for a in actions)]
    )


@given(st.randoms(use_true_random=True))
def test_skipping_quiet_days_gives_what_the_policy_gives_on_every_day(random):
    scores, expected, interventions = [], [], {0: [], 1: []}
    for patient, own in interventions.items():
        state = PolicyState()
        for day in range(60 * patient, 60 * patient + 60):
            scores.append(score := drawn_score(random, f"p{patient}", day))
            expected.append(sum(score.time in a.warnings for a in weigh_score(state, score).alerts.values()))
            if random.random() < 0.08:
                own.append(drawn_intervention(random, state, score))
                apply_action(state, own[-1])

    def column(name, dtype):
        return np.fromiter((getattr(score, name) for score in scores), object).astype(dtype)

    days = days_of(
        column("onset_risk", float),
        manic=column("polarity", object) == "manic",
        patient=np.arange(120) // 60,
        episode_on_record=column("episode_polarity", object),
        opposite_risk=column("opposite_risk", float),
        breaches=column("breaches", object),
        paused=column("paused", bool),
        interventions=interventions,
    )
    assert onset_alerts(days, 0.5).tolist() == expected


def test_alerts_of_both_poles_on_one_day_catch_one_onset_but_are_two_false_ones():
    verdicts = judge_alerts(days_of([0.1] * 60, onset_day=40.5), 2 * np.isin(np.arange(60), [5, 30, 38]))
    assert (verdicts.sensitivity.value(), verdicts.false_alerts.sum()) == (1, 2)


@pytest.mark.parametrize(
    ("exact", "short"), [(0.08349, 0.0834), (0.3, 0.3), (0.98765, 0.987), (0.9998765, 0.99987), (1, 1)]
)
def test_an_offered_threshold_is_short(exact, short):
    assert rounded_threshold(exact) == short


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
