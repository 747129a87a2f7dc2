"""A patient's latest epochs and days beside their baseline, by the same steps that the scorer takes."""

from dataclasses import dataclass
from datetime import date, timedelta
from math import nan
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import ArrayLike
from sqlalchemy import Connection

from moodwatch.arrays import Bools, Int64s
from moodwatch.epochs import Epochs
from moodwatch.features import (
    EPOCHS_PER_DAY,
    EPOCHS_PER_HOUR,
    MEASURE_COLUMN,
    MEASURES,
    REACH_US,
    RECORDED_MEASURES,
    SIGNALS,
    WEEK_US,
    Chart,
    Measure,
    Timeline,
    day_span_us,
    find_rest,
    impute,
    local_clock_us,
    signal_matrix,
    while_worn,
)
from moodwatch.store.data import SNAPSHOT_DAYS, Snapshot, read_epochs
from moodwatch.times import DAY_US, EPOCH_US, HOUR_US, floor_to, local_date, local_time_us
from moodwatch_services.console.plots.canvas import stretches
from moodwatch_services.console.wording import SIGNAL_TITLES

_IN_CHART = [measure.name for measure in RECORDED_MEASURES]
NIGHTS = 14
ACTIVITY_STEPS_PER_HOUR = 4
_EPOCHS_PER_SIGNAL_STEP = 6
SIGNAL_STEP_US = _EPOCHS_PER_SIGNAL_STEP * EPOCH_US

Hours = tuple[float, float]


@dataclass(frozen=True)
class Series:
    """In the measure's own unit, with NaN for a day that lacks it."""

    first_day: date
    values: list[float]
    # The baseline's centre, with one and two standard deviations to either side, in rising order.
    usual: list[float] | None


def daily_series(chart: Chart, snapshot: Snapshot, now_us: int) -> dict[str, Series]:
    """Of the measures that the patient has, or used to have."""
    today = local_date(now_us, chart.profile.zone)
    days = [today - timedelta(days=back) for back in reversed(range(SNAPSHOT_DAYS))]
    # The wristband's measures are as of the last score, and the rest as of now.
    rows = [
        snapshot.days.get(day, {}) | dict(zip(_IN_CHART, chart.measures_on(day), strict=True)) for day in days
    ]
    series = {}
    for measure in MEASURES:
        values = np.array([row.get(measure.name, nan) for row in rows])
        usual = _usual(measure, snapshot)
        if usual and measure.clock_time:
            values = usual[2] + (values - usual[2] + 12) % 24 - 12
        if usual or np.isfinite(values).any():
            series[measure.name] = Series(days[0], values.round(2).tolist(), usual)
    return series


def _usual(measure: Measure, snapshot: Snapshot) -> list[float] | None:
    if measure.name not in snapshot.daily_baselines:
        return None
    centre, sd = snapshot.daily_baselines[measure.name]
    levels = centre + sd * np.arange(-2, 3)
    usual: list[float] = (np.expm1(levels) if measure.logarithmic else levels).round(2).tolist()
    return usual


@dataclass(frozen=True)
class Night:
    """From noon on the day before to noon on `day`. Hours count from the midnight between them."""

    day: date
    sleep_hours: float
    activity: list[float]  # every quarter of an hour
    asleep: list[Hours]
    missing: list[Hours]


@dataclass(frozen=True)
class SignalWeek:
    """Half-hourly means, in standard deviations from the baseline. Shares are of five-minute epochs."""

    start_us: int
    values: list[float]  # NaN where missing
    imputed: list[bool]
    measured_share: float
    imputed_share: float


@dataclass(frozen=True)
class Wristband:
    latest_us: int
    worn_share: float  # of the last seven days
    nights: list[Night]
    signals: dict[str, SignalWeek]  # those that have a baseline


