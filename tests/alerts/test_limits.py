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
    assert alert.reasons[0].endswith("slept 0.0 and 0.0 hours from 12 Apr to 13 Apr")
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
        ("hypomanic", {"steps": 10_000}, {"steps": 28_000}, (43, "manic", ("activity_change",))),
        ("depressive", partway(DEPRESSION, 0.8), {}, None),  # a recovery
        ("depressive", {"sleep_hours": 3.9}, {"sleep_hours": 7.6}, None),  # from insomnia
    ],
)
def test_a_steep_rise_within_an_episode_pages(polarity, before, after, page):
    records = [in_episode(polarity, -3), *daily(range(40), **before), *daily(range(40, 60), **after)]
    assert Replayed(records, 59).pages == [page] * bool(page)


@pytest.mark.parametrize(
    ("on_record", "points", "page"),
    [
        ([], [22, 28, 36, 37, 36], (14, ("ymrs",))),
        ([in_episode("mixed", 0)], [22, 5, 5, 19, 19], (21, ("rating_rise",))),
    ],
)
def test_a_rating_that_climbs_further_pages_again_with_the_new_reasons(on_record, points, page):
    replayed = Replayed([*on_record, *(rated(7 * week, ymrs=own) for week, own in enumerate(points))], 30)
    assert replayed.limit_pages == [(0, "manic", ("ymrs",)), (page[0], "manic", page[1])]
    assert "rated 22" in replayed.onsets[0].openings[0].reasons[0]
    assert f" {points[page[0] // 7]} on " in replayed.onsets[-1].reasons[0]


@pytest.mark.parametrize("on_record", [[], [in_episode("depressive", -5)]])
def test_values_that_waver_about_a_limit_are_one_page(on_record):
    ratings = [rated(7 * week, phq9=own) for week, own in enumerate([21, 19, 21, 18, 17, 22, 19, 23])]
    assert len(Replayed(on_record + ratings, 56).pages) == 1
    moods = [known for day in range(90) for known in daily([day], PHONE, mood=14 if day % 20 < 4 else 21)]
    assert len(Replayed(on_record + moods, 89).pages) == 1


def test_the_forms_of_one_visit_page_once():
    forms = [{"hamd": 28}, {"phq9": 24}, {"qids": 20}]
    [alert] = Replayed([rated(0, 10 + place / 5, **own) for place, own in enumerate(forms)], 3).onsets
    assert (alert.round, set(alert.limits), alert.is_urgent) == (1, {"hamd", "phq9", "qids"}, False)


@pytest.mark.parametrize(
    ("first", "then", "page"),
    [
        ([rated(40, asrm=10)], daily(range(42, 50), TRACKER, sleep_hours=1.5), (44, ("short_sleep", "asrm"))),
        ([rated(40, asrm=10)], daily(range(52, 60), TRACKER, **partway(MANIA, 0.6)), (55, ())),
        ([rated(40, ymrs=20)], [rated(43, ymrs=31)], (43, ("ymrs",))),
        ([rated(40, ymrs=38)], [rated(40, known_day=41, ymrs=3), rated(42, 3, ymrs=39)], (42, ("ymrs",))),
        (
            daily([38, 39], TRACKER, sleep_hours=2.8),
            daily(range(44, 50), TRACKER, sleep_hours=0.5),
            (46, ("short_sleep",)),
        ),
    ],
    ids=["another limit", "the detector", "a much worse rating", "after a typo", "much less sleep"],
)
def test_a_limit_that_a_clinician_dismissed_hides_nothing_that_follows(first, then, page):
    taken = {known.event.key for known in first + then}
    records = [known for known in daily(range(60), TRACKER) if known.event.key not in taken] + first + then
    dismissal = answered(Replayed(records, 40).onsets[0], 40)
    assert Replayed([*records, dismissal], 59).pages[1] == (page[0], "manic", page[1])


@pytest.mark.parametrize(
    "beside",
    [[in_episode("depressive", -20, 41)], [rated(40, 17, ymrs=1, hamd=2)]],
    ids=["an end", "a calm rating"],
)
def test_a_severe_rating_that_is_entered_late_pages_whatever_came_meanwhile(beside):
    assert Replayed([*WELL, *beside, rated(40, known_day=41, asrm=17)], 45).limit_pages == [
        (41, "manic", ("asrm",))
    ]


def test_a_rating_from_a_clock_that_is_ahead_is_judged_when_it_comes_and_only_then():
    [alert] = Replayed([*WELL, Known(rated(40, 20, phq9_item9=3).event, at_us(40, 15))], 45).onsets
    assert (alert.time, alert.round) == (at(40, 15), 1)


