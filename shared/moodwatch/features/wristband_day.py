"""One local day of a wristband's epochs, with what several daily measures need worked out once."""

from datetime import date, time, timedelta
from math import nan
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.arrays import Float32s, Float64s
from moodwatch.epochs import Epochs
from moodwatch.features.clock import EPOCHS_PER_HOUR, hourly_means, local_clock_us
from moodwatch.features.sleep import NIGHT_H, find_rest, measure_sleep, stillness_of, while_worn
from moodwatch.times import DAY_US, EPOCH_US, HOUR_US, ceil_to, floor_to, local_time_us

# A measure of the whole day needs data in this many of its hours, which a day without its night lacks.
MIN_DAY_HOURS = 18
FIRST_DAY = date(1970, 1, 1)

_DAY = timedelta(days=1)


def day_span_us(day: date, zone: ZoneInfo) -> tuple[int, int]:
    """All that the day's measures depend on: from noon on the day before to the day's end."""
    start_us, end_us = local_time_us(day - _DAY, zone, time(12)), local_time_us(day + _DAY, zone)
    return floor_to(start_us, EPOCH_US), ceil_to(end_us, EPOCH_US)


class WristbandDay:
    """What a daily measure of the wristband is computed from.

    Attributes
    ----------
    epochs
        Every five minutes from noon on the day before to the day's end. Those still to come are masked.
    clock_h
        When each epoch starts, in local clock hours from the day's midnight.
    today
        Which epochs lie in the day itself.
    rest, sleep
        Which epochs are rest, and the day's main sleep and naps.
    """

    def __init__(self, grid: Epochs, day: date, zone: ZoneInfo, now_us: int) -> None:
        """`grid` is dense over `day_span_us`. Only the epochs that ended by `now_us` are used."""
        epochs_so_far = int(np.searchsorted(grid.start_us, now_us - EPOCH_US, "right"))
        if epochs_so_far < len(grid):
            grid = Epochs(grid.start_us, grid.values.copy())
            grid.values[epochs_so_far:] = np.nan
        self.epochs = grid
        self.clock_h = (local_clock_us(grid.start_us, zone) - (day - FIRST_DAY).days * DAY_US) / HOUR_US
        self.today = (self.clock_h >= 0) & (self.clock_h < 24)
        self.rest = find_rest(grid)
        self.sleep = measure_sleep(self.rest, self.clock_h, epochs_so_far)
        self._hour = self.clock_h[self.today].astype(np.int64)
        self._worn: dict[str, Float32s] = {}
        self._hourly: dict[str, Float64s | None] = {}

    def while_worn(self, feature: str) -> Float32s:
        """One of `FEATURES` for each epoch, and NaN wherever the band was mostly off the wrist."""
        if feature not in self._worn:
            self._worn[feature] = while_worn(self.epochs, feature)
        return self._worn[feature]

    def hourly(self, feature: str) -> Float64s | None:
        """The mean, or NaN, in each of the day's 24 hours. None if too few hours have one."""
        if feature not in self._hourly:
            means = hourly_means(self.while_worn(feature)[self.today], self._hour, 24)
            self._hourly[feature] = means if np.count_nonzero(~np.isnan(means)) >= MIN_DAY_HOURS else None
        return self._hourly[feature]

    def resting_level(self, feature: str) -> float:
        """The lower quartile in the main sleep or, failing that, in the night."""
        main, night = self.sleep.main, (self.clock_h >= NIGHT_H[0]) & (self.clock_h < NIGHT_H[1])
        for stretch, min_hours in ((slice(main.first, main.last) if main else slice(0), 2), (night, 4)):
            readings = self.while_worn(feature)[stretch]
            readings = np.sort(readings[~np.isnan(readings)])
            if len(readings) >= min_hours * EPOCHS_PER_HOUR:
                return float(readings[len(readings) // 4])
        return nan

    @property
    def intensity(self) -> float:
        """The activity in a minute of movement, which depends far more on the device than on the day."""
        activity, moving = self.while_worn("activity"), 1 - stillness_of(self.epochs)
        counted = self.today & np.isfinite(activity)
        moving_epochs = float(moving[counted].sum())
        return float(activity[counted].sum()) / moving_epochs if moving_epochs >= EPOCHS_PER_HOUR else nan

    @property
    def is_mostly_seen(self) -> bool:
        return bool(np.count_nonzero(self.rest.seen[self.today]) >= MIN_DAY_HOURS * EPOCHS_PER_HOUR)

    @property
    def worn_hours(self) -> float:
        return float(np.fmax(self.epochs["worn"][self.today], 0).sum() / EPOCHS_PER_HOUR)
