"""Risk over time, with its uncertainty, and with alerts and episodes marked."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.events import Alert, Episode, Score
from moodwatch.times import DAY_US, local_date, local_time_us, to_us
from moodwatch_services.console.plots.canvas import Canvas, round_ticks, stretches
from moodwatch_services.console.wording import alert_title, day, short_day

_MOST_TICKS = 6
_LONGEST_JOIN_US = 8 * DAY_US  # weekly scores are joined up, and those around a discharge are not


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
                title = f"{alert_title(alert)}, {day(alert.time, zone)}"
                canvas.mark("alert", to_us(alert.time), alert.onset_risk or top, title)
                for step in alert.history:
                    if step.onset_risk is not None:
                        title = f"Opened again, {day(step.time, zone)}"
                        canvas.mark("alert", to_us(step.time), step.onset_risk, title)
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


def _date_ticks(span_us: tuple[int, int], zone: ZoneInfo) -> Iterator[tuple[int, str]]:
    first, last = (local_date(time_us, zone) for time_us in span_us)
    days = [first + timedelta(days=ahead) for ahead in range(1, (last - first).days + 1)]
    firsts = [date_ for date_ in days if date_.day == 1]
    by_month = len(firsts) > 3
    ticks: list[date] = firsts if by_month else days[(len(days) - 1) % 7 :: 7] or days
    for tick in ticks[:: -(-len(ticks) // _MOST_TICKS) or 1]:
        yield (
            local_time_us(tick, zone),
            f"{tick:%b \N{RIGHT SINGLE QUOTATION MARK}%y}" if by_month else short_day(tick),
        )
