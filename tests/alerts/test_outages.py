"""Each source has its own rhythm, and one outage is one alert."""

import numpy as np
import pytest

from moodwatch.epochs import Epochs
from moodwatch.events import Action, Known
from moodwatch.models import Detector
from moodwatch.pipeline import Rules
from moodwatch.pipeline.history import replay_patient
from moodwatch.times import DAY_US
from tests.courses import DEPRESSION, PHONE, TRACKER, Replayed, daily, day_of, partway, rated, worn
from tests.timelines import at, at_us, history


def on_sundays(day):
    return day - day % 7 + 7


def told(replayed):
    return [(day_of(alert.time), alert.causes) for alert in replayed.technical]


def test_weekly_uploads_are_scored_every_day_and_alert_only_when_they_stop():
    replayed = Replayed(daily(range(147), TRACKER, on_sundays), 165)
    assert {score.status for score in replayed.scores if at(21) < score.time < at(155)} == {"scored"}
    assert told(replayed) == [(156, ("silent_device",))]


def test_a_wristband_that_is_docked_weekly_is_no_outage():
    epochs = worn(range(56))
    known_at_us = np.array(
        [at_us(on_sundays(day)) for day in ((epochs.start_us - at_us(0)) // DAY_US).tolist()]
    )
    scores, alerts = replay_patient(history([], epochs, known_at_us), at_us(60), Detector(), Rules("replay"))
    assert ([alert.causes for alert in alerts], {score.status for score in scores[-30:]}) == (
        [("run_in",)],
        {"scored"},
    )


def test_weekly_self_reports_are_scored_and_their_change_is_seen():
    records = daily(range(0, 70, 7), PHONE) + daily([70], PHONE, **partway(DEPRESSION, 0.7))
    replayed = Replayed(records, 75)
    assert {score.status for score in replayed.scores[35:]} == {"scored"}
    # Until the second comes, the first looks like daily reports that stopped.
    assert (told(replayed), replayed.pages) == ([(3, ("missed_self_reports",))], [(70, "depressive", ())])


@pytest.mark.parametrize(("on_days", "off_days"), [(1, 4), (2, 5), (4, 3)])
@pytest.mark.parametrize("beside", [[], daily(range(120), PHONE)], ids=["alone", "with self-reports"])
def test_a_source_that_flickers_is_one_alert_which_ends_once_it_is_steady(on_days, off_days, beside):
    flicker = [day for day in range(30, 90) if (day - 30) % (on_days + off_days) >= off_days]
    [alert] = Replayed(daily([*range(30), *flicker, *range(90, 120)], TRACKER) + beside, 119).technical
    assert (day_of(alert.time), alert.status, alert.round) == (32, "resolved", 1)
    assert (
        alert.openings[0].reasons[0] == "the tracker has not been worn, or has sent nothing, since 1 Apr 2025"
    )


def test_total_silence_is_told_by_the_third_day_even_of_sources_that_often_pause():
    patchy = [day for day in range(60) if day % 15 < 10]
    replayed = Replayed(daily(patchy, TRACKER) + daily(range(60), PHONE), 70)
    assert told(replayed) == [(12, ("silent_device",)), (62, ("silent_device", "missed_self_reports"))]
    assert replayed.technical[1].reasons[1] == "no self-report since 1 May 2025"


def test_a_source_that_is_known_to_pause_is_told_of_after_two_weeks_and_flagged_at_once():
    replayed = Replayed(daily([*range(20), *range(25, 50)], TRACKER) + daily(range(70), PHONE), 69)
    assert told(replayed) == [(22, ("silent_device",)), (63, ("silent_device",))]
    assert {score.gaps for score in replayed.scores[53:]} == {("silent_device",)}


def test_sources_that_stop_together_are_one_alert_that_names_each():
    [alert] = Replayed(daily(range(20), PHONE), 30, [worn(range(19))]).technical
    assert alert.reasons[:2] == (
        "the wristband has sent nothing since 21 Mar 2025",
        "no self-report since 22 Mar 2025",
    )


@pytest.mark.parametrize(("beside", "days"), [(daily(range(60), PHONE), [22]), ([], [22, 31])])
def test_a_resolved_outage_comes_back_only_while_the_patient_cannot_be_scored(beside, days):
    records = daily(range(20), TRACKER) + beside
    [alert] = Replayed(records, 22).technical
    done = Action(
        patient_id="p1",
        time=at(23, 13),
        act="resolve",
        by="ana",
        alert_id=alert.alert_id,
        outcome="unreachable",
    )
    assert [day for day, _ in told(Replayed([*records, Known(done, at_us(23, 13))], 59))] == days


def test_a_calm_rating_does_not_score_a_patient_whose_daily_data_has_stopped():
    ratings = [rated(day, ymrs=2, hamd=3) for day in range(0, 60, 7)]
    assert {score.onset_risk for score in Replayed(daily(range(30)) + ratings, 59).scores[33:]} == {None}
    assert {score.status for score in Replayed(ratings, 59).scores[21:]} == {"scored"}


def test_ratings_on_a_narrow_scale_are_told_of_once_and_pass_no_limit():
    replayed = Replayed(daily(range(60), ["mood", "energy"], mood=4, energy=3), 59, [Epochs.joined([])])
    assert ([causes for _, causes in told(replayed)], replayed.pages) == ([("narrow_scale",)], [])


def test_one_item_on_a_narrow_scale_is_told_of_and_is_no_low_mood():
    replayed = Replayed(daily(range(40), PHONE, mood=4), 39)
    assert ([causes for _, causes in told(replayed)], replayed.pages) == ([("narrow_scale",)], [])


def test_weekly_uploads_may_come_a_day_or_two_early_or_late():
    uploads = np.cumsum([7, 6, 9, 5, 8, 7, 5, 9, 6, 8] * 2).tolist()
    records = daily(range(140), TRACKER, lambda day: next(upload for upload in uploads if upload > day))
    assert len(Replayed(records, 140).technical) <= 1


def test_a_tracker_that_stops_recording_nights_is_told_of():
    replayed = Replayed(
        daily(range(30), TRACKER) + daily(range(30, 50), TRACKER, sleep_hours=0, resting_hr=None), 49
    )
    assert told(replayed) == [(37, ("no_nights",))]


def test_a_tracker_that_only_ever_gives_nights_of_0_is_told_of():
    assert told(Replayed(daily(range(30), TRACKER, sleep_hours=0), 29)) == [(6, ("no_nights",))]


def test_weekly_self_reports_do_not_excuse_a_daily_tracker_that_stops():
    records = daily([*range(20), *range(25, 50)], TRACKER) + daily(range(0, 50, 7), PHONE)
    assert told(Replayed(records, 53))[-1] == (52, ("silent_device",))
