"""How each day goes, what the body does in it, and what the wristband catches of that."""

from dataclasses import dataclass
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from numpy.random import Generator

from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.events import SELF_REPORT_ITEMS
from moodwatch.simulation import constants as c
from moodwatch.simulation.course import HiddenCourse
from moodwatch.simulation.noise import covered, drift, lagged
from moodwatch.times import EPOCH_US, MINUTE_US, YEAR_DAYS, local_time_us

_FIELD = {name: index for index, name in enumerate(c.Shift._fields)}
_GROUPS = {"sleep_h": "sleep", "phase_h": "sleep", "log_activity": "activity"} | dict.fromkeys(
    SELF_REPORT_ITEMS, "self_report"
)
_SATURDAY = 5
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
class Calendar:
    """`midnight_us` holds the start of each local day, and then the end of the last."""

    first_day: date
    midnight_us: Int64s

    @classmethod
    def of(cls, first_day: date, days: int, zone: ZoneInfo) -> "Calendar":
        midnights = [local_time_us(first_day + timedelta(day), zone) for day in range(days + 1)]
        return cls(first_day, np.array(midnights, np.int64))

    def __len__(self) -> int:
        return len(self.midnight_us) - 1

    @property
    def start_us(self) -> int:
        return int(self.midnight_us[0])

    @property
    def end_us(self) -> int:
        return int(self.midnight_us[-1])


@dataclass(frozen=True)
class DailyLife:
    """A row of `constants.Shift` for each day, as levels. A night belongs to the day on which it ends."""

    values: Float64s

    def __getitem__(self, field: str) -> Float64s:
        return self.values[:, _FIELD[field]]


def draw_life_events(rng: Generator, days: int) -> dict[str, Bools]:
    """On which days each of `constants.LIFE_EVENTS` goes on."""
    works_shifts = rng.random() < c.SHIFT_WORKER_SHARE
    events = {}
    for name, event in c.LIFE_EVENTS.items():
        per_day = event.per_year / YEAR_DAYS * (works_shifts or name != "night_shifts")
        starts = np.flatnonzero(rng.random(days) < per_day)
        events[name] = covered(days, starts, rng.integers(*event.days, len(starts), endpoint=True))
    return events


def onset_rate_ratio(events: dict[str, Bools]) -> Float64s:
    lost_sleep = events["travel"] | events["night_shifts"]
    return np.where(events["lapse"], c.LAPSE_RATE_RATIO, 1) * np.where(lost_sleep, c.LOST_SLEEP_RATE_RATIO, 1)


def draw_days(
    rng: Generator, calendar: Calendar, course: HiddenCourse, events: dict[str, Bools], site_phase_h: float
) -> DailyLife:
    days, fields = len(calendar), len(_FIELD)
    usual = np.array(c.USUAL) + np.array(c.BETWEEN_PATIENT_SD) * rng.standard_normal(fields).clip(-2.5, 2.5)
    usual[_FIELD["phase_h"]] += site_phase_h
    values = usual + _symptom_shifts(rng, course)
    values += np.array(c.DAY_TO_DAY_SD) * drift(rng, (days, fields), c.DAY_TO_DAY_MEMORY_DAYS)
    values += np.outer((np.arange(days) + calendar.first_day.weekday()) % 7 >= _SATURDAY, c.WEEKEND)
    for name, event in c.LIFE_EVENTS.items():
        values += np.outer(events[name][:days], event.shift)
    away = events["travel"][:days]
    trip = np.cumsum(np.diff(away.astype(int), prepend=0) == 1)
    values[:, _FIELD["phase_h"]] += away * rng.normal(0, c.TRAVEL_PHASE_SD_H, trip[-1] + 1)[trip]
    return DailyLife(values)


def _symptom_shifts(rng: Generator, course: HiddenCourse) -> Float64s:
    """Each patient has a signature: mild symptoms show only in some fields, an episode in all."""
    sizes = np.array([c.DEPRESSION, c.MANIA]) * rng.lognormal(0, c.SENSITIVITY_LOG_SD, (2, len(_FIELD)))
    if rng.random() < c.INSOMNIA_SHARE:
        sizes[0, _FIELD["sleep_h"]] *= -1
    shows = {group: rng.random() < share for group, share in c.SHOWS_EARLY.items()}
    early = np.array([shows[_GROUPS.get(field, "autonomic")] for field in _FIELD])
    return np.asarray(course.symptoms @ sizes * np.maximum(early, course.in_episode[:, None]))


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
