"""A patient's charts: risk over time, the actogram, and signals and daily measures by their baseline."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from functools import partial
from math import isfinite
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.events import SELF_REPORT_ITEMS, Alert, Episode, Scale, Score
from moodwatch.features import MEASURE_COLUMN, MEASURES, WEEK_DAYS
from moodwatch.times import DAY_US, HOUR_US, local_date, local_time_us, short_day, to_us
from moodwatch_services.console.plots.canvas import Canvas, round_ticks, stretches
from moodwatch_services.console.ratings import RATINGS_SHOWN
from moodwatch_services.console.wording import (
    MEASURE_TITLES,
    SIGNAL_TITLES,
    alert_title,
    amount,
    clock,
    day,
)
from moodwatch_services.console.wristband import (
    ACTIVITY_STEPS_PER_HOUR,
    SIGNAL_STEP_US,
    Night,
    Series,
    SignalWeek,
)

_MOST_TICKS = 6
_LONGEST_JOIN_US = 8 * DAY_US  # weekly scores are joined up, and those around a discharge are not
_SIGNAL_LIMIT_SD = 3.5


def risk_plots(
    scores: Sequence[Score],
    alerts: Sequence[Alert],
    episodes: Sequence[Episode],
    assumed_ends: Mapping[str, datetime],
    span_us: tuple[int, int],
    zone: ZoneInfo,
) -> dict[str, Canvas]:
    """By scale, the latest first: a ranking and a probability cannot share an axis."""
    plots: dict[str, Canvas] = {}
    for scale in dict.fromkeys(score.risk_scale for score in reversed(scores)):
        canvas = plots[scale] = _scores_plot([s for s in scores if s.risk_scale == scale], span_us, zone)
        top = canvas.y_range[1]
        for episode in episodes:
            end = assumed_ends.get(episode.episode_id, episode.end)
            start_us, end_us = to_us(episode.start), to_us(end) if end else span_us[1]
            title = f"{episode.polarity.capitalize()} episode from {day(episode.start, zone)}"
            canvas.box("episode", (start_us, end_us), title=title)
            canvas.mark("began", start_us, top, title)
        for alert in alerts:
            if alert.kind == "onset" and (alert.raised_by or alert.risk_scale == scale):
                for opening in alert.openings:
                    title = alert_title(alert) if opening.round == 1 else "Opened again"
                    # A limit's alert says nothing of the risk, so it has no place on that axis.
                    height = top if opening.limits else opening.onset_risk or top
                    canvas.mark("alert", to_us(opening.time), height, f"{title}, {day(opening.time, zone)}")
    return plots


def _scores_plot(scores: Sequence[Score], span_us: tuple[int, int], zone: ZoneInfo) -> Canvas:
    is_probability = scores[0].risk_scale == "probability"
    times_us = np.array([to_us(score.time) for score in scores])
    risks, sds, thresholds = np.array(
        [(score.onset_risk, score.onset_risk_sd, score.alert_threshold) for score in scores], np.float64
    ).T
    highest = np.nanmax([*(risks + np.nan_to_num(sds)), 1.5 * thresholds.max(), 0.01])
    top = min(1.12 * highest, 1) if is_probability else 1
    scale = "probability of an onset within seven days" if is_probability else "ranking, not a probability"
    canvas = Canvas(f"Risk over time, as a {scale}", span_us, (0, top))
    canvas.y_ticks((y, f"{100 * y:g}%" if is_probability else f"{y:g}") for y in round_ticks(0, top, 5))
    canvas.x_ticks(_date_ticks(span_us, zone))

    for first, last in stretches(np.isnan(risks)):
        canvas.box("missing", (times_us[first] - DAY_US // 2, times_us[last - 1] + DAY_US // 2))
    canvas.line("threshold", np.repeat(times_us, 2)[1:], np.repeat(thresholds, 2)[:-1])
    breaks = np.flatnonzero(np.diff(times_us) > _LONGEST_JOIN_US) + 1
    xs, ys, spreads = (np.insert(column.astype(float), breaks, np.nan) for column in (times_us, risks, sds))
    canvas.band("spread", xs, ys - spreads, ys + spreads)
    canvas.line("risk", xs, ys)
    for score, time_us in zip(scores, times_us.tolist(), strict=True):
        if score.status == "review":
            canvas.mark("abstained", time_us, score.onset_risk or 0, f"Abstained, {day(score.time, zone)}")
    return canvas


def _date_ticks(
    span_us: tuple[int, int], zone: ZoneInfo, most: int = _MOST_TICKS
) -> Iterator[tuple[int, str]]:
    first, last = (local_date(time_us, zone) for time_us in span_us)
    days = [first + timedelta(days=ahead) for ahead in range(1, (last - first).days + 1)]
    firsts = [date_ for date_ in days if date_.day == 1]
    by_month = len(firsts) > 3
    ticks: list[date] = firsts if by_month else days[(len(days) - 1) % 7 :: 7] or days
    for tick in ticks[:: -(-len(ticks) // most) or 1]:
        yield (
            local_time_us(tick, zone),
            f"{tick:%b \N{RIGHT SINGLE QUOTATION MARK}%y}" if by_month else short_day(tick),
        )


def rating_plot(
    scale: Scale, rated: Sequence[tuple[datetime, float]], limit: float | None, now_us: int, zone: ZoneInfo
) -> Canvas:
    """`rated` are times and points, oldest first."""
    rated = rated[-RATINGS_SHOWN:]
    times_us, points = [to_us(time) for time, _ in rated], [points for _, points in rated]
    first_us, last_us = min(times_us[0], now_us - 28 * DAY_US), max(times_us[-1], now_us)
    margin_us, top = (last_us - first_us) // 25, max(scale.top, *points)
    titles = [f"{day(time, zone)}: {points:g}" for time, points in rated]
    span_us = first_us - margin_us, last_us + margin_us
    canvas = Canvas(f"{scale.title}. The latest: {'; '.join(titles[-5:])}.", span_us, (0, top))
    canvas.y_ticks((y, f"{y:g}") for y in (0, scale.severe, top) if y in (0, top) or y < 0.88 * top)
    canvas.x_ticks(_date_ticks((first_us, last_us), zone, most=4))
    canvas.box("usual", None, (0, scale.raised))
    canvas.box("episode-range", None, (scale.episode, scale.severe))
    canvas.box("severe", None, (scale.severe, top))
    if limit is not None:
        canvas.line("threshold", span_us, (limit, limit))
    canvas.line("trend", times_us, points)
    for time_us, value, title in zip(times_us, points, titles, strict=True):
        canvas.mark("high" if limit is not None and value >= limit else "measured", time_us, value, title)
    return canvas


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
