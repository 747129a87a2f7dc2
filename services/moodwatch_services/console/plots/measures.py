"""The actogram, and the signals and daily measures against the patient's own baseline."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from math import isfinite
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.events import SELF_REPORT_ITEMS
from moodwatch.features import MEASURE_COLUMN, MEASURES, WEEK_DAYS
from moodwatch.times import HOUR_US, local_date, local_time_us
from moodwatch_services.console.plots.canvas import Canvas, round_ticks, stretches
from moodwatch_services.console.wording import MEASURE_TITLES, SIGNAL_TITLES, amount, clock, short_day
from moodwatch_services.console.wristband import (
    ACTIVITY_STEPS_PER_HOUR,
    SIGNAL_STEP_US,
    Night,
    Series,
    SignalWeek,
)

_SIGNAL_LIMIT_SD = 3.5


def actogram(nights: Sequence[Night]) -> Canvas:
    slept = (f"{short_day(n.day)}, {n.sleep_hours:.1f} hours" for n in nights if isfinite(n.sleep_hours))
    canvas = Canvas(f"Activity and sleep by night: {'; '.join(slept)}", (-12, 12), (len(nights), 0))
    canvas.x_ticks((hour, clock(hour)) for hour in range(-12, 13, 6))
    activity = np.nan_to_num([night.activity for night in nights])
    # A high quantile and not the maximum, or one run would flatten every other day.
    heights = (activity / max(np.quantile(activity, 0.98), 1)).clip(0, 1)
    edges_h = np.repeat(np.arange(activity.shape[1] + 1) / ACTIVITY_STEPS_PER_HOUR - 12, 2)
    for row, night in enumerate(nights):
        floor = row + 0.92
        for span_h in night.missing:
            canvas.box("missing", span_h, (row + 0.12, floor))
        for span_h in night.asleep:
            canvas.box("asleep", span_h, (row + 0.32, floor))
        canvas.area("activity", edges_h, floor - 0.8 * np.pad(np.repeat(heights[row], 2), 1))
        canvas.label("y-tick", -12, row + 0.55, f"{night.day:%a} {night.day.day}")
        hours = f"{night.sleep_hours:.1f} h" if isfinite(night.sleep_hours) else "n/a"
        canvas.label("row-total", 12, row + 0.55, hours)
    return canvas


def signal_plot(name: str, week: SignalWeek, zone: ZoneInfo) -> Canvas:
    values, is_imputed = np.array(week.values), np.array(week.imputed)
    edges_us = week.start_us + SIGNAL_STEP_US * np.arange(len(values) + 1)
    canvas = Canvas(
        f"{SIGNAL_TITLES[name]} over the last week, against the baseline",
        (edges_us[0], edges_us[-1]),
        (-_SIGNAL_LIMIT_SD, _SIGNAL_LIMIT_SD),
    )
    canvas.y_ticks([(-2, "\N{MINUS SIGN}2 SD"), (0, "usual"), (2, "+2 SD")])
    days = (local_date(week.start_us, zone) + timedelta(days=ahead) for ahead in range(WEEK_DAYS + 1))
    noons = ((local_time_us(day, zone) + 12 * HOUR_US, f"{day:%a}") for day in days)
    canvas.x_ticks(noon for noon in noons if edges_us[0] <= noon[0] <= edges_us[-1])
    canvas.box("usual", None, (-1, 1))
    for first, last in stretches(np.isnan(values)):
        canvas.box("missing", (edges_us[first], edges_us[last]))
    middles_us = edges_us[:-1] + SIGNAL_STEP_US // 2
    canvas.line("signal", middles_us, np.where(is_imputed, np.nan, values))
    for step in np.flatnonzero(is_imputed):
        canvas.mark("imputed", middles_us[step], values[step], "Imputed")
    return canvas


def daily_plot(name: str, series: Series) -> Canvas:
    measure, values = MEASURES[MEASURE_COLUMN[name]], np.array(series.values)
    days = [series.first_day + timedelta(days=ahead) for ahead in range(len(values))]

    written = partial(amount, measure=name)
    if name in SELF_REPORT_ITEMS:
        low, high, ticks = -6.0, 106.0, [0.0, 50.0, 100.0]
    else:
        extent = np.array([*values[np.isfinite(values)], *(series.usual or [])])
        margin = np.ptp(extent) * 0.1 or 0.5
        low, high = extent.min() - margin, extent.max() + margin
        ticks = [tick for tick in round_ticks(low, high) if tick >= 0 or measure.clock_time]
    latest = ", ".join(written(value) if isfinite(value) else "missing" for value in values[-WEEK_DAYS:])
    usually = f"Usually {written(series.usual[1])} to {written(series.usual[3])}." if series.usual else ""
    canvas = Canvas(
        f"{MEASURE_TITLES[name]}. {usually} The last seven days: {latest}.",
        (-0.5, len(days) - 0.5),
        (low, high),
    )
    canvas.y_ticks((tick, written(tick)) for tick in ticks)
    canvas.x_ticks((index, short_day(days[index])) for index in range(len(days) - 4, 0, -WEEK_DAYS))
    if series.usual:
        canvas.box("usual", None, (series.usual[1], series.usual[3]))
    # Today is still under way, so nothing is missing from it yet.
    for first, last in stretches(np.isnan(values[:-1])):
        canvas.box("missing", (first - 0.5, last - 0.5))
    canvas.line("trend", range(len(days)), values)
    for index in np.flatnonzero(np.isfinite(values)).tolist():
        value, shape = values[index], "measured"
        if series.usual and not series.usual[0] <= value <= series.usual[-1]:
            shape = "high" if value > series.usual[-1] else "low"
        canvas.mark(shape, index, value, f"{short_day(days[index])}: {written(value)}")
    return canvas
