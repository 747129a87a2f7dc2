"""Which safety limits a patient has passed. They need no baseline and no model.

A limit stays passed for a while after the last value beyond it, so that one which wavers is one alert.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from math import ceil, log
from operator import attrgetter
from statistics import median
from typing import cast
from zoneinfo import ZoneInfo

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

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
from moodwatch.features import (
    MEASURE_COLUMN,
    MEASURES,
    RATING_STANDS_DAYS,
    WEEK_DAYS,
    EpisodeSpans,
    Week,
    state_of,
    tell_values,
)
from moodwatch.times import DAY_US, day_in_words, from_us, local_date, to_us

MIN_SHORT_NIGHTS = 2
# A tracker that is worn for part of the night reports short sleep. So a run must be this rare for the wearer.
_CHANCE_OF_A_USUAL_RUN = 0.001
_NIGHTS_IF_SELDOM_WORN = 4  # on most days without a night; the short ones are then often naps
MIN_EXTREME_DAYS = 3
_APART_DAYS = 5  # two self-reports this far apart make a run too
_NEAR_SHARE, _NEAR_POINTS = (
    0.75,
    10,
)  # of a rating's limit, and from a self-report's, that are no recovery yet
_REACH = timedelta(days=90)
_ORDINARY_SLEEP_HOURS = 7, 8
_MOST_VALUES_TOLD = 5

_SLEEP = "sleep_hours", "summary_sleep_hours"
_ACTIVITY = "activity_mean", "summary_steps"
_EXTREMES: dict[LimitName, tuple[str, int, Direction]] = {
    "low_mood": ("mood", -1, "depressive"),
    "high_mood": ("mood", 1, "manic"),
    "depressive": ("depressive", 1, "depressive"),
    "manic": ("manic", 1, "manic"),
    "irritability": ("irritability", 1, "manic"),
}
# The way in which each measure moves when an episode deepens.
_WORSENING: dict[Direction, dict[str, int]] = {
    "depressive": {
        **dict.fromkeys(_SLEEP, 1),
        **dict.fromkeys(_ACTIVITY, -1),
        "mood": -1,
        "depressive": 1,
        "energy": -1,
    },
    "manic": {
        **dict.fromkeys(_SLEEP, -1),
        **dict.fromkeys(_ACTIVITY, 1),
        "mood": 1,
        "manic": 1,
        "energy": 1,
        "irritability": 1,
    },
}
# How far a breach's `points` must move for it to be news again.
_MUCH_WORSE: dict[str, float] = {
    "short_sleep": -1.5,
    **{limit: 20 * way for limit, (_, way, _) in _EXTREMES.items()},
    **{name: 0.15 * scale.top for name, scale in SCALES.items()},
}


def is_much_worse(breach: Breach, told: Breach) -> bool:
    # The reason quotes what is beyond the limit, so with the same one nothing new is.
    return breach.reason != told.reason and _steps_worse(breach, told) >= 1


def has_eased(breach: Breach, told: Breach) -> bool:
    """By more than it wavers, or by a correction. What is much worse is then measured from here."""
    is_corrected = breach.rated is not None and breach.rated == told.rated and breach.reason != told.reason
    return is_corrected or _steps_worse(breach, told) <= -2


def _steps_worse(breach: Breach, told: Breach) -> float:
    return ((breach.points or 0) - (told.points or 0)) / _MUCH_WORSE.get(breach.limit, np.inf)


def find_breaches(week: Week, limits: Limits, dated_ahead: Sequence[Assessment] = ()) -> tuple[Breach, ...]:
    """One for each limit and polarity, and one for each answer about self-harm."""
    ratings = [*week.assessments, *dated_ahead] if dated_ahead else week.assessments
    found = (
        *rating_breaches(ratings, week.episode_spans, limits, week.time_us, week.profile.zone),
        *_short_sleep(week, limits),
        *_extreme_reports(week, limits),
        *_rises(week, limits),
    )
    return tuple({breach.subject: breach for breach in found}.values())


def rating_breaches(
    assessments: Sequence[Assessment], spans: EpisodeSpans, limits: Limits, time_us: int, zone: ZoneInfo
) -> Iterator[Breach]:
    """`assessments` come oldest first."""
    now = from_us(time_us)
    if not (recent := assessments[bisect_left(assessments, now - _REACH, key=attrgetter("time")) :]):
        return

    def breach(name: LimitName, pole: Direction, rating: Assessment, points: float, what: str) -> Breach:
        reason = _reason(name, limits, f"{what} on {day_in_words(rating.time.astimezone(zone).date())}")
        return Breach(limit=name, polarity=pole, reason=reason, rated=rating.time, points=points)

    answers = _rated_on(SELF_HARM, recent)
    for rating, points in answers:
        stands_days = RATING_STANDS_DAYS if rating is answers[-1][0] else 2 * WEEK_DAYS
        if points >= limits.get(SELF_HARM, np.inf) and (now - rating.time).days < stands_days:
            yield breach(SELF_HARM, "depressive", rating, points, f"answered {points:g}")
    for scale in SCALES.values():
        name = cast(LimitName, scale.name)
        if not (rated := _rated_on(name, recent)):
            continue
        recovered_us = _recovered_us(scale.pole, recent, spans, time_us)
        if standing := _standing(rated, limits.get(name, np.inf), recovered_us, now):
            yield breach(name, scale.pole, standing[0], rated[-1][1], f"rated {standing[1]:g}")
        for before, rating, points in _rating_rises(rated, scale, spans, limits):
            if (now - rating.time).days < WEEK_DAYS:
                what = f"{scale.title} rose from {before:g} to {points:g}"
                yield breach("rating_rise", scale.pole, rating, points, what)


Rated = tuple[Assessment, float]


def _rated_on(field: str, ratings: Sequence[Assessment]) -> list[Rated]:
    return [(rating, points) for rating in ratings if (points := getattr(rating, field)) is not None]


def _standing(rated: Sequence[Rated], limit: float, recovered_us: int, now: datetime) -> Rated | None:
    """The latest rating beyond the limit, if it is this week's or no recovery has followed it."""
    may_stand = (now - rated[-1][0].time).days < RATING_STANDS_DAYS
    for rating, points in reversed(rated):
        may_stand &= points >= _NEAR_SHARE * limit and to_us(rating.time) >= recovered_us
        if points >= limit:
            return (rating, points) if may_stand or (now - rating.time).days < WEEK_DAYS else None
    return None


