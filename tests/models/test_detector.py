"""What the detector says of plain changes, and of the ways in which real data misleads."""

import numpy as np
import pytest

from moodwatch.events import Known, SelfReport
from moodwatch.features import MEASURE_COLUMN, WeekBuilder
from moodwatch.models import Detector
from tests.courses import DEPRESSION, MANIA, PHONE, TRACKER, Replayed, daily, in_episode, partway, rated, worn
from tests.timelines import at, at_us, history

WELL = daily(range(60))


def predicted(records, day):
    return Detector().predict([WeekBuilder(history(records)).week_at(at_us(day, 12))])[0]


@pytest.mark.parametrize(
    ("change", "polarity", "within_days"),
    [
        ({"sleep_hours": 4.3}, "manic", 5),
        ({"sleep_hours": 11}, "depressive", 5),
        ({"steps": 1300}, "depressive", 9),
        ({"energy": 2}, "depressive", 4),
        ({"manic": 60}, "manic", 4),
        (partway(MANIA, 0.35), "manic", 3),
    ],
)
def test_one_lasting_change_pages_once_though_all_else_is_calm(change, polarity, within_days):
    [(day, found, limits)] = Replayed(WELL + daily(range(60, 80), **change), 79).pages
    assert (61 <= day <= 60 + within_days, found, limits) == (True, polarity, ())


@pytest.mark.parametrize(
    "changed",
    [
        [],
        daily([60], **MANIA),
        daily([60], **DEPRESSION),
        daily(range(60, 67), steps=24_000),
        daily(range(60, 67), sleep_hours=0, steps=0, resting_hr=None),
        daily(range(60, 67), sleep_hours=None, steps=130),
        daily(range(60, 80), source="ring", sleep_hours=5.8, steps=13_000, resting_hr=68),
    ],
    ids=["well", "one high day", "one low day", "a walking holiday", "unworn", "in a bag", "a new tracker"],
)
def test_ordinary_life_raises_no_onset_alert(changed):
    days = {known.event.date for known in changed if known.event.type == "daily_summary"}
    rest = daily(day for day in range(60, 80) if at(day).date() not in days)
    assert Replayed(WELL + changed + rest, 79).pages == []


def test_an_unworn_day_is_missing_whether_it_comes_as_zeros_or_not_at_all():
    unworn = range(3, 60, 6)
    worn_days = daily([day for day in range(60) if day not in unworn], TRACKER) + daily(
        range(60, 66), TRACKER, sleep_hours=4.5
    )
    zeros = daily(unworn, TRACKER, sleep_hours=0, steps=12)
    assert predicted(worn_days + zeros, 66) == predicted(worn_days, 66)


@pytest.mark.parametrize(("hour", "steps"), [(11, np.nan), (21, 3000)])
def test_a_step_count_from_early_in_its_day_is_not_that_days(hour, steps):
    early = daily([60], TRACKER, lambda day: day + hour / 24, sleep_hours=7, steps=3000)
    week = WeekBuilder(history(WELL + early)).week_at(at_us(61, 12))
    found = week.daily[-2, [MEASURE_COLUMN["summary_steps"], MEASURE_COLUMN["summary_sleep_hours"]]]
    np.testing.assert_array_equal(found, [steps, 7])


def test_odd_days_hardly_move_the_baseline():
    odd = [day for day in range(60) if day % 10 == 3]
    records = daily(set(range(60)) - set(odd)) + daily(odd, sleep_hours=1.2)
    plain, found = (WeekBuilder(history(own)).week_at(at_us(60)).baseline for own in (WELL, records))
    sleep = MEASURE_COLUMN["summary_sleep_hours"]
    assert (found.centre[sleep], found.sd[sleep]) == pytest.approx(
        (plain.centre[sleep], plain.sd[sleep]), abs=0.2
    )


def test_the_baseline_outlasts_months_of_silence():
    [page] = Replayed(daily(range(30)) + daily(range(230, 236), **partway(MANIA, 0.4)), 235).pages
    assert page == (232, "manic", ())


def test_a_decline_over_half_a_year_does_not_take_the_baseline_with_it():
    decline = [
        known for day in range(120) for known in daily([200 + day], TRACKER, **partway(DEPRESSION, day / 180))
    ]
    day, polarity, _ = Replayed(daily(range(200), TRACKER) + decline, 319).pages[0]
    assert (230 < day < 290, polarity) == (True, "depressive")


@pytest.mark.parametrize(
    "after",
    [{"activity": 45}, {"activity": 2000}, {"activity": 150, "sleep_hours": 6, "pulse": 55}],
    ids=["a smaller unit", "a larger unit", "a wristband"],
)
def test_a_new_device_pages_nobody_and_gets_a_baseline_of_its_own(after):
    replayed = Replayed([], 65, [worn(range(40)), worn(range(40, 66), **after)])
    assert (replayed.pages, replayed.technical, replayed.scores[-1].status) == ([], [], "scored")
    assert max(score.onset_risk or 0 for score in replayed.scores) < 0.4


def test_moving_less_and_sleeping_more_on_one_device_is_no_new_device():
    [(day, polarity, _)] = Replayed([], 50, [worn(range(40)), worn(range(40, 51), 130, sleep_hours=11)]).pages
    assert (day <= 44, polarity) == (True, "depressive")


def test_a_dysphoric_switch_is_not_hidden_by_the_stronger_depression():
    low = partway(DEPRESSION, 0.75)
    records = [*daily(range(40)), *daily(range(40, 60), **low), in_episode("depressive", 40)]
    replayed = Replayed(records + daily(range(60, 66), **low | {"sleep_hours": 4.4, "irritability": 60}), 65)
    [alert] = replayed.onsets
    assert (alert.polarity, alert.is_switch, alert.limits, alert.reasons[0][:5]) == (
        "manic",
        True,
        None,
        "slept",
    )
    assert {score.polarity for score in replayed.scores[45:]} == {"depressive"}


