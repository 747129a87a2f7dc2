"""How long and how severe an episode is, and the mood state that ratings stand for."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from math import inf
from operator import attrgetter
from typing import Literal

import numpy as np

from moodwatch.arrays import Int64s
from moodwatch.events import (
    OPEN_EPISODE_US,
    SCALES,
    Admission,
    Assessment,
    Direction,
    Episode,
    MoodState,
    Scale,
)
from moodwatch.times import DAY_US, from_us, to_us, wall_clock_us

RAISED = SCALES["ymrs"].raised  # as on the Hamilton
_POLES: tuple[Direction, ...] = ("manic", "depressive")
_Band = Literal["well", "raised", "episode", "severe"]
_HYPOMANIA_DAYS = 4
_END_AHEAD_US = DAY_US  # an end of "today" may be sent as 23:59, and is no plan
_NEVER_US = np.iinfo(np.int64).max


def severity_of(episode: Episode) -> float | None:
    """The worse of its two ratings, as a share of that scale."""
    ratings = (episode.ymrs, SCALES["ymrs"].top), (episode.hamd, SCALES["hamd"].top)
    return max((points / top for points, top in ratings if points is not None), default=None)


def state_of(rating: Assessment | Admission) -> MoodState | None:
    """The clinician's own word comes before the rules, which need a scale for each pole."""
    if rating.state:
        return rating.state
    manic, depressive = _band(rating, "manic"), _band(rating, "depressive")
    return None if manic is None or depressive is None else _state_of_bands(manic, depressive)


def labelled(ratings: Sequence[Assessment]) -> list[tuple[int, MoodState | Literal["indeterminate"] | None]]:
    """The time and the state of each of one patient's ratings, in order. None is a rating that is incomplete.

    Two forms that were filled in on one day complete each other. A pole that is never rated counts as well.
    """
    ratings = sorted(ratings, key=attrgetter("time"))
    latest: dict[Direction, tuple[float, _Band]] = {
        pole: (inf, "well") for pole in _POLES if not any(_band(rating, pole) for rating in ratings)
    }
    states: list[tuple[int, MoodState | Literal["indeterminate"] | None]] = []
    for rating in ratings:
        time_us = to_us(rating.time)
        own = {pole: (time_us, band) for pole in _POLES if (band := _band(rating, pole))}
        latest |= own
        bands = [latest[pole][1] for pole in _POLES if pole in latest and time_us - latest[pole][0] < DAY_US]
        by_rules = (_state_of_bands(*bands) or "indeterminate") if own and len(bands) == len(_POLES) else None
        states.append((time_us, rating.state or by_rules))
    return states


def _band(rating: Assessment | Admission, pole: Direction) -> _Band | None:
    """By the first of the pole's scales that was rated."""
    for scale in SCALES.values():
        if scale.pole == pole and (points := getattr(rating, scale.name, None)) is not None:
            return _band_of(scale, points)
    return None


def _band_of(scale: Scale, points: float) -> _Band:
    # Only a clinician can tell mania from hypomania.
    if points >= scale.severe and scale.name != "asrm":
        return "severe"
    return "episode" if points >= scale.episode else "raised" if points >= scale.raised else "well"


def _state_of_bands(manic: _Band, depressive: _Band) -> MoodState | None:
    is_depressed = depressive in ("episode", "severe")
    if manic != "well":
        return "mixed" if is_depressed else "manic" if manic == "severe" else "hypomanic"
    return "depressive" if is_depressed else "euthymic" if depressive == "well" else None


def state_from_ratings(
    ymrs: float | None, hamd: float | None, *, hospitalized_for_mania: bool = False, days: float | None = None
) -> MoodState | None:
    """None is indeterminate: a rating is missing or NaN, or no rule fits. It never stands for euthymia.

    `days` is how long the YMRS has been raised. Without it, a rating is taken to describe its whole week.
    """
    if ymrs is None or hamd is None or not (ymrs >= 0 and hamd >= 0):
        return None
    state = _state_of_bands(_band_of(SCALES["ymrs"], ymrs), _band_of(SCALES["hamd"], hamd))
    if state != "hypomanic":
        return state
    return "manic" if hospitalized_for_mania else state if days is None or days >= _HYPOMANIA_DAYS else None