def _recovered_us(pole: Direction, ratings: Sequence[Assessment], spans: EpisodeSpans, time_us: int) -> int:
    """A chart may come with the ratings of an illness that is known to be over."""
    well_us = [to_us(rating.time) for rating in ratings if state_of(rating) == "euthymic"]
    ended_us = [
        to_us(episode.end)
        for episode in spans.episodes
        if episode.end and to_us(episode.end) <= time_us and pole in poles_of(episode.polarity)
    ]
    return max([0, *well_us, *ended_us])


def poles_of(polarity: str) -> tuple[Direction, ...]:
    return (
        (*_WORSENING,) if polarity == "mixed" else ("depressive",) if polarity == "depressive" else ("manic",)
    )


def _rating_rises(
    rated: Sequence[Rated], scale: Scale, spans: EpisodeSpans, limits: Limits
) -> Iterator[tuple[float, Assessment, float]]:
    """Each is from the median of the ratings in the episode since the last rise."""
    step = limits.get("rating_rise", np.inf) / 100 * scale.top
    earlier: list[float] = []
    for rating, points in rated:
        if earlier and points - (before := median(earlier)) >= step and points >= scale.episode:
            yield before, rating, points
            earlier = []
        earlier = [*earlier, points] if spans.latest_touching(*[to_us(rating.time)] * 2) else []


def _short_sleep(week: Week, limits: Limits) -> Iterator[Breach]:
    for name in _SLEEP if "short_sleep" in limits else ():
        hours = week.recent[:, MEASURE_COLUMN[name]]
        for run in _runs(hours, hours <= limits["short_sleep"], longest_gap_days=2):
            if _is_this_weeks(week, name, run):
                nights = (
                    MIN_SHORT_NIGHTS if name == "sleep_hours" else _nights_to_be_unusual(week, hours, run)
                )
                if len(run) >= nights:
                    yield _daily_breach(week, "short_sleep", "manic", limits, name, run)


def _nights_to_be_unusual(week: Week, hours: Float64s, run: Int64s) -> float:
    earlier = np.flatnonzero(np.isfinite(hours[: run[0]]))
    if not len(earlier):
        # A tracker that is never worn at night gives nothing but zeros.
        return MIN_SHORT_NIGHTS if hours[run].any() else np.inf
    fortnight = slice(max(run[0] - 2 * WEEK_DAYS, 0), run[0])
    worn_days = np.isfinite(week.recent[fortnight, MEASURE_COLUMN["summary_steps"]]).sum()
    least = (
        _NIGHTS_IF_SELDOM_WORN if 2 * np.isfinite(hours[fortnight]).sum() < worn_days else MIN_SHORT_NIGHTS
    )
    alike_us = week.time_us - (len(hours) - 1 - earlier[hours[earlier] <= hours[run].max()]) * DAY_US
    unexplained = sum(not week.episode_spans.latest_touching(us, us + WEEK_DAYS * DAY_US) for us in alike_us)
    # One earlier night like these says little about how common they are.
    share = (unexplained - 1) / len(earlier)
    return max(least, ceil(log(_CHANCE_OF_A_USUAL_RUN) / log(share)) if share > 0 else 0)


def _extreme_reports(week: Week, limits: Limits) -> Iterator[Breach]:
    for limit, (name, way, pole) in _EXTREMES.items():
        # On a narrow scale only the bottom is sure, since its top is a guess.
        if limit not in limits or (way > 0 and week.baseline.scale_shares[MEASURE_COLUMN[name]] < 1):
            continue
        values = _comparable(week, name)
        beyond_by = way * (values - limits[limit])
        if limit == "high_mood":  # a good mood is no illness without the drive
            beyond_by = np.where(
                np.isnan(values), np.nan, np.fmin(beyond_by, _comparable(week, "energy") - limits[limit])
            )
        runs = [run for run in _runs(values, beyond_by >= 0, RATING_STANDS_DAYS) if _lasts(run)]
        if runs and (_is_this_weeks(week, name, runs[-1]) or _is_unrecovered(beyond_by[runs[-1][-1] :])):
            yield _daily_breach(week, limit, pole, limits, name, runs[-1])


