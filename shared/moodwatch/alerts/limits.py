"""Which safety limits a patient has passed. They need no baseline and no model.

A limit stays passed for a week after the last value beyond it, so that one which wavers is one alert.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from math import ceil, log
from operator import attrgetter
from typing import cast
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.events import (
    LIMITS,
    SCALES,
    SELF_HARM,
    Assessment,
    Breach,
    Direction,
    LimitName,
    Limits,
    Scale,
)
from moodwatch.features import MEASURE_COLUMN, MEASURES, WEEK_DAYS, EpisodeSpans, Week, state_of, tell_values
from moodwatch.times import day_in_words, from_us, local_date, to_us

MIN_SHORT_NIGHTS = 2
# A tracker that is worn for part of the night reports short sleep. So a run must be this rare for the wearer.
_CHANCE_OF_A_USUAL_RUN = 0.001
_NIGHTS_IF_SELDOM_WORN = 4  # on most days without a night; the short ones are then often naps
MIN_EXTREME_DAYS = 3
_APART_DAYS = 5  # two self-reports this far apart make a run too
_WEEK = timedelta(days=WEEK_DAYS)
_RATING_STANDS = timedelta(days=35)  # so a monthly one holds until the next
_RISE_REACH = timedelta(days=90)
_MOST_VALUES_TOLD = 5

_SLEEP = "sleep_hours", "summary_sleep_hours"
_EXTREMES: dict[LimitName, tuple[str, int, Direction]] = {
    "low_mood": ("mood", -1, "depressive"),
    "high_mood": ("mood", 1, "manic"),
    "depressive": ("depressive", 1, "depressive"),
    "manic": ("manic", 1, "manic"),
    "irritability": ("irritability", 1, "manic"),
}
# The way in which each measure moves when an episode deepens.
_WORSENING: dict[Direction, dict[str, int]] = {
    "depressive": {**dict.fromkeys(_SLEEP, 1), "mood": -1, "depressive": 1, "energy": -1},
    "manic": {**dict.fromkeys(_SLEEP, -1), "mood": 1, "manic": 1, "energy": 1, "irritability": 1},
}


def find_breaches(week: Week, limits: Limits) -> tuple[Breach, ...]:
    """At most one for each limit and polarity."""
    rated = rating_breaches(week.assessments, week.episode_spans, limits, week.time_us, week.profile.zone)
    found = (*rated, *_short_sleep(week, limits), *_extreme_reports(week, limits), *_rises(week, limits))
    return tuple({(breach.limit, breach.polarity): breach for breach in found}.values())


def rating_breaches(
    assessments: Sequence[Assessment], spans: EpisodeSpans, limits: Limits, time_us: int, zone: ZoneInfo
) -> Iterator[Breach]:
    """`assessments` come oldest first."""
    now = from_us(time_us)
    recent = assessments[bisect_left(assessments, now - _RISE_REACH, key=attrgetter("time")) :]
    if not recent:
        return

    def breach(name: LimitName, pole: Direction, rating: Assessment, points: float, what: str) -> Breach:
        when = day_in_words(rating.time.astimezone(zone).date())
        reason = _reason(name, limits, f"{what} on {when}")
        return Breach(limit=name, polarity=pole, reason=reason, rated=rating.time, points=points)

    if SELF_HARM in limits and (rating := _standing(recent, SELF_HARM, limits[SELF_HARM], now)):
        points = getattr(rating, SELF_HARM)
        yield breach(SELF_HARM, "depressive", rating, points, f"answered {points:g}")
    recent = _since_recovery(recent, spans, time_us)
    for scale in SCALES.values():
        name = cast(LimitName, scale.name)
        if name in limits and (rating := _standing(recent, name, limits[name], now)):
            points = getattr(rating, name)
            yield breach(name, scale.pole, rating, points, f"rated {points:g}")
        for before, rating in _rating_rises(recent, scale, spans, limits):
            if now - rating.time < _WEEK:
                points = getattr(rating, name)
                what = f"{scale.title} rose from {before:g} to {points:g}"
                yield breach("rating_rise", scale.pole, rating, points, what)


def _standing(ratings: Sequence[Assessment], field: str, limit: float, now: datetime) -> Assessment | None:
    """The latest rating beyond the limit, if it is this week's or nothing has followed it."""
    holds = _RATING_STANDS
    for rating in reversed(ratings):
        if (points := getattr(rating, field)) is not None:
            if points >= limit:
                return rating if now - rating.time < holds else None
            holds = _WEEK
    return None