@dataclass(frozen=True)
class EpisodeSpans:
    """The episodes that had begun by some time, oldest first. One that is under way ends after that time."""

    episodes: list[Episode]
    start_us: Int64s
    end_us: Int64s
    # After the end only where an open episode ran out of days: until then, nobody said how the patient was.
    unknown_until_us: Int64s

    def end_us_of(self, episode: Episode) -> int:
        return int(self.end_us[bisect_left(self.episodes, _order(episode), key=_order)])

    def assumed_ends(self, time_us: int) -> dict[str, datetime]:
        """By id, of the episodes that are over at `time_us`, though no recorded end says so."""
        ends = zip(self.episodes, self.end_us.tolist(), strict=True)
        return {
            one.episode_id: from_us(end_us)
            for one, end_us in ends
            if end_us <= time_us and from_us(end_us) != one.end
        }

    def latest_touching(self, first_us: int, last_us: int) -> Episode | None:
        touching = np.flatnonzero((self.start_us <= last_us) & (self.end_us > first_us))
        return self.episodes[touching[-1]] if len(touching) else None

    def state_at(self, time_us: int) -> MoodState | None:
        """Outside episodes the patient is euthymic. None is unknown."""
        if episode := self.latest_touching(time_us, time_us):
            return episode.polarity
        return None if ((self.end_us <= time_us) & (time_us < self.unknown_until_us)).any() else "euthymic"

    def stretches_us(self, run_up_us: int) -> Int64s:
        """Rows of a start and an end, in order. Episodes that begin in another's wake make one stretch.

        An episode is in the wake of one that ends within the `run_up_us` before it.
        """
        reach_us = np.maximum.accumulate(self.end_us)
        opens = np.ones(len(reach_us), bool)
        opens[1:] = self.start_us[1:] - run_up_us > reach_us[:-1]
        return np.column_stack([self.start_us[opens], reach_us[np.roll(opens, -1)]])


class EpisodeLog:
    """A patient's episodes and rated states, kept in order of time as they are entered and corrected."""

    def __init__(self) -> None:
        self._episodes: list[Episode] = []
        self._start_us: list[int] = []
        self._recorded_end_us: list[int] = []
        self._is_planned: list[bool] = []
        self._well_us: list[int] = []
        self._rated: list[tuple[int, MoodState]] = []

    @property
    def rated_state(self) -> MoodState | None:
        """That of the latest rating which gives one."""
        return self._rated[-1][1] if self._rated else None

    def add(self, record: Episode | Assessment, known_at_us: int) -> None:
        if isinstance(record, Episode):
            end_us = to_us(record.end) if record.end else _NEVER_US
            index = bisect_left(self._episodes, _order(record), key=_order)
            self._episodes.insert(index, record)
            self._start_us.insert(index, to_us(record.start))
            self._recorded_end_us.insert(index, end_us)
            self._is_planned.insert(index, end_us > known_at_us + _END_AHEAD_US)
        elif state := state_of(record):
            insort(self._rated, (to_us(record.time), state))
            if state == "euthymic":
                insort(self._well_us, to_us(record.time))

    def remove(self, record: Episode | Assessment) -> None:
        """Takes back one that was added."""
        if isinstance(record, Episode):
            index = bisect_left(self._episodes, _order(record), key=_order)
            del self._episodes[index], self._start_us[index]
            del self._recorded_end_us[index], self._is_planned[index]
        elif state := state_of(record):
            del self._rated[bisect_left(self._rated, (to_us(record.time), state))]
            if state == "euthymic":
                del self._well_us[bisect_left(self._well_us, to_us(record.time))]

    def spans(self, time_us: int) -> EpisodeSpans:
        """As they stand at `time_us`. An episode or a rating that is dated later has not happened yet."""
        begun = bisect_right(self._start_us, time_us)
        start_us = np.array(self._start_us[:begun], np.int64)
        end_us = np.array(self._recorded_end_us[:begun], np.int64)
        unknown_until_us = end_us.copy()
        if (is_open := (end_us > time_us) | np.array(self._is_planned[:begun], bool)).any():
            well_us = np.array(self._well_us[: bisect_right(self._well_us, time_us)], np.int64)
            news_us = np.minimum(_next_after_us(well_us, start_us), _next_after_us(start_us, start_us))
            news_us = np.minimum(news_us, end_us)
            end_us[is_open] = np.minimum(news_us, start_us + OPEN_EPISODE_US)[is_open]
            unknown_until_us[is_open] = news_us[is_open]
        return EpisodeSpans(self._episodes[:begun], start_us, end_us, unknown_until_us)

    def spans_in_hindsight(self) -> EpisodeSpans:
        """As they stand today, or at the latest onset or rating where a study has moved its dates ahead."""
        latest_us = [*self._start_us[-1:], *(time_us for time_us, _ in self._rated[-1:])]
        return self.spans(max([wall_clock_us(), *latest_us]))


def _order(episode: Episode) -> tuple[datetime, str]:
    return episode.start, episode.episode_id


def _next_after_us(rising_us: Int64s, times_us: Int64s) -> Int64s:
    return np.append(rising_us, _NEVER_US)[np.searchsorted(rising_us, times_us, "right")]
