"""Sleep, activity and heart rate for each local day. See docs/models/sleep-and-imputation.md."""

from datetime import date, time, timedelta
from math import nan
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.arrays import Float32s, Float64s
from moodwatch.epochs import Epochs
from moodwatch.features.clock import EPOCHS_PER_HOUR, hourly_means, local_clock_us
from moodwatch.features.rest import find_rest, while_worn
from moodwatch.features.rhythm import RHYTHM_MEASURES, measure_rhythm, peak_hour
from moodwatch.features.sleep import NIGHT_H, Period, measure_sleep
from moodwatch.times import DAY_US, EPOCH_US, HOUR_US, ceil_to, floor_to, local_time_us

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["DAY_MEASURES", "RHYTHM_MEASURES", "daily_table", "day_span_us", "measure_day", "measure_rhythm"]

# Names that end in _h are local clock hours from the day's midnight; those in _hours are durations.
DAY_MEASURES: tuple[str, ...] = (
    "sleep_onset_h",
    "wake_h",
    "sleep_midpoint_h",
    "sleep_hours",
    "nap_hours",
    "sleep_efficiency",
    "activity_mean",
    "resting_hr_bpm",
    "activity_phase_h",
    "heart_rate_phase_h",
    "worn_hours",
)
# A measure of the whole day needs data in this many of its hours, which a day without its night lacks.
MIN_DAY_HOURS = 18
RHYTHM_DAYS = 7

_DAY = timedelta(days=1)
_FIRST_DAY = date(1970, 1, 1)


def day_span_us(day: date, zone: ZoneInfo) -> tuple[int, int]:
    """All that the day's measures depend on: from noon on the day before to the day's end."""
    start_us, end_us = local_time_us(day - _DAY, zone, time(12)), local_time_us(day + _DAY, zone)
    return floor_to(start_us, EPOCH_US), ceil_to(end_us, EPOCH_US)


def measure_day(grid: Epochs, day: date, zone: ZoneInfo, now_us: int) -> Float32s:
    """`DAY_MEASURES` from the dense grid over `day_span_us`, using only epochs that ended by `now_us`."""
    epochs_so_far = int(np.searchsorted(grid.start_us, now_us - EPOCH_US, "right"))
    if epochs_so_far < len(grid):
        grid = Epochs(grid.start_us, grid.values.copy())
        grid.values[epochs_so_far:] = np.nan
    clock_h = (local_clock_us(grid.start_us, zone) - (day - _FIRST_DAY).days * DAY_US) / HOUR_US
    today = (clock_h >= 0) & (clock_h < 24)
    hour = clock_h[today].astype(np.int64)

    rest = find_rest(grid)
    sleep = measure_sleep(rest, clock_h, epochs_so_far)
    heart_rate_bpm = while_worn(grid, "heart_rate_bpm")
    hourly_activity = hourly_means(while_worn(grid, "activity")[today], hour, 24)
    hourly_heart_rate = hourly_means(heart_rate_bpm[today], hour, 24)
    activity_seen, heart_rate_seen = ~np.isnan(hourly_activity), ~np.isnan(hourly_heart_rate)
    whole_activity, whole_heart_rate = (
        seen.sum() >= MIN_DAY_HOURS for seen in (activity_seen, heart_rate_seen)
    )
    whole_rest = np.count_nonzero(rest.seen[today]) >= MIN_DAY_HOURS * EPOCHS_PER_HOUR

    measures = {
        "sleep_onset_h": sleep.onset_h,
        "wake_h": sleep.wake_h,
        "sleep_midpoint_h": (sleep.onset_h + sleep.wake_h) / 2,
        "sleep_hours": sleep.hours,
        "nap_hours": sleep.nap_hours if whole_rest else nan,
        "sleep_efficiency": sleep.efficiency,
        "activity_mean": hourly_activity[activity_seen].mean() if whole_activity else nan,
        "resting_hr_bpm": _resting_heart_rate_bpm(heart_rate_bpm, clock_h, sleep.main),
        # The logarithm keeps one hour at the gym from setting the phase of the day.
        "activity_phase_h": peak_hour(np.log1p(np.maximum(hourly_activity, 0))) if whole_activity else nan,
        "heart_rate_phase_h": peak_hour(hourly_heart_rate) if whole_heart_rate else nan,
        "worn_hours": np.fmax(grid["worn"][today], 0).sum() / EPOCHS_PER_HOUR,
    }
    return np.array([measures[name] for name in DAY_MEASURES], np.float32)


def daily_table(epochs: Epochs, zone: ZoneInfo) -> "pd.DataFrame":
    """A row for each local day that has epochs: its `date`, its measures, and the trailing week's rhythm."""
    import pandas as pd  # scoring needs no pandas

    day_numbers = np.unique(local_clock_us(epochs.start_us, zone) // DAY_US).tolist() if len(epochs) else []
    days = [_FIRST_DAY + number * _DAY for number in day_numbers]
    values = np.empty((len(days), len(DAY_MEASURES) + len(RHYTHM_MEASURES)), np.float32)
    for row, day in zip(values, days, strict=True):
        start_us, end_us = day_span_us(day, zone)
        week_start_us = floor_to(local_time_us(day - (RHYTHM_DAYS - 1) * _DAY, zone), EPOCH_US)
        row[: len(DAY_MEASURES)] = measure_day(epochs.on_grid(start_us, end_us), day, zone, end_us)
        row[len(DAY_MEASURES) :] = measure_rhythm(epochs.on_grid(week_start_us, end_us), zone)
    table = pd.DataFrame(values, columns=[*DAY_MEASURES, *RHYTHM_MEASURES])
    table.insert(0, "date", pd.Series(days, dtype=object))
    return table


def _resting_heart_rate_bpm(heart_rate_bpm: Float32s, clock_h: Float64s, main: Period | None) -> float:
    """The lower quartile in the main sleep or, failing that, in the night."""
    night = (clock_h >= NIGHT_H[0]) & (clock_h < NIGHT_H[1])
    for stretch, min_hours in ((slice(main.first, main.last) if main else slice(0), 2), (night, 4)):
        readings = heart_rate_bpm[stretch]
        readings = np.sort(readings[~np.isnan(readings)])
        if len(readings) >= min_hours * EPOCHS_PER_HOUR:
            return float(readings[len(readings) // 4])
    return nan
