from collections import defaultdict
from datetime import date

import numpy as np
import pytest

from moodwatch.events import Episode, Known, Note, SelfReport
from moodwatch.simulation import simulate_patient
from moodwatch.simulation.cohort import simulate_clinic_patient
from moodwatch.times import DAY_US, EPOCH_US, to_us


@pytest.fixture(scope="module")
def cohort():
    return [simulate_patient(3, index, 40) for index in range(25)]


def test_a_patient_depends_on_the_seed_and_the_index_alone():
    first, again, other = simulate_patient(1, 2, 3), simulate_patient(1, 2, 3), simulate_patient(2, 2, 3)
    assert first.records == again.records
    np.testing.assert_array_equal(first.epochs.values, again.epochs.values)
    assert first.profile.patient_id != other.profile.patient_id
    assert not np.array_equal(first.body.asleep, other.body.asleep)


def test_a_patient_without_devices_has_the_same_clinical_records(cohort):
    whole = cohort[0].records
    assert simulate_clinic_patient(3, 0, 40).records == [k for k in whole if k.event.spec.topic == "clinical"]
    assert any(known.event.type == "admission" for known in whole)


def test_records_come_in_the_order_known_and_none_before_its_time(cohort):
    for patient in cohort:
        assert patient.records[0] == Known(patient.profile, 0)
        assert patient.profile.simulated
        known_at_us = [known.known_at_us for known in patient.records]
        assert known_at_us == sorted(known_at_us)
        for known in patient.records:
            times = [getattr(known.event, name, None) for name in ("time", "start", "end")]
            assert all(to_us(time) <= known.known_at_us for time in times if time)


def test_an_onset_is_confirmed_days_late_and_its_outcome_is_known_only_at_its_end(cohort):
    versions = defaultdict(list)
    for patient in cohort:
        for known in patient.records:
            if isinstance(known.event, Episode) and to_us(known.event.start) >= patient.calendar.start_us:
                versions[known.event.patient_id, known.event.episode_id].append(known)
    ended = [pair for pair in versions.values() if len(pair) == 2]
    assert len(ended) > 5
    for onset, whole in ended:
        assert (onset.event.end, onset.event.hamd, onset.event.responded) == (None, None, None)
        assert whole.known_at_us == to_us(whole.event.end)
    assert 2 < np.median([(onset.known_at_us - to_us(onset.event.start)) / DAY_US for onset, _ in ended]) < 9


def test_notes_are_signed_late(cohort):
    notes = [known for patient in cohort for known in patient.records if isinstance(known.event, Note)]
    assert np.mean([known.known_at_us - to_us(known.event.time) > DAY_US for known in notes]) > 0.4


def depression_contrast(cohort):
    """Per patient: how far the depressive rating and the replies a day move in a recorded depression."""
    contrasts = []
    for patient in cohort:
        spans = [(e.start, e.end) for e in patient.episodes if e.polarity == "depressive"]
        midnights_us = patient.calendar.midnight_us[:-1]
        ill = np.zeros(len(midnights_us), bool)
        for start, end in spans:
            ill |= (to_us(start) <= midnights_us) & (midnights_us < (to_us(end) if end else np.inf))
        if 21 < ill.sum() < len(ill) - 21:
            reports = [known.event for known in patient.records if isinstance(known.event, SelfReport)]
            day = np.searchsorted(midnights_us, [to_us(report.time) for report in reports]) - 1
            ratings, replies = np.array([r.depressive for r in reports]), np.bincount(day, minlength=len(ill))
            rating_change = ratings[ill[day]].mean() - ratings[~ill[day]].mean()
            contrasts.append([rating_change, replies[ill].mean() - replies[~ill].mean()])
    assert len(contrasts) > 4
    return np.mean(contrasts, axis=0)


def test_a_depressed_patient_says_so_and_replies_less(cohort):
    rating_change, reply_change = depression_contrast(cohort)
    assert rating_change > 20
    assert reply_change < -0.1


def test_null_patients_show_nothing_of_their_recorded_episodes():
    rating_change, _ = depression_contrast(simulate_patient(3, index, 40, null=True) for index in range(25))
    assert abs(rating_change) < 8


@pytest.mark.parametrize("start", [date(2025, 3, 26), date(2025, 10, 22)])
def test_epochs_stay_on_the_grid_when_the_clocks_change(start):
    patient = simulate_patient(0, 0, 2, start=start)
    assert (np.diff(patient.calendar.midnight_us) != DAY_US).sum() == 1
    assert not (patient.epochs.start_us % EPOCH_US).any()
    assert patient.signals(patient.calendar.end_us - DAY_US // 4, patient.calendar.end_us + DAY_US)
