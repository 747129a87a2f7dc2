"""A wristband's measures for each local day, and its rhythm. See docs/models/sleep-and-imputation.md."""

from collections.abc import Callable, Sequence
from datetime import date, timedelta
from math import nan
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.arrays import Float32s, Float64s, Int64s
from moodwatch.epochs import Epochs
from moodwatch.features.clock import EPOCHS_PER_DAY, EPOCHS_PER_HOUR, hourly_means, local_clock_us
from moodwatch.features.measures import RHYTHM_MEASURES, WRISTBAND_MEASURES
from moodwatch.features.sleep import find_rest, while_worn
from moodwatch.features.wristband_day import FIRST_DAY, WristbandDay, day_span_us
from moodwatch.times import DAY_US, EPOCH_US, floor_to, local_time_us, zone_named

if TYPE_CHECKING:
    import pandas as pd

    from moodwatch.signals import Cleaned

# Every hour of the clock must be seen on this many days, or a band left off at night would skew them all.
MIN_DAYS = 3
# Regularity compares each day with the next. It needs every hour of the clock, and this many pairs in all.
MIN_DAY_PAIRS = 1.5

# Row h averages the 5 or the 10 hours from hour h, around the clock.
_FIVE_HOURS, _TEN_HOURS = (((np.arange(24) - np.arange(24)[:, None]) % 24 < n) / n for n in (5, 10))
RHYTHM_DAYS = 7
# The columns that days.csv had in 0.1.0 keep their places, and newer measures follow them.
_FIRST_COLUMNS = (
    *("sleep_onset_h", "wake_h", "sleep_midpoint_h", "sleep_hours", "nap_hours", "sleep_efficiency"),
    *("activity_mean", "resting_hr_bpm", "activity_phase_h", "heart_rate_phase_h", "worn_hours"),
    *RHYTHM_MEASURES,
)
_COMPUTED = (*(measure.name for measure in WRISTBAND_MEASURES), "worn_hours", *RHYTHM_MEASURES)


def measure_rhythm(grid: Epochs, zone: ZoneInfo) -> Float32s:
    """`RHYTHM_MEASURES` over a dense grid of several days."""
    measures = np.full(len(RHYTHM_MEASURES), np.nan, np.float32)
    if not len(grid):
        return measures
    wall_us = local_clock_us(grid.start_us, zone)
    slot = (wall_us - wall_us.min() // DAY_US * DAY_US) // EPOCH_US
    days = int(slot.max()) // EPOCHS_PER_DAY + 1

    measures[0] = _sleep_regularity(grid, slot, days)
    hourly = hourly_means(while_worn(grid, "activity"), slot // EPOCHS_PER_HOUR, days * 24).reshape(days, 24)
    measures[1:] = _activity_rhythm(hourly)
    return measures


def _sleep_regularity(grid: Epochs, slot: Int64s, days: int) -> float:
    """From -100 to 100: how often the patient is in the same state, asleep or awake, a day later."""
    rest = find_rest(grid)
    state = np.zeros(days * EPOCHS_PER_DAY)
    state[slot[rest.seen]] = np.where(rest.asleep[rest.seen], 1, -1)
    agreement = (state[EPOCHS_PER_DAY:] * state[:-EPOCHS_PER_DAY]).reshape(days - 1, 24, EPOCHS_PER_HOUR)
    pairs = np.abs(agreement).sum(axis=(0, 2))
    if pairs.min() < EPOCHS_PER_HOUR / 2 or pairs.sum() < MIN_DAY_PAIRS * EPOCHS_PER_DAY:
        return nan
    # Each hour of the clock weighs the same, however often the band was off in it.
    return float(100 * np.mean(agreement.sum(axis=(0, 2)) / pairs))


def _activity_rhythm(hourly: Float64s) -> tuple[float, float, float]:
    seen = ~np.isnan(hourly)
    days_seen = seen.sum(axis=0)
    if days_seen.min() < MIN_DAYS:
        return nan, nan, nan
    average_day = np.where(seen, hourly, 0).sum(axis=0) / days_seen
    mean, variance = hourly[seen].mean(), hourly[seen].var()
    if variance <= (1e-6 * mean) ** 2:
        return nan, nan, nan

    stability = days_seen @ (average_day - mean) ** 2 / days_seen.sum() / variance
    steps = np.diff(hourly.ravel())
    steps = steps[~np.isnan(steps)]
    variability = steps @ steps / len(steps) / variance if len(steps) else nan
    least, most = (_FIVE_HOURS @ average_day).min(), (_TEN_HOURS @ average_day).max()
    return stability, variability, (most - least) / (most + least) if least >= 0 else nan


def measure_day(day: WristbandDay) -> Float32s:
    """The day's `WRISTBAND_MEASURES`."""
    return np.array([measure.value_of(day) for measure in WRISTBAND_MEASURES], np.float32)


def daily_table(epochs: "Cleaned | pd.DataFrame | Epochs", zone: str | ZoneInfo = "UTC") -> "pd.DataFrame":
    """Sleep, activity and heart rate for each local day that has epochs.

    Parameters
    ----------
    epochs
        What `moodwatch.clean` returns, or its `epochs`, or an `Epochs`.
    zone
        The IANA time zone in which days begin and end.

    Returns
    -------
    pandas.DataFrame
        `date`, the day's measures, and the rhythm of the week that ends with it. Names that end in `_h` are
        local clock hours from the day's midnight, and those in `_hours` are durations. NaN is not known.

    Examples
    --------
    >>> import pandas as pd
    >>> start = pd.date_range("2024-01-01", periods=288, freq="5min", tz="Europe/Oslo")
    >>> days = daily_table(pd.DataFrame({"start": start, "worn": 1, "activity": 30}), "Europe/Oslo")
    >>> days[["date", "activity_mean", "worn_hours"]]
             date  activity_mean  worn_hours
    0  2024-01-01           30.0        24.0
    """
    import pandas as pd  # scoring needs no pandas

    if not isinstance(epochs, Epochs):
        epochs = Epochs.from_frame(epochs if isinstance(epochs, pd.DataFrame) else epochs.epochs)
    zone = zone_named(zone) if isinstance(zone, str) else zone
    numbers = np.unique(local_clock_us(epochs.start_us, zone) // DAY_US).tolist() if len(epochs) else []
    return wristband_table(epochs.on_grid, [(FIRST_DAY + timedelta(number), zone) for number in numbers])


def wristband_table(
    grid_of: Callable[[int, int], Epochs], days: Sequence[tuple[date, ZoneInfo]]
) -> "pd.DataFrame":
    """`daily_table` for these days, each in its own zone. `grid_of` gives every epoch between two times."""
    import pandas as pd

    values = np.empty((len(days), len(_COMPUTED)), np.float32)
    for row, (day, zone) in zip(values, days, strict=True):
        start_us, end_us = day_span_us(day, zone)
        week_start_us = floor_to(local_time_us(day - timedelta(RHYTHM_DAYS - 1), zone), EPOCH_US)
        measured = WristbandDay(grid_of(start_us, end_us), day, zone, end_us)
        rhythm = measure_rhythm(grid_of(week_start_us, end_us), zone)
        row[:] = [*measure_day(measured), measured.worn_hours, *rhythm]
    table = pd.DataFrame(values, columns=_COMPUTED)[list(dict.fromkeys(_FIRST_COLUMNS + _COMPUTED))]
    table.insert(0, "date", pd.Series([day for day, _ in days], dtype=object))
    return table
