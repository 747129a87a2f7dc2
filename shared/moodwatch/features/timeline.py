"""A patient's epochs as they stood at a moment that only moves forward, and a day's measures from them."""

from dataclasses import dataclass
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.arrays import Float64s, Int64s
from moodwatch.epochs import Epochs
from moodwatch.features.baseline import SIGNALS, signal_moments
from moodwatch.features.days import measure_day
from moodwatch.features.measures import WRISTBAND_MEASURES
from moodwatch.features.units import NO_DEVICE
from moodwatch.features.wristband_day import WristbandDay, day_span_us
from moodwatch.signals import STILLNESS_REACH_US, mask_long_stillness
from moodwatch.times import EPOCH_US, MAX_TIME_US, ceil_to, local_time_us

REACH_US = ceil_to(STILLNESS_REACH_US, EPOCH_US)
_SKIN_SIGNALS = [not name.startswith("activity") for name in SIGNALS]


@dataclass(frozen=True)
class MeasuredDay:
    measures: Float64s
    signal_moments: Float64s
    intensity: float  # activity in a minute of movement
    arrived_us: int  # when its first epoch became usable, or 0 without one

    @property
    def device(self) -> int:
        """Tells a wristband, which senses the skin, from an actigraph."""
        has_signal = self.signal_moments[0] > 0
        return int(has_signal[_SKIN_SIGNALS].any()) if has_signal.any() else NO_DEVICE


UNWORN_DAY = MeasuredDay(np.full(len(WRISTBAND_MEASURES), np.nan), np.zeros((3, len(SIGNALS))), np.nan, 0)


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
        self._first_usable_us = np.full(len(self._current), MAX_TIME_US)

    def advance(self, time_us: int) -> int:
        """Returns the time from which the `grid` may have changed."""
        self._now_us = time_us
        arrived = slice(self._entered, int(np.searchsorted(self._usable_from_us, time_us, "right")))
        self._entered = arrived.stop
        if arrived.start == arrived.stop:
            return MAX_TIME_US
        start_us, newest = np.unique(self._versions.start_us[arrived][::-1], return_index=True)
        rows = np.searchsorted(self._current.start_us, start_us)
        self._current.values[rows] = self._versions.values[arrived][::-1][newest]
        every_row = np.searchsorted(self._current.start_us, self._versions.start_us[arrived])
        np.minimum.at(self._first_usable_us, every_row, self._usable_from_us[arrived])
        return int(start_us[0]) - REACH_US

    @property
    def awaited_us(self) -> Int64s:
        """The start of each version that is not usable yet."""
        return self._versions.start_us[self._entered :]

    def grid(self, start_us: int, end_us: int) -> Epochs:
        wide = self._current.on_grid(start_us - REACH_US, end_us + REACH_US)
        return mask_long_stillness(wide).on_grid(start_us, end_us)

    def has_rows(self, start_us: int, end_us: int) -> bool:
        return self._arrived_us(start_us, end_us) > 0

    def day(self, day: date, zone: ZoneInfo) -> MeasuredDay:
        start_us, end_us = day_span_us(day, zone)
        if not self.has_rows(start_us, end_us):
            return UNWORN_DAY
        grid = self.grid(start_us, end_us)
        midnights = [ceil_to(local_time_us(day + timedelta(days=ahead), zone), EPOCH_US) for ahead in (0, 1)]
        worn = WristbandDay(grid, day, zone, self._now_us)
        return MeasuredDay(
            measure_day(worn).astype(np.float64),
            signal_moments(grid.on_grid(*midnights)),
            worn.intensity,
            self._arrived_us(*midnights),
        )

    def _arrived_us(self, start_us: int, end_us: int) -> int:
        first, last = np.searchsorted(self._current.start_us, [start_us, end_us])
        return int(self._first_usable_us[first:last].min(initial=MAX_TIME_US)) % MAX_TIME_US
