"""Courses of illness as arrays: a row for each course, and a slot for each episode, oldest first."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from moodwatch.arrays import Bools, Float64s, Int64s

MIN_EPISODES = 4
MAX_EPISODES = 10
HORIZON_DAYS = 365
NO_EPISODE = -1
POLARITIES = ("depressive", "manic", "hypomanic", "mixed")
# The interval is the time well before the episode. Rhythm instability has two sources, each with its scale.
EPISODE_MEASURES = ("severity", "duration_days", "interval_days", "reported_rhythm", "measured_rhythm")


@dataclass(frozen=True)
class Courses:
    polarity: Int64s  # a place in `POLARITIES`, or `NO_EPISODE`
    measures: Float64s  # `EPISODE_MEASURES` on the last axis; NaN is missing
    regimen_changed: Bools  # since the episode before

    @classmethod
    def empty(cls, count: int) -> Self:
        shape = count, MAX_EPISODES
        measures = np.full((*shape, len(EPISODE_MEASURES)), np.nan)
        return cls(np.full(shape, NO_EPISODE), measures, np.zeros(shape, bool))

    def __getitem__(self, rows: Int64s | Bools) -> "Courses":
        return Courses(self.polarity[rows], self.measures[rows], self.regimen_changed[rows])

    @property
    def present(self) -> Bools:
        return np.asarray(self.polarity != NO_EPISODE)


def pairs_among(chosen: Bools) -> Bools:
    """For each course, every pair of its chosen episodes, as [earlier, later]."""
    return np.triu(chosen[:, :, None] & chosen[:, None, :], 1)
