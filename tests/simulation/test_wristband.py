"""The real cleaner finds in the waveforms what the simulator put there."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, strategies as st

from moodwatch.epochs import Epochs
from moodwatch.features import SIGNALS, WRISTBAND_MEASURES, WristbandDay, day_span_us, signal_matrix
from moodwatch.features.days import measure_day
from moodwatch.recording import MARGIN_US
from moodwatch.signals.cleaner import clean_epochs
from moodwatch.simulation import SimulatedPatient, simulate_patient
from moodwatch.simulation.body import by_epoch
from moodwatch.times import EPOCH_US, HOUR_US

PATIENT = simulate_patient(5, 0, 1)
START_US = PATIENT.calendar.start_us + 30 * HOUR_US
END_US = START_US + 2 * HOUR_US


@dataclass
class CleanedDay:
    patient: SimulatedPatient
    written: Epochs
    cleaned: Epochs
    rows: np.ndarray  # of the body's epochs

    def measures(self, epochs):
        day = self.patient.calendar.first_day + timedelta(2)
        values = measure_day(
            WristbandDay(epochs, day, self.patient.profile.zone, self.patient.calendar.end_us)
        )
        return dict(zip((measure.name for measure in WRISTBAND_MEASURES), values, strict=True))


@pytest.fixture(scope="module")
def days():
    cleaned_days = []
    for index in range(4):
        patient = simulate_patient(5, index, 1)
        start_us, end_us = day_span_us(patient.calendar.first_day + timedelta(2), patient.profile.zone)
        written = patient.epochs.on_grid(start_us, end_us)
        cleaned = clean_epochs(patient.signals(start_us - MARGIN_US, end_us + MARGIN_US), written.start_us)
        rows = (written.start_us - patient.body.start_us) // EPOCH_US
        cleaned_days.append(CleanedDay(patient, written, cleaned, rows))
    return cleaned_days


def test_the_channels_run_at_the_rates_of_an_e4():
    signals = PATIENT.signals(START_US, END_US)
    assert {(s.channel, s.rate_hz, s.device_model, s.values.dtype.name) for s in signals} == {
        (channel, rate_hz, "e4", "float32")
        for channel, rate_hz in {"acc": 32, "eda": 4, "bvp": 64, "temp": 4}.items()
    }
    assert all(START_US <= signal.start_us < signal.end_us <= END_US for signal in signals)


@given(st.integers(START_US, END_US))
def test_the_samples_do_not_depend_on_where_the_span_is_cut(cut_us):
    whole = PATIENT.signals(START_US, END_US)
    parts = simulate_patient(5, 0, 1).signals(cut_us, END_US)
    parts = PATIENT.signals(START_US, cut_us) + parts
    for channel in ("acc", "eda", "bvp", "temp"):
        joined = [np.concatenate([s.values for s in run if s.channel == channel]) for run in (whole, parts)]
        assert np.array_equal(*joined)


def test_there_are_no_samples_outside_the_study():
    assert PATIENT.signals(0, PATIENT.calendar.start_us) == []
    assert PATIENT.signals(PATIENT.calendar.end_us, PATIENT.calendar.end_us + HOUR_US) == []


def test_the_cleaner_recovers_wear_and_dropouts(days):
    for day in days:
        recorded, worn = day.patient.body.recorded[day.rows], day.patient.body.worn[day.rows]
        np.testing.assert_array_equal(np.isfinite(day.cleaned["worn"]), recorded)
        assert np.mean((day.cleaned["worn"] > 0.5)[recorded] == worn[recorded]) > 0.99
    assert sum((day.cleaned["worn"] < 0.5).sum() for day in days) > 30


def test_the_cleaner_recovers_the_heart_rate(days):
    for day in days:
        errors = (day.cleaned["heart_rate_bpm"] - day.patient.body.heart_rate_bpm[day.rows])[
            day.written["worn"] == 1
        ]
        assert np.isfinite(errors).mean() > 0.8
        assert np.nanmean(np.abs(errors)) < 1


def test_the_night_of_sleep_is_recovered(days):
    errors_h = []
    for day in days:
        noon_to_noon = day.rows[: 24 * 12]
        slept_h = by_epoch(day.patient.body.asleep)[noon_to_noon].sum() / 12
        errors_h.append(day.measures(day.cleaned)["sleep_hours"] - slept_h)
    assert np.isfinite(errors_h).sum() >= 2
    assert np.nanmax(np.abs(errors_h)) < 0.5


def test_nothing_shifts_when_epochs_give_way_to_waveforms(days):
    for day in days:
        worn = day.written["worn"] == 1
        written, cleaned = signal_matrix(day.written)[worn], signal_matrix(day.cleaned)[worn]
        shifts_sd = (np.nanmean(cleaned, axis=0) - np.nanmean(written, axis=0)) / np.nanstd(written, axis=0)
        assert dict(zip(SIGNALS, shifts_sd, strict=True)) == pytest.approx(
            dict.fromkeys(SIGNALS, 0), abs=0.15
        )
        assert np.isfinite(cleaned).mean(axis=0) == pytest.approx(np.isfinite(written).mean(axis=0), abs=0.1)
        assert day.measures(day.cleaned) == pytest.approx(day.measures(day.written), 0.02, 0.4, nan_ok=True)
