"""What the body does and what the wristband catches of it. Epochs and waveforms both come from here.

The constants in this file are assumed. They shape a day and know nothing of mood.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.simulation import constants as c
from moodwatch.simulation.course import HiddenCourse
from moodwatch.simulation.life import Calendar, DailyLife
from moodwatch.simulation.noise import covered, drift, lagged
from moodwatch.times import EPOCH_US, MINUTE_US, YEAR_DAYS

EPOCH_MINUTES = EPOCH_US // MINUTE_US
DAY_MINUTES = 24 * 60

_SLEEP_RANGE_H = (2.0, 13.0)
_TURNS_PER_SLEEPING_MINUTE = 0.04
_WAKINGS_PER_NIGHT, _MEAN_WAKING_MINUTES = 2, 10.0
_NAP_SHARE_OF_DAYS, _NAP_MINUTES = 0.1, (20, 90)
_STILL_SHARE_AWAKE = 0.12
_MOVEMENT_RANGE_MG = (20.0, 600.0)
_AWAKE_BPM = 9.0
_BPM_PER_MG = 0.1
_SLEEP_WARMING_C = 1.6


@dataclass(frozen=True)
class Body:
    start_us: int
    # One value a minute:
    asleep: Bools
    movement_mg: Float64s  # zero in a minute without movement
    # One value an epoch:
    worn: Bools
    recorded: Bools
    heart_rate_bpm: Float64s
    rmssd_ms: Float64s
    eda_tonic_us: Float64s
    eda_responses_per_min: Float64s
    temperature_c: Float64s


def by_epoch(minutes: Bools | Float64s) -> Float64s:
    """The mean of each epoch's minutes."""
    return np.asarray(minutes.reshape(-1, EPOCH_MINUTES) @ np.full(EPOCH_MINUTES, 1 / EPOCH_MINUTES))


def draw_body(rng: Generator, calendar: Calendar, days: DailyLife, course: HiddenCourse) -> Body:
    midnights = (calendar.midnight_us - calendar.start_us) // MINUTE_US
    minutes = int(midnights[-1])
    epochs = minutes // EPOCH_MINUTES
    sleep_minutes = 60 * days["sleep_h"].clip(*_SLEEP_RANGE_H)
    bedtimes = midnights[:-1] + 60 * days["phase_h"] - sleep_minutes / 2
    asleep = _asleep(rng, minutes, bedtimes, sleep_minutes)
    noons = (midnights[:-1] + DAY_MINUTES / 2) / EPOCH_MINUTES

    def level(field: str) -> Float64s:
        return np.interp(np.arange(epochs), noons, days[field])

    movement_mg = _movement(rng, asleep, level("log_activity"))
    exertion_mg = by_epoch(movement_mg)
    sleeping = lagged(by_epoch(asleep), 2)
    arousal = drift(rng, epochs, 6)
    above_rest_bpm = _AWAKE_BPM * (1 - sleeping) + _BPM_PER_MG * exertion_mg + 2.5 * arousal
    worn = _worn(rng, midnights[:-1], bedtimes + sleep_minutes, course, epochs)
    return Body(
        start_us=calendar.start_us,
        asleep=asleep,
        movement_mg=movement_mg,
        worn=worn,
        recorded=_recorded(rng, epochs),
        heart_rate_bpm=(level("heart_rate_bpm") + above_rest_bpm).clip(42, 170),
        rmssd_ms=np.exp(level("log_hrv") - 0.02 * above_rest_bpm + 0.15 * drift(rng, epochs, 3)).clip(8, 110),
        eda_tonic_us=0.15 + np.exp(level("log_eda_tonic") - 0.4 * sleeping + 0.35 * drift(rng, epochs, 18)),
        eda_responses_per_min=np.exp(level("log_eda_responses") - 1.8 * sleeping + 0.2 * arousal).clip(0, 12),
        # Symptoms warm only the waking skin, so the nights keep the first day's level.
        temperature_c=(
            (1 - sleeping) * level("awake_temperature_c")
            + sleeping * (days["awake_temperature_c"][0] + _SLEEP_WARMING_C)
            + 0.4 * drift(rng, epochs, 12)
        ).clip(30.5, 37.5),
    )


def _asleep(rng: Generator, minutes: int, bedtimes: Float64s, lengths: Float64s) -> Bools:
    # The night that begins on the last evening repeats the one before.
    bedtimes, lengths = np.append(bedtimes, bedtimes[-1] + DAY_MINUTES), np.append(lengths, lengths[-1])
    nights = np.repeat(np.arange(len(lengths)), rng.poisson(_WAKINGS_PER_NIGHT, len(lengths)))
    wakings = bedtimes[nights] + lengths[nights] * rng.uniform(0.15, 0.85, len(nights))
    woken = covered(minutes, wakings, rng.exponential(_MEAN_WAKING_MINUTES, len(nights)))
    risings = (bedtimes + lengths)[rng.random(len(lengths)) < _NAP_SHARE_OF_DAYS]
    naps = risings + 60 * rng.uniform(5, 10, len(risings))
    napping = covered(minutes, naps, rng.uniform(*_NAP_MINUTES, len(naps)))
    return covered(minutes, bedtimes, lengths) & ~woken | napping


def _movement(rng: Generator, asleep: Bools, log_activity: Float64s) -> Float64s:
    busy = drift(rng, len(log_activity), 5)
    typical = np.repeat(log_activity + 0.55 * busy - 0.2, EPOCH_MINUTES)
    size_mg = np.exp(typical + 0.45 * rng.standard_normal(len(asleep), np.float32)).clip(*_MOVEMENT_RANGE_MG)
    moving_share_awake = np.repeat(1 - _STILL_SHARE_AWAKE * np.exp(-0.7 * busy), EPOCH_MINUTES)
    moving_share = np.where(asleep, _TURNS_PER_SLEEPING_MINUTE, moving_share_awake)
    moves = rng.random(len(asleep), np.float32) < moving_share
    return np.asarray(moves * np.where(asleep, _MOVEMENT_RANGE_MG[0], size_mg))


def _worn(rng: Generator, midnights: Int64s, wakings: Float64s, course: HiddenCourse, epochs: int) -> Bools:
    days = len(midnights)
    charging_starts = wakings + rng.uniform(30, 600, days)
    carelessness = np.exp(rng.normal(0, 0.6) + c.BREAK_LOG_RATE_PER_SYMPTOM * course.symptoms.max(axis=1))
    breaks = rng.random(days) < c.BREAKS_PER_YEAR / YEAR_DAYS * carelessness
    break_starts = (midnights + rng.uniform(8 * 60, DAY_MINUTES, days))[breaks]
    break_minutes = (60 * c.MEDIAN_BREAK_H * rng.lognormal(0, 0.9, days))[breaks]
    starts = np.concatenate([charging_starts, break_starts])
    lengths = np.concatenate([rng.uniform(*c.CHARGING_MINUTES, days), break_minutes])
    return ~covered(epochs, starts / EPOCH_MINUTES, lengths / EPOCH_MINUTES)


def _recorded(rng: Generator, epochs: int) -> Bools:
    mean_epochs = c.MEAN_DROPOUT_MINUTES / EPOCH_MINUTES
    lost_share = np.exp(rng.uniform(*np.log(c.DROPOUT_SHARE)))
    starts = np.flatnonzero(rng.random(epochs) < -np.log1p(-lost_share) / mean_epochs)
    return ~covered(epochs, starts, rng.exponential(mean_epochs, len(starts)))
