"""How each day goes: the patient's usual, moved by symptoms, by life events and by chance."""

from dataclasses import dataclass
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from numpy.random import Generator

from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.events import SELF_REPORT_ITEMS
from moodwatch.simulation import constants as c
from moodwatch.simulation.course import HiddenCourse
from moodwatch.simulation.noise import covered, drift
from moodwatch.times import YEAR_DAYS, local_time_us

_FIELD = {name: index for index, name in enumerate(c.Shift._fields)}
_GROUPS = {"sleep_h": "sleep", "phase_h": "sleep", "log_activity": "activity"} | dict.fromkeys(
    SELF_REPORT_ITEMS, "self_report"
)
_SATURDAY = 5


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
