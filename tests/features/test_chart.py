"""Which version of a record stands, and in which zone each day was spent."""

from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from moodwatch.events import Assessment, Known, Note, Profile, SelfReport, ZoneChange
from moodwatch.features import SUMMARY_MEASURES, Chart
from moodwatch.times import MAX_TIME_US, to_us, zone_with_offset
from tests.growth import LINEAR, growth
from tests.timelines import at, at_us

MOOD = len(SUMMARY_MEASURES)
OSLO = ZoneInfo("Europe/Oslo")


def chart_of(records):
    chart = Chart("p1", records)
    chart.advance(MAX_TIME_US)
    return chart


def home(zone, day=None):
    return Known(Profile(patient_id="p1", timezone=zone), 0 if day is None else at_us(day))


def offset(hour, offset_h, known_hour=None):
    change = ZoneChange(patient_id="p1", time=at(0, hour), utc_offset_s=round(3600 * offset_h))
    return Known(change, at_us(0, hour if known_hour is None else known_hour))


def mood(hour, rating, known_hour=None):
    report = SelfReport(patient_id="p1", time=at(0, hour), mood=rating)
    return Known(report, at_us(0, hour if known_hour is None else known_hour))


def moods(chart, days):
    by_day = {day: chart.measures_on(at(day).date())[MOOD] for day in days}
    return {day: rating for day, rating in by_day.items() if np.isfinite(rating)}


def offset_h_on(chart, day):
    return at(day).astimezone(chart.zone_on(at(day).date())).utcoffset() / timedelta(hours=1)


@pytest.mark.parametrize("ratings", [(90, 9), (9, 90), (9, 90, 9)])
def test_of_versions_known_at_once_the_last_given_stands(ratings):
    assert moods(chart_of([mood(8, rating) for rating in ratings]), [0]) == {0: ratings[-1]}


def test_of_versions_that_waited_for_their_time_the_last_known_stands():
    assert moods(chart_of([mood(8, 9, known_hour=7.9), mood(8, 90, known_hour=7.5)]), [0]) == {0: 9}


def test_a_profile_that_was_replaced_as_it_came_leaves_no_zone_behind():
    assert chart_of([home("Asia/Tokyo", 5), home("Europe/Oslo", 5)]).zone_on(at(0).date()) == OSLO


@pytest.mark.parametrize(
    "offset_s", [19_800, 34_200, 37_800, 45_900, -12_600, 22_500, -1, 50_400, -43_200, 0]
)
def test_an_offset_is_kept_exactly_and_all_year(offset_s):
    chart = chart_of([home("Europe/Oslo"), offset(0, offset_s / 3600)])
    for zone in (chart.profile.zone, chart.zone_on(at(1).date()), zone_with_offset(offset_s, at(0), OSLO)):
        assert {at(day).astimezone(zone).utcoffset().total_seconds() for day in range(0, 365, 30)} == {
            offset_s
        }


def test_the_home_zone_keeps_its_clock_changes_and_others_keep_their_names():
    zones = [chart_of([home("Europe/Oslo"), offset(0, hours)]).profile.timezone for hours in (1, -5, 5.5)]
    assert zones == ["Europe/Oslo", "Etc/GMT+5", "UTC+05:30"]


def test_a_move_changes_the_zone_from_then_on():
    chart = chart_of([home("Europe/Oslo"), offset(48, -5), home("Asia/Tokyo", 5), home("Asia/Tokyo", 7)])
    assert [offset_h_on(chart, day) for day in (-40_000, 0, 3, 6)] == [1, 1, -5, 9]


def test_a_corrected_report_is_under_one_day_however_the_zone_changes():
    records = [mood(22, 10), offset(1, 5.5, 30), mood(22, 20, 31), offset(1, -3, 32), mood(22, 30, 33)]
    chart, seen = Chart("p1", records), []
    for hour in (29, 30, 31, 32, 33):
        chart.advance(at_us(0, hour))
        seen.append(moods(chart, range(-1, 3)))
    assert seen == [{0: 10}, {1: 10}, {1: 20}, {0: 20}, {0: 30}]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 96), st.sampled_from([-12, -3.5, 1, 5.5, 14])), max_size=8))
def test_offsets_that_come_out_of_order_and_corrected_end_as_if_sent_in_order(sent):
    standing = [home("Europe/Oslo"), *(mood(hour, hour) for hour in range(0, 96, 5))]
    chart = Chart("p1", standing + [offset(*change, 100 + place) for place, change in enumerate(sent)])
    for hour in range(99, 110):
        chart.advance(at_us(0, hour))
        found = moods(chart, range(-1, 6)), [chart.zone_on(at(day).date()) for day in range(5)], chart.profile

    plain = chart_of(standing + [offset(*change) for change in sorted(dict(sent).items())])
    assert found == (
        moods(plain, range(-1, 6)),
        [plain.zone_on(at(d).date()) for d in range(5)],
        plain.profile,
    )


def test_notes_and_ratings_are_kept_in_order_of_their_time():
    ratings = [Assessment(patient_id="p1", time=at(day), ymrs=ymrs) for day, ymrs in ((2, 1), (1, 2), (2, 3))]
    notes = [Note(patient_id="p1", time=at(day), text=text) for day, text in ((2, "b"), (2, "a"), (2, "b"))]
    chart = chart_of(Known(record, to_us(at(9 + place))) for place, record in enumerate(ratings + notes))
    assert (chart.oldest_first(Assessment), chart.oldest_first(Note)) == (ratings[1:], notes[1:])


ZONE_HISTORIES = {
    "unchanged": lambda n: [offset(hour, 1) for hour in range(n)],
    "half an hour": lambda n: [offset(hour, 5.5) for hour in range(n)],
    "each its own": lambda n: [offset(hour, hour / 3600) for hour in range(n)],
    "backwards": lambda n: [offset(-hour, hour % 2, hour) for hour in range(n)],
    "corrected": lambda n: [offset(hour // 2, hour % 3, hour) for hour in range(n)],
    "in one hour": lambda n: [own for i in range(n) for own in (offset(i / n, i % 2 + 12), mood(i / n, 50))],
    "with reports and moves": lambda n: [
        own
        for day in range(n)
        for own in (offset(24 * day, day % 5), mood(24 * day, 50), home(("UTC", "Asia/Tokyo")[day % 2], day))
    ],
}


@pytest.mark.parametrize("records_of", ZONE_HISTORIES.values(), ids=ZONE_HISTORIES)
def test_zone_changes_cost_in_proportion_to_their_number(records_of):
    def prepare(size):
        records = records_of(size)
        return lambda: moods(chart_of(records), range(-1, size // 4))

    assert growth(prepare, 20) < LINEAR