def test_monthly_self_reports_that_stay_extreme_page_once():
    assert Replayed(daily(range(0, 150, 30), PHONE, mood=1), 125).pages == [(30, "depressive", ("low_mood",))]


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


def test_a_worse_answer_about_self_harm_pages_though_it_is_dated_before_others():
    records = [rated(3, phq9_item9=1), rated(7, phq9_item9=0), rated(0, known_day=9, phq9_item9=3)]
    replayed = Replayed([*records, answered(Replayed(records, 3).onsets[0], 3)], 10)
    assert ([page[0] for page in replayed.pages], "answered 3" in replayed.onsets[-1].reasons[0]) == (
        [3, 9],
        True,
    )


def test_a_pause_or_a_correction_leaves_an_alert_about_self_harm_to_a_person():
    pause = Known(Enrollment(patient_id="p1", time=at(0, 16), status="paused"), at_us(0, 16))
    [alert] = Replayed([rated(0, phq9_item9=3), pause, rated(0, known_day=2, phq9_item9=0)], 4).onsets
    assert (alert.status, alert.round, alert.may_share) == ("open", 1, True)
    assert alert.reasons[0] == "the answer has since been corrected, or its limit changed"


def test_of_two_versions_in_one_request_only_the_last_is_judged(bench):
    bench.submit([rated(0, phq9_item9=own).event for own in (3, 0)], at_us(0, 15))
    assert [event for event in bench.advance(at_us(0, 16)) if event.type == "alert"] == []


@pytest.mark.parametrize(("mood", "measures"), [(1, ["mood"]), (5.3, PHONE)])
def test_a_very_low_mood_from_the_first_day_is_no_narrow_scale(mood, measures):
    replayed = Replayed(daily(range(20), measures, mood=mood), 19)
    assert (replayed.pages, replayed.technical) == ([(2, "depressive", ("low_mood",))], [])


def test_a_scale_that_is_put_right_within_an_episode_is_no_rise():
    narrow = {"mood": 3, "energy": 3, "depressive": 4, "manic": 1, "irritability": 2}
    wide = {"mood": 33, "energy": 33, "depressive": 50, "manic": 8, "irritability": 17}
    assert (
        Replayed(
            [in_episode("depressive", -5), *daily(range(40), **narrow), *daily(range(40, 70), **wide)], 69
        ).pages
        == []
    )


def test_a_relapse_pages_though_another_alert_of_its_pole_has_stayed_open():
    ill = {"mood": 6, "depressive": 92}
    records = [
        *daily(range(20)),
        *daily(range(20, 26), **ill),
        *daily(range(26, 50)),
        *daily(range(50, 60), **ill),
    ]
    pages = limits_alone([*records, rated(24, phq9_item9=1)], 59).pages
    assert [day for day, _, limits in pages if "low_mood" in limits] == [22, 52]


@pytest.mark.parametrize(
    "ratings",
    [
        [rated(0, ymrs=52), rated(0, known_day=1, ymrs=22), rated(14, ymrs=33)],
        [rated(0, ymrs=38), rated(7, ymrs=16), rated(14, ymrs=40)],
        [rated(9, ymrs=36), rated(11, ymrs=3), rated(12, ymrs=15), rated(14, ymrs=37)],
    ],
    ids=["a correction", "a partial recovery", "a short one"],
)
def test_what_is_much_worse_is_measured_from_where_a_rating_has_eased_to(ratings):
    assert [page[0] for page in limits_alone(ratings, 15).pages[1:]] == [14]


def test_another_limit_pages_once_the_first_has_been_answered():
    records = [rated(0, 15, asrm=10), rated(0, 20, ymrs=52)]
    seen = answered(Replayed(records, 0).onsets[0], 0, "acknowledge")
    assert (len(Replayed(records, 1).pages), len(Replayed([*records, seen], 1).pages)) == (1, 2)


def test_a_pause_brings_back_no_limit_that_a_clinician_has_dealt_with():
    pause = [
        Known(Enrollment(patient_id="p1", time=at(day), status=status), at_us(day))
        for day, status in ((2, "paused"), (4, "active"))
    ]
    records = [rated(0, ymrs=30), *pause]
    done = answered(Replayed(records, 0).onsets[0], 0)
    assert [[page[0] for page in Replayed(own, 6).pages] for own in (records, [*records, done])] == [
        [0, 4],
        [0],
    ]


def test_a_run_that_is_over_does_not_come_back_when_values_near_the_limit_again():
    records = daily(range(5), mood=12) + daily(range(5, 40), mood=45) + daily(range(40, 55), mood=22)
    assert limits_alone(records, 54).pages == [(2, "depressive", ("low_mood",))]
