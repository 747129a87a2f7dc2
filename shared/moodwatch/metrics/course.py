"""A patient's true course of illness, from their episodes or their ratings. None of it is ever an input."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from moodwatch.arrays import Bools, Int64s
from moodwatch.events import Assessment, MoodState
from moodwatch.features import WEEK_US, EpisodeSpans, state_of
from moodwatch.times import DAY_US, to_us

STATES: tuple[MoodState, ...] = get_args(MoodState)
# A state is its place in STATES, or one of the last two: nobody looked, or no rule fits the ratings.
EUTHYMIC, UNKNOWN, INDETERMINATE = STATES.index("euthymic"), -1, -2
MAX_RATING_GAP_US = 15 * DAY_US  # one missed week

LabelSource = Literal["episodes", "ratings"]
_ALWAYS_US = np.iinfo(np.int64).min


class Onset(NamedTuple):
    """It came after `earliest_us` and by `latest_us`. The two are equal for an onset with a date."""

    earliest_us: int
    latest_us: int
    state: int


@dataclass(frozen=True)
class Course:
    """Each state holds from its time until the next."""

    since_us: Int64s
    states: Int64s
    onsets: list[Onset]

    @classmethod
    def of(cls, changes: Sequence[tuple[int, int]], onsets: Iterable[Onset], until_us: int) -> "Course":
        """`changes` are in order. Nothing is known before the first, nor after `until_us`."""
        kept = [(_ALWAYS_US, UNKNOWN), *(c for c in changes if c[0] <= until_us), (until_us + 1, UNKNOWN)]
        since_us, states = np.array(kept, np.int64).T
        return cls(since_us, states, [onset for onset in onsets if onset.latest_us <= until_us])

    def state_at(self, times_us: Int64s) -> Int64s:
        return self.states[self._stretch(times_us)]

    def is_followed(self, start_us: Int64s, end_us: Int64s) -> Bools:
        """Whether an onset between the two would have been seen."""
        return ~self._touches(self.states == UNKNOWN, start_us, end_us)

    def is_unwell(self, start_us: Int64s, end_us: Int64s) -> Bools:
        return self._touches(self.states > EUTHYMIC, start_us, end_us)

    def _stretch(self, times_us: Int64s) -> Int64s:
        return np.searchsorted(self.since_us, times_us, "right") - 1

    def _touches(self, marked: Bools, start_us: Int64s, end_us: Int64s) -> Bools:
        before = np.append(0, np.cumsum(marked))
        return np.asarray(before[self._stretch(end_us) + 1] > before[self._stretch(start_us)])


def course_of_episodes(spans: EpisodeSpans, until_us: int) -> Course:
    """Outside episodes the patient is euthymic. Where two overlap, the later one gives the state."""
    turns_us = np.unique([spans.start_us, spans.end_us, spans.unknown_until_us])
    changes = [(_ALWAYS_US, EUTHYMIC)]
    for time_us in turns_us[turns_us <= until_us].tolist():
        changes.append((time_us, state_index(spans.state_at(time_us))))
    starts = ((to_us(episode.start), STATES.index(episode.polarity)) for episode in spans.episodes)
    return Course.of(changes, (Onset(start_us, start_us, state) for start_us, state in starts), until_us)


def course_of_ratings(ratings: Iterable[Assessment], until_us: int) -> Course:
    """A rating holds until the next. An onset lies between the first one in an episode and the one before."""
    rated = sorted(
        (to_us(rating.time), state) for rating in ratings if (state := rated_state(rating)) != UNKNOWN
    )
    changes: list[tuple[int, int]] = []
    onsets, has_been_well = [], False
    for time_us, state in rated:
        if changes and time_us - changes[-1][0] > MAX_RATING_GAP_US:
            changes.append((changes[-1][0] + WEEK_US, UNKNOWN))
            has_been_well = False
        if state > EUTHYMIC and has_been_well:
            onsets.append(Onset(changes[-1][0], time_us, state))
        has_been_well = has_been_well if state == INDETERMINATE else state == EUTHYMIC
        changes.append((time_us, state))
    return Course.of(changes, onsets, min(until_us, rated[-1][0] if rated else 0))


def rated_state(rating: Assessment) -> int:
    """One scale alone cannot rule out a mixed state."""
    if state := state_of(rating):
        return STATES.index(state)
    return UNKNOWN if rating.ymrs is None or rating.hamd is None else INDETERMINATE


def state_index(state: MoodState | None) -> int:
    return STATES.index(state) if state else UNKNOWN
