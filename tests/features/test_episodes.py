"""One rule says how long an episode lasts, and everything that reads episodes follows it."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from moodwatch.events import Assessment, Episode, Known, Note
from moodwatch.experiments.bdbert.corpus import label_notes
from moodwatch.experiments.bdnet.days import label_days
from moodwatch.features import Chart, WeekBuilder, labelled
from moodwatch.metrics import STATES, UNKNOWN, course_of_episodes
from moodwatch.models import Detector
from moodwatch.models.comorbidity import onset_target
from moodwatch.pipeline import Rules
from moodwatch.pipeline.history import replay_patient
from moodwatch.times import MAX_TIME_US
from tests.timelines import RISING, at, at_us, history, reports, spans_in_hindsight


def ill(start, end=None, known=0, polarity="depressive", name=None, **fields):
    fields |= {"start": at(start), "end": end if end is None else at(end), "polarity": polarity}
    return Known(Episode(patient_id="p1", episode_id=name or f"from {start}", **fields), at_us(known))


def rated(day, known=0, **fields):
    return Known(Assessment(patient_id="p1", time=at(day), **fields or {"state": "euthymic"}), at_us(known))


def week_of(records, day):
    return WeekBuilder(history(records)).week_at(at_us(day, 12))


def replay(records, days):
    return replay_patient(history(records), at_us(days), Detector(), Rules("replay"))


@pytest.mark.parametrize(
    ("records", "end_day"),
    [
        ([ill(10)], 190),
        ([ill(10), rated(40), rated(60)], 40),
        ([ill(10), rated(40, ymrs=2, hamd=3)], 40),
        ([ill(10), rated(40, ymrs=2, hamd=3, state="depressive"), rated(50, hamd=3)], 190),
        ([ill(10), rated(5), rated(10), rated(200)], 190),
        ([ill(10), rated(40), rated(40, known=50, state="depressive")], 190),
        ([ill(10), ill(30, 35), rated(40)], 30),
        ([ill(10), ill(30), ill(30, known=50, withdrawn=True)], 190),
        ([ill(10), ill(30), ill(70, known=50, name="from 30")], 70),
        ([ill(10, 250, known=250), rated(40), ill(30, 35)], 250),
        ([ill(10, 250, known=249.5), rated(40)], 250),
        ([ill(10, 100, known=10)], 100),
        ([ill(10, 100, known=10), rated(40)], 40),
        ([ill(10, 100, known=10), rated(40), ill(10, 100, known=120)], 100),
        ([ill(10, 60_000)], 190),
        ([ill(10, 60_000), rated(40)], 40),
        ([ill(290, 310)], 310),
    ],
)
def test_an_episode_lasts_to_its_end_or_else_to_a_well_rating_the_next_episode_or_180_days(records, end_day):
    week = week_of(records, 300)
    assert week.end_us(week.episodes[0]) == at_us(end_day)


@pytest.mark.parametrize(
    "older", [[ill(-2200)], [ill(-2200, 60_000)], [ill(-60), rated(-30)], [ill(-60), ill(-40, -30)]]
)
def test_an_old_episode_that_nobody_closed_holds_back_no_score_and_no_alert(older):
    scores, alerts = replay([*older, *RISING], 26)
    plain_scores, plain_alerts = replay(RISING, 26)
    assert [(s.status, s.episode_polarity) for s in scores[-26:]] == [(s.status, None) for s in plain_scores]
    assert [a.time for a in alerts if a.kind == "onset"] == [
        a.time for a in plain_alerts if a.kind == "onset"
    ]
    assert scores[-1].onset_risk > scores[-1].alert_threshold


def test_a_planned_end_that_passes_does_not_bring_back_an_episode_that_was_over():
    records = [ill(-40, 19, known=-40, polarity="manic"), rated(-20), *RISING]
    scores, alerts = replay(records, 26)

    assert {score.episode_polarity for score in scores} == {None}
    assert [alert.polarity for alert in alerts if alert.kind == "onset"] == ["manic"]


@pytest.mark.parametrize("ahead", [rated(40), ill(40, 45), ill(31)])
def test_what_is_dated_ahead_changes_nothing_until_it_happens(ahead):
    records = [*reports(range(-30, 31)), ill(20, known=20)]
    plain, week = week_of(records, 30), week_of([*records, ahead], 30)

    assert (week.episodes, week.assessments) == (plain.episodes, [])
    assert week.end_us(week.current_episode) == at_us(200)
    later = week_of([*records, ahead], 41)
    assert later.end_us(later.episodes[0]) < at_us(41)


def test_a_patient_enrolled_in_an_episode_is_scored_once_they_have_well_days():
    scores, alerts = replay([ill(-10), *reports(range(45)), rated(30, known=30)], 45)

    assert [score.time for score in scores if score.status == "scored"] == [at(d, 12) for d in range(41, 45)]
    assert "well days" in scores[29].reasons[0]
    assert ("thin_data",) in [alert.causes for alert in alerts]


def note_states(records, *days):
    notes = [Known(Note(patient_id="p1", time=at(day), text="seen"), at_us(day)) for day in days]
    return [note.labels.get("mood_state", UNKNOWN) for note in label_notes("p1", records + notes, True)]


@pytest.mark.parametrize(
    ("records", "states"),
    [
        ([ill(0)], {100: "depressive", 200: None}),
        ([ill(0), rated(50)], {40: "depressive", 100: "euthymic"}),
        ([ill(0), rated(300)], {200: None, 310: "euthymic"}),
        ([ill(0), ill(20, 30, polarity="manic")], {10: "depressive", 25: "manic", 40: "euthymic"}),
        ([ill(0, 60_000, known=60_000)], {100: "depressive", 200: None}),
        ([ill(0, 60_000, known=60_000), rated(50)], {40: "depressive", 100: "euthymic"}),
        ([ill(0, 120), rated(50)], {40: "depressive", 100: "euthymic"}),
        # Some data sets hide their dates by moving them a century ahead.
        ([ill(40_000, 40_200, known=40_200), rated(40_300)], {40_190: "depressive", 40_210: "euthymic"}),
        (
            [ill(0, 60, known=60), ill(20, 30, polarity="manic")],
            {25: "manic", 40: "depressive", 70: "euthymic"},
        ),
    ],
)
def test_the_evaluation_and_the_labels_of_notes_agree(records, states):
    course = course_of_episodes(spans_in_hindsight(records), MAX_TIME_US - 1)
    expected = [STATES.index(state) if state else UNKNOWN for state in states.values()]

    assert course.state_at(np.array([at_us(day) for day in states])).tolist() == expected
    assert note_states(records, *states) == expected


LEFT_OPEN = [ill(-2200), ill(-2200, 60_000), ill(-2200, 60_000, known=60_000)]


@pytest.mark.parametrize("older", LEFT_OPEN)
def test_days_after_a_well_rating_teach_bdnet_whatever_was_left_open_years_ago(older):
    labels = label_days(history([older, rated(-20), *reports(range(30))]))
    assert labels["at_risk"].sum() > 20


@pytest.mark.parametrize("older", LEFT_OPEN)
def test_an_onset_after_discharge_counts_whatever_was_left_open_years_ago(older):
    class Discharges(SimpleNamespace):
        def __len__(self):
            return 1

    row = {"patient_id": "p1", "state": "euthymic", "ymrs": 0, "hamd": 0}
    cohort = Discharges(table=pd.DataFrame([row | {"discharged": at(0).replace(tzinfo=None)}]))
    target = onset_target(cohort, SimpleNamespace(records=lambda _: [older, ill(3, 20)]))
    assert (target.classes, target.labels.tolist()) == (["true"], [0])


@settings(max_examples=60)
@given(
    st.dictionaries(st.integers(-500, 20), st.none() | st.integers(0, 90), max_size=6),
    st.sets(st.integers(-500, 20), max_size=3),
)
def test_the_baseline_is_the_latest_days_outside_episodes_and_their_run_up(lengths, well_days):
    episodes = [ill(start, None if days is None else start + days) for start, days in lengths.items()]
    chart = Chart("p1", episodes + [rated(day) for day in well_days])
    chart.advance(at_us(0, 12))

    unwell = set()
    for start, days in lengths.items():
        news = [day for day in (*lengths, *well_days) if start < day <= 0]
        recorded = 10**6 if days is None else start + days
        end = recorded if recorded <= 0 else min([recorded, start + 180, *news])
        unwell.update(range(start - 7, end + 1) if start <= 0 else ())
    expected = [at(day).toordinal() for day in range(-1006, -6) if day not in unwell]
    assert chart.well_days(at_us(0, 12)).tolist() == expected[-365:]


@pytest.mark.parametrize(
    ("ratings", "states"),
    [
        ([{"phq9": 3}, {"phq9": 7}, {"phq9": 12}], ["euthymic", "indeterminate", "depressive"]),
        (
            [{"asrm": 15, "qids": 2}, {"asrm": 7, "madrs": 22}, {"ymrs": 21, "phq8": 0}],
            ["hypomanic", "mixed", "manic"],
        ),
        ([{"hamd": 2, "phq9": 15, "ymrs": 1}, {"hamd": 20}, {"phq9_item9": 1}], ["euthymic", None, None]),
    ],
)
def test_every_scale_labels_a_state(ratings, states):
    made = [Assessment(patient_id="p1", time=at(7 * week), **own) for week, own in enumerate(ratings)]
    assert [state for _, state in labelled(made)] == states


def test_two_forms_of_one_day_complete_each_other_and_one_alone_ends_no_episode():
    forms = [
        Assessment(patient_id="p1", time=at(5, 9), phq9=2),
        Assessment(patient_id="p1", time=at(5, 9.1), asrm=9),
    ]
    assert [state for _, state in labelled(forms)] == [None, "hypomanic"]
    assert week_of([ill(0, polarity="manic"), Known(forms[0], at_us(5, 9))], 30).current_episode
