"""Plain illness pages, once, whichever model scores and whatever is on record."""

import numpy as np
import pytest

from moodwatch.events import Action, Enrollment, Known, LimitChange
from moodwatch.models import load_scorer
from tests.courses import (
    DEPRESSION,
    MANIA,
    PHONE,
    TRACKER,
    Replayed,
    daily,
    day_of,
    in_episode,
    partway,
    rated,
    worn,
)
from tests.timelines import at, at_us

WELL = daily(range(40))


class Calm:
    def predict(self, weeks):
        return np.zeros(len(weeks))


def limits_alone(records, last_day, epochs=()):
    return Replayed(records, last_day, epochs, load_scorer(Calm()))


def answered(alert, day, act="resolve"):
    outcome = {"outcome": "care_adjusted"} if act == "resolve" else {}
    action = Action(patient_id="p1", time=at(day, 18), act=act, by="ana", alert_id=alert.alert_id, **outcome)
    return Known(action, at_us(day, 18))


@pytest.mark.parametrize(
    ("scale", "severe", "polarity"),
    [
        *(
            ("ymrs", 20, "manic"),
            ("asrm", 10, "manic"),
            ("hamd", 24, "depressive"),
            ("madrs", 35, "depressive"),
        ),
        *(("qids", 16, "depressive"), ("phq9", 20, "depressive"), ("phq8", 20, "depressive")),
    ],
)
def test_a_severe_rating_pages_as_it_arrives_even_if_it_is_all_there_is(scale, severe, polarity):
    [alert] = limits_alone([rated(0, **{scale: severe})], 3).onsets
    assert (alert.time, alert.polarity, alert.limits, alert.onset_risk) == (
        at(0, 15),
        polarity,
        (scale,),
        None,
    )
    assert f"of {severe} or more): rated {severe} on 3 Mar 2025" in alert.reasons[0]

    milder = limits_alone([rated(0, **{scale: severe - 1})], 3)
    assert (milder.pages, {score.time.hour for score in milder.scores}) == ([], {12})


@pytest.mark.parametrize(
    ("change", "page"),
    [
        ({"sleep_hours": 2.5}, (42, "manic", ("short_sleep",))),
        ({"mood": 10}, (42, "depressive", ("low_mood",))),
        ({"mood": 90, "energy": 90}, (42, "manic", ("high_mood",))),
        ({"depressive": 80}, (42, "depressive", ("depressive",))),
        ({"manic": 80}, (42, "manic", ("manic",))),
        ({"irritability": 95}, (42, "manic", ("irritability",))),
    ],
)
def test_a_limit_that_stays_passed_is_one_page_even_after_a_clinician_resolves_it(change, page):
    records = WELL + daily(range(40, 100), **change)
    replayed = limits_alone(records, 99)
    assert (replayed.pages, replayed.onsets[0].status) == ([page], "open")
    assert limits_alone([*records, answered(replayed.onsets[0], 43)], 99).pages == [page]


@pytest.mark.parametrize("every_days", [7, 30])
def test_ratings_that_stay_severe_are_one_page_and_a_relapse_is_another(every_days):
    points = [3, 3, 3, 30, 32, 29, 5, 4, 4, 28]
    ratings = [rated(every_days * visit, ymrs=own) for visit, own in enumerate(points)]
    assert Replayed(ratings, 10 * every_days).pages == [
        (visit * every_days, "manic", ("ymrs",)) for visit in (3, 9)
    ]


@pytest.mark.parametrize(
    "records",
    [
        WELL + daily([40], sleep_hours=1) + daily(range(41, 50)),
        WELL + daily([40, 41], mood=0) + daily(range(42, 50)),
        daily(range(50), mood=90),
        daily(range(50), sleep_hours=0),  # never worn at night
        WELL + daily(range(40, 50), sleep_hours=0, resting_hr=None),
        WELL + daily(range(40, 50), sleep_hours=0, steps=80),
        daily(range(40), sleep_hours=None) + daily([40], sleep_hours=7) + daily([41, 42], sleep_hours=1.4),
        [in_episode("manic", -30, -5), rated(-20, known_day=0, ymrs=35), *WELL],
        [rated(-20, known_day=0, ymrs=35), rated(-6, known_day=0, ymrs=2, hamd=3), *WELL],
        [rated(-400, known_day=0, hamd=30, phq9_item9=2), *WELL],
    ],
    ids=[
        *("one night", "two days", "cheerful", "by day only", "off at night", "unworn", "naps"),
        *("an episode that is over", "rated well since", "long ago"),
    ],
)
def test_what_is_no_plain_illness_passes_no_limit(records):
    assert limits_alone(records, 49).pages == []


def test_worn_nights_without_sleep_page_from_a_tracker_and_from_a_wristband():
    [alert] = limits_alone(WELL + daily([40, 41], sleep_hours=0), 42).onsets
    assert alert.reasons[0].endswith("slept 0.0 and 0.0 hours in the last 3 days")
    nights = [worn(range(2)), worn(range(2, 5), sleep_hours=1.5)]
    assert limits_alone([], 4, nights).pages == [(3, "manic", ("short_sleep",))]