@pytest.mark.parametrize("beside", [{"resting_hr": 70, "irritability": 55}, {"sleep_hours": 5}])
def test_a_fast_pulse_irritability_or_insomnia_in_a_depression_is_no_switch(beside):
    low = partway(DEPRESSION, 0.75) | beside
    assert (
        Replayed([*daily(range(40)), *daily(range(40, 70), **low), in_episode("depressive", 40)], 69).pages
        == []
    )


def reports_of(values, first_day=0):
    made = [
        SelfReport(patient_id="p1", time=at(day, 9), mood=own) for day, own in enumerate(values, first_day)
    ]
    return [Known(report, at_us(day, 9)) for day, report in enumerate(made, first_day)]


@pytest.mark.parametrize(("extreme", "polarity"), [(7, "manic"), (1, "depressive")])
def test_ratings_from_1_to_7_are_judged_by_their_own_spread(extreme, polarity):
    day, found, _ = Replayed(reports_of([4, 4, 3, 4, 5, 4] * 8 + [extreme] * 6), 53).pages[0]
    assert (48 < day <= 52, found) == (True, polarity)


def test_putting_a_wrong_scale_right_pages_nobody():
    replayed = Replayed(reports_of([4, 4, 3, 4, 5, 4] * 8 + [50, 50, 33, 50, 67, 50] * 4), 71)
    assert (replayed.pages, replayed.scores[-1].status) == ([], "scored")
    assert [alert.causes for alert in replayed.technical] == [("narrow_scale",)]


def test_a_reason_gives_the_values_that_moved_and_the_usual_one():
    records = [
        known
        for day, own in enumerate([10] * 40 + [16, 17, 10, 11, 3, 38, 38])
        for known in daily([day], ["manic"], manic=own)
    ]
    assert predicted(records, 46).reasons == (
        "manic symptoms rated 28 points above usual: 38 and 38 from 17 Apr to 18 Apr, against a usual 10",
    )
    records = daily(range(40), ["steps"], steps=10_000) + daily([40, 41, 42], ["steps"], steps=2000)
    assert predicted(records, 43).reasons == (
        "took 80% fewer steps than usual: 2,000, 2,000 and 2,000 from 12 Apr to 14 Apr,"
        " against a usual 10,000",
    )


def test_an_alert_that_deepens_opens_again_with_the_new_reasons():
    deeper = {"sleep_hours": 3.5, "energy": 95, "manic": 70}
    [alert] = Replayed(WELL + daily(range(60, 70), sleep_hours=5) + daily(range(70, 75), **deeper), 74).onsets
    first, second = alert.openings
    assert ("manic symptoms" in str(first.reasons), "manic symptoms" in str(second.reasons)) == (False, True)
    assert alert.reasons == second.reasons


def test_a_rating_well_above_the_patients_own_warns_below_the_severe_range():
    ratings = [rated(day, phq9=3 + day % 2) for day in range(0, 56, 7)]
    assert Replayed([*daily(range(60), PHONE), *ratings, rated(56, phq9=15)], 59).pages == [
        (57, "depressive", ())
    ]


def test_earlier_episodes_and_residual_symptoms_raise_the_risk_but_never_alert_alone():
    episodes = [in_episode("manic", start, start + 30) for start in range(-1500, -100, 50)]
    residual = [rated(day, hamd=9) for day in range(0, 60, 7)]
    risks = [
        predicted(WELL + more, 59).onset_risk
        for more in ([], episodes[:2], episodes[-2:], episodes + residual)
    ]
    assert risks == sorted(set(risks))
    assert risks[-1] < Detector.info.alert_threshold


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"mood": 22}, {"mood": 50}),
        ({"mood": 100}, {"mood": 75}),
        ({"sleep_hours": 3.2}, {"sleep_hours": 5.4}),
    ],
)
def test_a_move_towards_the_middle_is_no_warning(before, after):
    assert Replayed(daily(range(60), **before) + daily(range(60, 80), **after), 79).pages == []


def test_one_step_of_a_coarse_scale_is_no_shift_and_several_are():
    def pages(latest):
        values = [0, 0, 0, 0, 33, 0, 0] * 8 + latest
        return Replayed(
            [k for day, own in enumerate(values) for k in daily([day], ["manic"], manic=own)], 63
        ).pages

    assert (pages([33] * 8), [page[1:] for page in pages([67] * 8)]) == ([], [("manic", ())])


def test_a_depression_pages_after_a_mania_that_nobody_closed():
    records = [*WELL, in_episode("manic", 40), *daily(range(60, 90), TRACKER, sleep_hours=11.5, steps=1200)]
    [alert] = Replayed(records, 89).onsets
    assert (alert.polarity, alert.status, alert.round, alert.time < at(64)) == ("depressive", "open", 1, True)


def test_mania_in_the_first_days_of_a_new_tracker_pages():
    records = daily(range(60), TRACKER) + daily(
        range(60, 70), TRACKER, source="ring", sleep_hours=3.8, steps=17_000
    )
    day, polarity, _ = Replayed(records, 69).pages[0]
    assert (day <= 66, polarity) == (True, "manic")


@pytest.mark.parametrize("every_days", [14, 28])
def test_a_rating_that_stays_raised_is_one_page(every_days):
    ratings = [rated(every_days * visit, phq9=3 if visit < 6 else 15) for visit in range(10)]
    assert len(Replayed(daily(range(10 * every_days), ["mood"]) + ratings, 10 * every_days - 1).pages) == 1
