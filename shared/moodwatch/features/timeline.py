"""A patient's epochs as they stood at one moment, which only moves forward."""

from dataclasses import dataclass
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.arrays import Float64s, Int64s
from moodwatch.epochs import Epochs
from moodwatch.features.baseline import SIGNALS, signal_moments
from moodwatch.features.days import measure_day
from moodwatch.features.measures import WRISTBAND_MEASURES
from moodwatch.features.wristband_day import WristbandDay, day_span_us
from moodwatch.signals import STILLNESS_REACH_US, mask_long_stillness
from moodwatch.times import EPOCH_US, ceil_to, local_time_us

REACH_US = ceil_to(STILLNESS_REACH_US, EPOCH_US)


@dataclass(frozen=True)
class MeasuredDay:
    measures: Float64s
    signal_moments: Float64s


_MeasuredDays = dict[tuple[date, ZoneInfo], tuple[int, int, MeasuredDay]]  # each with its span
UNWORN_DAY = MeasuredDay(np.full(len(WRISTBAND_MEASURES), np.nan), np.zeros((3, len(SIGNALS))))


class Timeline:
    def __init__(self, versions: Epochs, known_at_us: Int64s) -> None:
        usable_from_us = np.maximum(known_at_us, versions.start_us + EPOCH_US)
        # Content breaks ties, so that the order of the rows cannot matter.
        content = versions.values.view(np.uint32).sum(axis=1, dtype=np.int64)
        order = np.lexsort((content, known_at_us, usable_from_us))
        self._versions = Epochs(versions.start_us[order], versions.values[order])
        self._usable_from_us = usable_from_us[order]
        self._entered = 0
        self._now_us = 0
        self._current = Epochs.masked(np.unique(versions.start_us))
        self._is_known = np.zeros(len(self._current), bool)
        # Only the days asked for at one moment are kept for the next, so that the years do not pile up.
        self._days: _MeasuredDays = {}
        self._earlier_days: _MeasuredDays = {}

    def advance(self, time_us: int) -> None:
        self._now_us = time_us
        self._days, self._earlier_days = {}, self._days
        arrived = slice(self._entered, int(np.searchsorted(self._usable_from_us, time_us, "right")))
        self._entered = arrived.stop
        if arrived.start == arrived.stop:
            return
        start_us, newest = np.unique(self._versions.start_us[arrived][::-1], return_index=True)
        rows = np.searchsorted(self._current.start_us, start_us)
        self._current.values[rows] = self._versions.values[arrived][::-1][newest]
        self._is_known[rows] = True
        first_us, last_us = int(start_us[0]) - REACH_US, int(start_us[-1]) + REACH_US
        self._earlier_days = {
            key: kept for key, kept in self._earlier_days.items() if kept[1] <= first_us or last_us < kept[0]
        }

    def grid(self, start_us: int, end_us: int) -> Epochs:
        wide = self._current.on_grid(start_us - REACH_US, end_us + REACH_US)
        return mask_long_stillness(wide).on_grid(start_us, end_us)

    def has_rows(self, start_us: int, end_us: int) -> bool:
        first, last = np.searchsorted(self._current.start_us, [start_us, end_us])
        return bool(self._is_known[first:last].any())

    def day(self, day: date, zone: ZoneInfo) -> MeasuredDay:
        if cached := self._days.get((day, zone)) or self._earlier_days.get((day, zone)):
            self._days[day, zone] = cached
            return cached[2]
        start_us, end_us = day_span_us(day, zone)
        if not self.has_rows(start_us, end_us):
            measured = UNWORN_DAY
        else:
            grid = self.grid(start_us, end_us)
            midnights = (
                ceil_to(local_time_us(day + timedelta(days=ahead), zone), EPOCH_US) for ahead in (0, 1)
            )
            measured = MeasuredDay(
                measure_day(WristbandDay(grid, day, zone, self._now_us)).astype(np.float64),
                signal_moments(grid.on_grid(*midnights)),
            )
        if end_us <= self._now_us:
            self._days[day, zone] = start_us, end_us, measured
        return measured