def _since_recovery(ratings: Sequence[Assessment], spans: EpisodeSpans, time_us: int) -> list[Assessment]:
    """A chart may come with the ratings of an illness that is known to be over."""
    well_us = [to_us(rating.time) for rating in ratings if state_of(rating) == "euthymic"]
    ends_us = spans.end_us[(spans.end_us <= time_us) & (spans.end_us == spans.unknown_until_us)]
    recovered_us = max([0, *well_us, *ends_us.tolist()])
    return [rating for rating in ratings if to_us(rating.time) >= recovered_us]


def _rating_rises(
    ratings: Sequence[Assessment], scale: Scale, spans: EpisodeSpans, limits: Limits
) -> Iterator[tuple[float, Assessment]]:
    """Each is from the lowest total since the last rise, among ratings made while the patient was unwell."""
    step = limits.get("rating_rise", np.inf) / 100 * scale.top
    lowest = np.inf
    for rating in ratings:
        if (points := getattr(rating, scale.name)) is None:
            continue
        if points - lowest >= step and points >= scale.episode:
            yield lowest, rating
            lowest = points
        is_unwell = points >= scale.severe or spans.latest_touching(*[to_us(rating.time)] * 2)
        lowest = min(lowest, points) if is_unwell else np.inf


def _short_sleep(week: Week, limits: Limits) -> Iterator[Breach]:
    for name in _SLEEP if "short_sleep" in limits else ():
        hours = week.recent[:, MEASURE_COLUMN[name]]
        for run in _runs(week, name, hours, hours <= limits["short_sleep"]):
            nights = MIN_SHORT_NIGHTS if name == "sleep_hours" else _nights_to_be_unusual(week, hours, run)
            if len(run) >= nights:
                yield _daily_breach(week, "short_sleep", "manic", limits, name, run)


def _nights_to_be_unusual(week: Week, hours: Float64s, run: Int64s) -> float:
    earlier = hours[: run[0]][np.isfinite(hours[: run[0]])]
    if not len(earlier):
        # A tracker that is never worn at night gives nothing but zeros.
        return MIN_SHORT_NIGHTS if hours[run].any() else np.inf
    fortnight = slice(max(run[0] - 2 * WEEK_DAYS, 0), run[0])
    worn_days = np.isfinite(week.recent[fortnight, MEASURE_COLUMN["summary_steps"]]).sum()
    least = (
        _NIGHTS_IF_SELDOM_WORN if 2 * np.isfinite(hours[fortnight]).sum() < worn_days else MIN_SHORT_NIGHTS
    )
    # One earlier night like these says little about how common they are.
    share = (np.count_nonzero(earlier <= hours[run].max()) - 1) / len(earlier)
    nights = ceil(log(_CHANCE_OF_A_USUAL_RUN) / log(share)) if share > 0 else 0
    return max(least, nights)


def _extreme_reports(week: Week, limits: Limits) -> Iterator[Breach]:
    for limit, (name, way, pole) in _EXTREMES.items():
        # On a narrow scale only the bottom is sure, since its top is a guess.
        if limit not in limits or (week.narrow_top and way > 0):
            continue
        values = _comparable(week, name) * 100 / (week.narrow_top or 100)
        is_beyond = way * values >= way * limits[limit]
        if limit == "high_mood":  # a good mood is no illness without the drive
            is_beyond &= ~(_comparable(week, "energy") < limits[limit])
        for run in filter(_lasts, _runs(week, name, values, is_beyond)):
            yield _daily_breach(week, limit, pole, limits, name, run)