def _is_unrecovered(beyond_by: Float64s) -> bool:
    """From each day since a run: no seven values in a row have mostly left the limit, and they still come."""
    rows = np.flatnonzero(np.isfinite(beyond_by))
    is_near = beyond_by[rows] >= -_NEAR_POINTS
    near_shares = sliding_window_view(is_near, min(WEEK_DAYS, len(rows))).mean(axis=1)
    return bool(near_shares.min() > 0.5 and len(beyond_by) - rows[-1] <= RATING_STANDS_DAYS)


def _rises(week: Week, limits: Limits) -> Iterator[Breach]:
    """Against the episode's own earlier days, since the baseline has been left behind."""
    episode = week.episode_spans.latest_touching(week.time_us, week.time_us)
    if episode is None:
        return
    age_days = (week.days[-1] - local_date(to_us(episode.start), week.profile.zone)).days
    for pole, ways in _WORSENING.items():
        # Towards the other pole only its symptoms count, since the rest move that way in recovery too.
        for name, way in ways.items() if pole in poles_of(episode.polarity) else [(pole, 1)]:
            limit: LimitName = (
                "sleep_change"
                if name in _SLEEP
                else "activity_change"
                if name in _ACTIVITY
                else "self_report_rise"
            )
            values = _comparable(week, name)
            values[: -age_days - 1] = np.nan
            rows = np.flatnonzero(np.isfinite(values))
            if limit not in limits or len(rows) <= MIN_EXTREME_DAYS:
                continue
            earlier = rows[: max(np.count_nonzero(rows < len(values) - WEEK_DAYS), MIN_EXTREME_DAYS)]
            before = float(np.median(values[earlier]))
            if name in _SLEEP:  # the way back to an ordinary night is no worsening
                before = (
                    max(before, _ORDINARY_SLEEP_HOURS[0])
                    if way > 0
                    else min(before, _ORDINARY_SLEEP_HOURS[1])
                )
            worse_by = ((values + 1) / (before + 1)) ** way if name in _ACTIVITY else way * (values - before)
            for run in _runs(values, worse_by >= limits[limit], 2 * WEEK_DAYS):
                if _lasts(run) and _is_this_weeks(week, name, run):
                    column = MEASURE_COLUMN[name]
                    was = MEASURES[column].written(float(np.median(week.recent[earlier, column])))
                    yield _daily_breach(
                        week, limit, pole, limits, name, run, f", against {was} earlier in it"
                    )


def _comparable(week: Week, name: str) -> Float64s:
    """Without the days of another device or scale, and with a narrow scale stretched to 100."""
    column = MEASURE_COLUMN[name]
    values = week.recent[:, column] / week.baseline.scale_shares[column]
    return np.where(week.is_comparable[:, column], values, np.nan)


def _runs(values: Float64s, is_beyond: Bools, longest_gap_days: int) -> list[Int64s]:
    """The rows of each run of values beyond a limit. A missing day does not end one, but a long gap does."""
    if not len(rows := np.flatnonzero(is_beyond)):
        return []
    ends = (np.diff(np.isfinite(values).cumsum()[rows]) > 1) | (np.diff(rows) > longest_gap_days)
    return np.split(rows, np.flatnonzero(ends) + 1)


def _is_this_weeks(week: Week, name: str, run: Int64s) -> bool:
    """Or of the last upload, from a source that is slower."""
    rhythm = week.sources.get(MEASURES[MEASURE_COLUMN[name]].source)
    return bool(len(week.recent) - run[-1] <= max(WEEK_DAYS, rhythm.patience_days if rhythm else 0))


def _lasts(run: Int64s) -> bool:
    return len(run) >= MIN_EXTREME_DAYS or bool(run[-1] - run[0] >= _APART_DAYS)


def _daily_breach(
    week: Week, limit: LimitName, pole: Direction, limits: Limits, name: str, run: Int64s, more: str = ""
) -> Breach:
    column = MEASURE_COLUMN[name]
    values = tell_values(week, column, run[-_MOST_VALUES_TOLD:])
    what = (
        f"slept {values}"
        if name in _SLEEP
        else f"{MEASURES[column].title.lower()} {'of' if name in _ACTIVITY else 'rated'} {values}"
    )
    points = float(np.median(week.recent[run[-MIN_EXTREME_DAYS:], column]))
    return Breach(limit=limit, polarity=pole, reason=_reason(limit, limits, what + more), points=points)


def _reason(limit: LimitName, limits: Limits, what: str) -> str:
    return f"safety limit passed ({LIMITS[limit].tell(limits[limit])}): {what}"
