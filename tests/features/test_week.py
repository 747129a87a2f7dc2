from datetime import timedelta

import numpy as np
import pytest

from moodwatch.epochs import Epochs
from moodwatch.events import DailySummary, Known, ZoneChange
from moodwatch.features import MEASURE_COLUMN, SIGNALS, WeekBuilder
from moodwatch.times import EPOCH_US
from tests.timelines import at, at_us, episode, history, reports

MOOD, HEART_RATE = MEASURE_COLUMN["mood"], SIGNALS.index("heart_rate_bpm")


def week_of(patient, day):
    return WeekBuilder(patient).week_at(at_us(day, 12))


def heart_rates(days, level=60):
    epochs = Epochs.masked(np.arange(at_us(0), at_us(days), EPOCH_US))
    epochs["worn"][:] = 1
    epochs["heart_rate_bpm"][:] = level + 8 * np.sin(2 * np.pi * np.arange(len(epochs)) / 288)
    return epochs


def summaries(days, **values):
    made = [DailySummary(patient_id="p1", date=at(day).date(), **values) for day in days]
    return [Known(summary, at_us(day + 1)) for day, summary in zip(days, made, strict=True)]


def test_a_long_depression_never_becomes_normal():
    records = reports(range(30)) + reports(range(30, 200), mood=15)

    unlabelled = week_of(history(records), 199)
    labelled = week_of(history([*records, episode(30, known_day=33, polarity="depressive")]), 199)

    assert abs(unlabelled.daily_z[-1, MOOD]) < 1
    assert labelled.baseline.centre[MOOD] == pytest.approx(50, abs=1)
    assert labelled.daily_z[-1, MOOD] < -4


def test_an_episode_shapes_the_week_only_once_it_is_known():
    patient = history([*reports(range(30)), episode(20, known_day=25), episode(20, known_day=29, end_day=28)])

    assert week_of(patient, 24).episodes == []
    assert week_of(patient, 28).current_episode.end is None
    assert week_of(patient, 29).current_episode.end == at(28)


def test_signals_are_in_the_patients_own_standard_deviations():
    slow, fast = heart_rates(20, level=55), heart_rates(20, level=85)
    for epochs in (slow, fast):
        epochs["heart_rate_bpm"][epochs.start_us >= at_us(17)] += 8 / np.sqrt(2)

    weeks = [week_of(history([], epochs), 19).signals.values[:, HEART_RATE] for epochs in (slow, fast)]

    np.testing.assert_allclose(*weeks, atol=1e-3)
    assert (weeks[0][:288].mean(), weeks[0][-288:].mean()) == pytest.approx((0, 1), abs=0.02)


def test_short_gaps_are_imputed_and_marked_and_long_ones_stay_masked():
    epochs = heart_rates(20)
    whole = week_of(history([], epochs), 19).signals.values[:, HEART_RATE]
    first = (at_us(12, 12) - at_us(0)) // EPOCH_US
    epochs["heart_rate_bpm"][first + 100 : first + 104] = np.nan
    epochs["heart_rate_bpm"][first + 600 : first + 900] = np.nan

    signals = week_of(history([], epochs), 19).signals

    assert np.flatnonzero(signals.imputed[:, HEART_RATE]).tolist() == [100, 101, 102, 103]
    assert signals.values[100:104, HEART_RATE] == pytest.approx(whole[100:104], abs=0.1)
    assert np.isnan(signals.values[600:900, HEART_RATE]).all()


def test_a_late_version_of_an_epoch_reaches_a_builder_that_has_moved_on():
    epochs = heart_rates(20)
    repaired = Epochs(epochs.start_us[:288], epochs.values[:288] + np.float32(20))
    known_at_us = np.concatenate([epochs.start_us + EPOCH_US, np.full(288, at_us(18))])
    patient = history([], Epochs.joined([epochs, repaired]), known_at_us)

    builder = WeekBuilder(patient)
    before, after = (builder.week_at(at_us(day, 12)).baseline.signal_centre[HEART_RATE] for day in (17, 18))

    assert before == pytest.approx(60, abs=0.01)
    assert after == week_of(patient, 18).baseline.signal_centre[HEART_RATE] > 61


def test_a_report_dated_in_the_future_waits_for_its_time():
    early = reports([15], mood=5)[0].event
    patient = history(
        [
            *reports(range(15)),
            Known(early.model_copy(update={"time": at(15, 12) + timedelta(minutes=9)}), at_us(15, 11.5)),
        ]
    )
    assert np.isnan(week_of(patient, 15).daily[-1, MOOD])


def test_epochs_that_are_not_known_yet_do_not_show_that_a_week_before_an_onset_was_recorded():
    epochs = heart_rates(7)
    patient = history([episode(7, known_day=8)], epochs, np.full(len(epochs), at_us(10)))

    assert week_of(patient, 9).onset_epochs == [None]
    assert np.isfinite(week_of(patient, 10).onset_epochs[0]["heart_rate_bpm"]).all()


def test_a_wristband_is_measured_under_an_offset_that_no_country_has():
    change = Known(ZoneChange(patient_id="p1", time=at(0), utc_offset_s=19_817), at_us(0))
    week = week_of(history([change], heart_rates(20)), 19)

    assert at(19).astimezone(week.profile.zone).utcoffset() == timedelta(seconds=19_817)
    assert (week.shortfall, len(week.rhythm) > 0) == (None, True)
