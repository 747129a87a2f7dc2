"""A landmark is the end of an episode, with the episodes, medication and rhythm up to it as then known."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from math import nan
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.events import OTHER_DRUG_CLASS, Episode, Medication
from moodwatch.features import REACH_US, WEEK_US, Chart, measure_rhythm, severity_of
from moodwatch.models.contract import EpochReader
from moodwatch.models.recurrence.graphs import MAX_EPISODES, POLARITIES, Courses
from moodwatch.signals import mask_long_stillness
from moodwatch.times import EPOCH_US, floor_to, to_us

_MAX_WEEKS = 12
DAY = timedelta(days=1)


def measure_instability(epochs: EpochReader, start_us: int, end_us: int, zone: ZoneInfo) -> float:
    """From 0 to 1: one less the mean of sleep regularity and interdaily stability, over the last weeks.

    Whole weeks are counted back from the end. It is NaN unless half of them can be measured.
    """
    weeks = min(max((end_us - start_us) // WEEK_US, 1), _MAX_WEEKS)
    end_us = floor_to(end_us, EPOCH_US)
    start_us = end_us - weeks * WEEK_US
    if not len(found := epochs(start_us - REACH_US, end_us)):
        return nan
    worn = mask_long_stillness(found.on_grid(start_us - REACH_US, end_us))
    firsts_us = range(start_us, end_us, WEEK_US)
    regularity, stability, *_ = np.transpose(
        [measure_rhythm(worn.on_grid(t, t + WEEK_US), zone) for t in firsts_us]
    )
    weekly = 1 - (regularity.clip(0) / 100 + stability) / 2
    return float(np.nanmean(weekly)) if 2 * np.isfinite(weekly).sum() >= weeks else nan


def regimen_changes(medications: Sequence[Medication], moments: Sequence[datetime]) -> list[bool]:
    """For each moment, whether other drugs were being taken just before it than just before the last.

    Until the record begins the regimen is unknown, which is no change.
    """
    in_order = sorted(medications, key=lambda medication: medication.time)
    regimens = [_taken_before(moment, in_order) for moment in moments]
    return [False, *(before is not None and before != after for before, after in pairwise(regimens))]


def _taken_before(moment: datetime, in_order: Sequence[Medication]) -> set[str] | None:
    """A row holds until its end, or until a later row for the same drug."""
    latest = {row.drug.strip().casefold(): row for row in in_order if row.time < moment}
    if not latest:
        return None
    return {
        drug for drug, row in latest.items() if row.adherent is not False and (row.end or moment) >= moment
    }


def in_order(episodes: Iterable[Episode]) -> list[Episode]:
    return sorted(episodes, key=lambda episode: (episode.start, episode.episode_id))


def first_overlap(episodes: Sequence[Episode]) -> tuple[Episode, Episode] | None:
    """Of episodes in order. One may start as another ends, as in a switch of polarity."""
    return next(((a, b) for a, b in pairwise(episodes) if a.end is None or b.start < a.end), None)


@dataclass(frozen=True)
class Landmark:
    date: datetime
    episode_count: int
    has_medications: bool
    # These hold the latest `MAX_EPISODES`, since a model has seen no longer history.
    starts: list[datetime]
    polarities: list[int]
    measures: list[tuple[float, ...]]
    regimen_changed: list[bool]

    @classmethod
    def at(cls, date: datetime, chart: Chart, epochs: EpochReader) -> Self:
        """`date` is the end of one of the chart's episodes. What is dated later is left out."""
        finished = [(e, e.end) for e in in_order(chart.all_of(Episode)) if e.end and e.end <= date]
        intervals_days = [nan, *((later.start - end) / DAY for (_, end), (later, _) in pairwise(finished))]
        latest, zone = finished[-MAX_EPISODES:], chart.profile.zone
        measures: list[tuple[float, ...]] = [
            (
                nan if (severity := severity_of(episode)) is None else severity,
                (end - episode.start) / DAY,
                interval_days,
                nan if episode.rhythm_instability is None else episode.rhythm_instability,
                measure_instability(epochs, to_us(episode.start), to_us(end), zone),
            )
            for (episode, end), interval_days in zip(latest, intervals_days[-MAX_EPISODES:], strict=True)
        ]
        medications = [
            one for one in chart.all_of(Medication) if one.time < date and one.drug_class != OTHER_DRUG_CLASS
        ]
        changed = regimen_changes(medications, [end for _, end in latest])
        starts, polarities = [e.start for e, _ in latest], [POLARITIES.index(e.polarity) for e, _ in latest]
        return cls(date, len(finished), bool(medications), starts, polarities, measures, changed)


def to_courses(landmarks: Sequence[Landmark]) -> Courses:
    courses = Courses.empty(len(landmarks))
    for row, landmark in enumerate(landmarks):
        slots = row, slice(len(landmark.starts))
        courses.polarity[slots] = landmark.polarities
        courses.measures[slots] = landmark.measures
        courses.regimen_changed[slots] = landmark.regimen_changed
    return courses