def read_wristband(db: Connection, chart: Chart, snapshot: Snapshot, now_us: int) -> Wristband | None:
    """None if nothing has come in all of the nights shown."""
    zone = chart.profile.zone
    last_day = local_date(now_us + 12 * HOUR_US, zone)
    days = [last_day - timedelta(days=back) for back in reversed(range(NIGHTS))]
    from_us = day_span_us(days[0], chart.zone_on(days[0]))[0] - REACH_US
    versions, known_at_us = read_epochs(db, chart.profile.patient_id, from_us, now_us)
    if not len(versions):
        return None
    timeline = Timeline(versions, known_at_us)
    timeline.advance(now_us)
    end_us = floor_to(now_us, SIGNAL_STEP_US)
    week = timeline.grid(end_us - WEEK_US, end_us)
    is_worn = np.where(np.isnan(week["worn"]), np.isfinite(week["activity"]), week["worn"])
    return Wristband(
        latest_us=min(int(versions.start_us[-1]) + EPOCH_US, now_us),
        worn_share=float(is_worn.mean()),
        nights=[_night(timeline, day, chart.zone_on(day), now_us) for day in days],
        signals=_signals(week, snapshot),
    )


def warm_up() -> None:
    """Loads the compiled loops, which would otherwise hold up the first page."""
    day = Epochs.masked(np.arange(EPOCHS_PER_DAY, dtype=np.int64) * EPOCH_US)
    day.values[1:] = np.arange(1, EPOCHS_PER_DAY)[:, None] % 7
    find_rest(day)
    impute(signal_matrix(day))


def _night(timeline: Timeline, day: date, zone: ZoneInfo, now_us: int) -> Night:
    grid = timeline.grid(*day_span_us(day, zone))
    midnight_us = local_time_us(day, ZoneInfo("UTC"))
    clock_h = (local_clock_us(grid.start_us, zone) - midnight_us) / HOUR_US
    shown = (np.abs(clock_h + 1e-9) < 12) & (grid.start_us + EPOCH_US <= now_us)
    rest, activity = find_rest(grid), while_worn(grid, "activity")

    def spans(flags: Bools) -> list[Hours]:
        ends_h = ((clock_h[first], clock_h[last - 1]) for first, last in stretches(flags & shown))
        return [(round(first_h, 2), round(last_h + 1 / EPOCHS_PER_HOUR, 2)) for first_h, last_h in ends_h]

    seen, steps = shown & np.isfinite(activity), DAY_US // HOUR_US * ACTIVITY_STEPS_PER_HOUR
    step = ((clock_h[seen] + 12) * ACTIVITY_STEPS_PER_HOUR).astype(np.int64)
    return Night(
        day=day,
        sleep_hours=float(timeline.day(day, zone).measures[MEASURE_COLUMN["sleep_hours"]]),
        activity=_means(np.bincount(step, activity[seen], steps), np.bincount(step, minlength=steps)),
        asleep=spans(rest.asleep),
        missing=spans(~rest.seen),
    )


def _signals(week: Epochs, snapshot: Snapshot) -> dict[str, SignalWeek]:
    signals, matrix = {}, signal_matrix(week)
    for name in filter(snapshot.signal_baselines.__contains__, SIGNAL_TITLES):
        centre, sd = snapshot.signal_baselines[name]
        z = (matrix[:, [SIGNALS.index(name)]] - np.float32(centre)) / np.float32(sd)
        filled = impute(z)
        values, is_imputed, is_measured = (
            column.reshape(-1, _EPOCHS_PER_SIGNAL_STEP)
            for column in (filled.values, filled.imputed, np.isfinite(z))
        )
        signals[name] = SignalWeek(
            start_us=int(week.start_us[0]),
            values=_means(np.nansum(values, axis=1, dtype=np.float64), np.isfinite(values).sum(axis=1)),
            imputed=(is_imputed.sum(axis=1) > is_measured.sum(axis=1)).tolist(),
            measured_share=float(is_measured.mean()),
            imputed_share=float(is_imputed.mean()),
        )
    return signals


def _means(sums: ArrayLike, counts: Int64s) -> list[float]:
    means: list[float] = (np.asarray(sums) / np.where(counts > 0, counts, np.nan)).round(2).tolist()
    return means
