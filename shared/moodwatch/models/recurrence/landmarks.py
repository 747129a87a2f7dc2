"""A landmark is the end of an episode, with the history up to it as it was known."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from math import nan
from typing import Self

from moodwatch.events import OTHER_DRUG_CLASS, Episode, Medication
from moodwatch.features import Chart
from moodwatch.models.contract import EpochReader
from moodwatch.models.recurrence.courses import MAX_EPISODES, POLARITIES, Courses
from moodwatch.models.recurrence.instability import measure_instability
from moodwatch.models.recurrence.regimen import regimen_changes
from moodwatch.models.severity import severity_of
from moodwatch.times import to_us

DAY = timedelta(days=1)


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