def test_short_nights_in_the_middle_of_a_weekly_upload_page_when_it_comes():
    weekly = {"measures": TRACKER, "arrives": lambda day: day - day % 7 + 7}
    records = (
        daily(range(35), **weekly) + daily([35, 36], **weekly, sleep_hours=1) + daily(range(37, 42), **weekly)
    )
    assert limits_alone(records, 42).pages == [(42, "manic", ("short_sleep",))]


@pytest.mark.parametrize("on_record", [[], [in_episode("depressive", -10)], [in_episode("manic", -10)]])
def test_mania_pages_in_the_first_days_whatever_episode_is_on_record(on_record):
    replayed = Replayed([*on_record, *daily(range(30), **MANIA)], 29)
    assert [(day, polarity, "short_sleep" in limits) for day, polarity, limits in replayed.pages] == [
        (2, "manic", True)
    ]
    assert replayed.onsets[0].is_switch == any(k.event.polarity == "depressive" for k in on_record)


@pytest.mark.parametrize(
    ("polarity", "before", "after", "page"),
    [
        ("hypomanic", {"sleep_hours": 6.8}, {"sleep_hours": 3.5}, (43, "manic", ("sleep_change",))),
        ("depressive", {"depressive": 30}, {"depressive": 70}, (42, "depressive", ("self_report_rise",))),
        ("depressive", {"manic": 5}, {"manic": 60}, (42, "manic", ("self_report_rise",))),
        ("depressive", partway(DEPRESSION, 0.8), {}, None),  # a recovery
    ],
)
def test_a_steep_rise_within_an_episode_pages(polarity, before, after, page):
    records = [in_episode(polarity, -3), *daily(range(40), **before), *daily(range(40, 60), **after)]
    assert Replayed(records, 59).pages == [page] * bool(page)


def test_a_rating_that_climbs_further_opens_its_alert_again_with_the_new_reasons():
    [alert] = Replayed(
        [rated(7 * week, ymrs=own) for week, own in enumerate([22, 28, 36, 37, 36])], 30
    ).onsets
    assert [(day_of(one.time), one.limits) for one in alert.openings] == [
        (0, ("ymrs",)),
        (14, ("rating_rise", "ymrs")),
    ]
    assert ("rated 22" in alert.openings[0].reasons[0], "rose from 22 to 36" in alert.reasons[0]) == (
        True,
        True,
    )


def test_a_limit_opens_the_models_alert_again_and_earns_it_no_lead_time():
    records = (
        WELL + daily(range(40, 50), **partway(MANIA, 0.4)) + [rated(48, ymrs=25), in_episode("manic", 49)]
    )
    [alert] = Replayed(records, 50).onsets
    assert [one.limits for one in alert.openings] == [(), ("ymrs",)]
    assert (alert.is_urgent, alert.lead_time_days) == (True, (at(49) - alert.time).total_seconds() / 86_400)
    [alert] = Replayed([*daily(range(50)), rated(48, ymrs=25), in_episode("manic", 49)], 50).onsets
    assert alert.lead_time_days is None


def test_an_answer_about_self_harm_has_an_urgent_alert_of_its_own_that_calm_scores_do_not_end():
    records = [*daily(range(50)), rated(40, hour=3, phq9=22, phq9_item9=1), rated(42, phq9=3, phq9_item9=0)]
    found = {
        alert.limits: (alert.time, alert.is_emergency, alert.status) for alert in Replayed(records, 53).onsets
    }
    assert found[("phq9_item9",)] == (at(40, 3), True, "open")
    assert found[("phq9",)][:2] == (at(40, 3), False)


def test_each_answer_about_self_harm_pages_unless_the_last_still_waits_and_was_no_lower():
    records = [rated(7 * week, phq9_item9=own) for week, own in enumerate([1, 1, 2, 2])]
    replayed = Replayed(records, 22)
    assert [page[0] for page in replayed.pages] == [0, 14]
    for act in ("acknowledge", "resolve"):
        assert [page[0] for page in Replayed([*records, answered(replayed.onsets[0], 1, act)], 22).pages] == [
            0,
            7,
            14,
        ]


def test_a_pause_holds_back_every_limit_but_self_harm_until_it_ends():
    def status(day, status):
        return Known(Enrollment(patient_id="p1", time=at(day), status=status), at_us(day))

    records = [status(0, "paused"), rated(1, ymrs=30, phq9_item9=2), status(4, "active")]
    assert Replayed(records, 6).pages == [(1, "depressive", ("phq9_item9",)), (4, "manic", ("ymrs",))]


def test_a_patients_own_limit_holds_from_when_it_was_set():
    def change(day, **how):
        return Known(
            LimitChange(patient_id="p1", time=at(day), limit="low_mood", by="ana", note="x", **how),
            at_us(day),
        )

    records = [*daily(range(40), PHONE, mood=15), change(0, value=5), change(10, off=True), change(20)]
    assert limits_alone(records, 39).pages == [(20, "depressive", ("low_mood",))]


def test_a_live_rating_pages_within_the_turn_in_which_it_comes(bench):
    bench.feed(daily(range(3)))
    bench.advance(at_us(2, 13))
    bench.submit([rated(2, hour=23, ymrs=38).event], at_us(2, 23))
    [alert] = [
        event for event in bench.advance(at_us(2, 23)) if event.type == "alert" and event.kind == "onset"
    ]
    assert (alert.pages, alert.time) == (True, at(2, 23))