def _rises(week: Week, limits: Limits) -> Iterator[Breach]:
    """Against the episode's own earlier days, since the baseline has been left behind."""
    episode = week.episode_spans.latest_touching(week.time_us, week.time_us)
    if episode is None:
        return
    age_days = (week.days[-1] - local_date(to_us(episode.start), week.profile.zone)).days
    own = "depressive" if episode.polarity == "depressive" else "manic"
    for pole, ways in _WORSENING.items():
        # Towards the other pole only its symptoms count, since the rest move that way in recovery too.
        for name, way in ways.items() if pole == own or episode.polarity == "mixed" else [(pole, 1)]:
            limit: LimitName = "sleep_change" if name in _SLEEP else "self_report_rise"
            values = _comparable(week, name)
            values[: -age_days - 1] = np.nan
            rows = np.flatnonzero(np.isfinite(values))
            if limit not in limits or len(rows) <= MIN_EXTREME_DAYS:
                continue
            earlier = max(np.count_nonzero(rows < len(values) - WEEK_DAYS), MIN_EXTREME_DAYS)
            before = float(np.median(values[rows[:earlier]]))
            scale = 1 if name in _SLEEP else 100 / (week.narrow_top or 100)
            for run in filter(
                _lasts, _runs(week, name, values, way * (values - before) * scale >= limits[limit])
            ):
                breach = _daily_breach(week, limit, pole, limits, name, run)
                written = MEASURES[MEASURE_COLUMN[name]].written(before)
                yield breach.model_copy(
                    update={"reason": f"{breach.reason}, against {written} earlier in it"}
                )


def _comparable(week: Week, name: str) -> Float64s:
    return np.where(week.is_comparable[:, MEASURE_COLUMN[name]], week.recent[:, MEASURE_COLUMN[name]], np.nan)


def _runs(week: Week, name: str, values: Float64s, is_beyond: Bools) -> list[Int64s]:
    """The rows of each run of values beyond a limit that reaches into the last week, or the last upload."""
    rhythm = week.sources.get(MEASURES[MEASURE_COLUMN[name]].source)
    if not rhythm or not is_beyond[-(reach_days := max(WEEK_DAYS, rhythm.patience_days)) :].any():
        return []
    rows = np.flatnonzero(is_beyond)
    values_so_far = np.isfinite(values).cumsum()[rows]
    # A missing day does not end a run, but a silence does. Nights are counted in a row.
    longest_gap_days = 2 if name in _SLEEP else reach_days
    ends = (np.diff(values_so_far) > 1) | (np.diff(rows) > longest_gap_days)
    return [run for run in np.split(rows, np.flatnonzero(ends) + 1) if run[-1] >= len(values) - reach_days]


def _lasts(run: Int64s) -> bool:
    return len(run) >= MIN_EXTREME_DAYS or bool(run[-1] - run[0] >= _APART_DAYS)


def _daily_breach(
    week: Week, limit: LimitName, pole: Direction, limits: Limits, name: str, run: Int64s
) -> Breach:
    measure, told = MEASURES[MEASURE_COLUMN[name]], run[-_MOST_VALUES_TOLD:]
    values = tell_values(measure, week.recent[told, MEASURE_COLUMN[name]], len(week.recent) - int(told[0]))
    what = f"slept {values}" if name in _SLEEP else f"{measure.title.lower()} rated {values}"
    return Breach(limit=limit, polarity=pole, reason=_reason(limit, limits, what))


def _reason(limit: LimitName, limits: Limits, what: str) -> str:
    return f"safety limit passed ({LIMITS[limit].tell(limits[limit])}): {what}"
