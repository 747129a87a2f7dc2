"""Cuts a patient's history at a scoring time, and only then measures, normalizes and imputes it."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.arrays import Float64s
from moodwatch.events import Assessment, Episode, Known, Note, Profile, Record, ZoneChange
from moodwatch.features.baseline import SIGNALS, Baseline
from moodwatch.features.chart import Chart
from moodwatch.features.episodes import EpisodeSpans
from moodwatch.features.history import History
from moodwatch.features.measures import MEASURES
from moodwatch.features.timeline import REACH_US, Timeline
from moodwatch.features.week import ONSET_WEEKS, WEEK_US, Week
from moodwatch.times import DAY_US, EPOCH_US, floor_to, local_time_us

# In any zone, all that a day's measures depend on lies this close to the UTC midnight at which it begins.
_DAY_REACH_US = 3 * DAY_US // 2


class WeekBuilder:
    """Ask for times in rising order: work on one week is then reused for the next."""

    def __init__(self, history: History) -> None:
        self._chart = Chart(history.patient_id, history.records)
        self._timeline = Timeline(history.epochs, history.epochs_known_at_us)
        self._time_us = 0

    def week_at(self, time_us: int) -> Week:
        if time_us < self._time_us:
            raise ValueError("weeks must be asked for in order of time")
        self._time_us = time_us
        chart, timeline = self._chart, self._timeline
        chart.advance(time_us)
        timeline.advance(time_us)
        days = chart.week_days(time_us)
        daily, _ = self._measure(days)
        # A silent patient's baseline would go unused, and patients can stay silent for years.
        baseline_days = chart.baseline_days(time_us) if np.isfinite(daily).any() else []
        episode_spans = chart.episode_spans(time_us)
        return Week(
            profile=chart.profile,
            time_us=time_us,
            days=days,
            daily=daily,
            epochs=timeline.grid(*_week_before_us(time_us)),
            baseline=Baseline.fit(*self._measure(baseline_days)),
            notes=chart.oldest_first(Note),
            episode_spans=episode_spans,
            assessments=chart.oldest_first(Assessment),
            onset_epochs=[
                timeline.grid(*span_us) if timeline.has_rows(*span_us) else None
                for span_us in _onset_weeks_us(episode_spans)
            ],
        )

    def _measure(self, days: Sequence[date]) -> tuple[Float64s, Float64s]:
        daily, moments = np.empty((len(days), len(MEASURES))), np.zeros((3, len(SIGNALS)))
        for row, day in zip(daily, days, strict=True):
            wristband = self._timeline.day(day, self._chart.zone_on(day))
            np.concatenate([wristband.measures, self._chart.measures_on(day)], out=row)
            moments += wristband.signal_moments
        return daily, moments


class NeededInputs(NamedTuple):
    epoch_spans_us: list[tuple[int, int]]  # in order, and without overlaps
    reports_from_us: int


def needed_inputs(patient_id: str, records: Iterable[Known[Record]], times_us: Sequence[int]) -> NeededInputs:
    """What the weeks at these rising times read. The days between a baseline and its week are left out."""
    kinds = ZoneChange | Profile | Episode | Assessment
    chart = Chart(patient_id, (known for known in records if isinstance(known.event, kinds)))
    days: set[date] = set()
    wanted_us: set[tuple[int, int]] = set()
    for time_us in times_us:
        chart.advance(time_us)
        days.update(chart.week_days(time_us), chart.baseline_days(time_us))
        wanted_us.update([_week_before_us(time_us), *_onset_weeks_us(chart.episode_spans(time_us))])
    midnights_us = [local_time_us(day, ZoneInfo("UTC")) for day in days]
    wanted_us.update((time_us - _DAY_REACH_US, time_us + _DAY_REACH_US) for time_us in midnights_us)
    spans_us: list[tuple[int, int]] = []
    for start_us, end_us in sorted(wanted_us):
        start_us, end_us = start_us - REACH_US, min(end_us + REACH_US, times_us[-1])
        if spans_us and start_us <= spans_us[-1][1]:
            start_us, end_us = spans_us[-1][0], max(spans_us.pop()[1], end_us)
        spans_us.append((start_us, end_us))
    return NeededInputs(spans_us, min(midnights_us) - _DAY_REACH_US)


def _onset_weeks_us(spans: EpisodeSpans) -> list[tuple[int, int]]:
    return [_week_before_us(onset_us) for onset_us in spans.start_us[::-1][:ONSET_WEEKS].tolist()]


def _week_before_us(time_us: int) -> tuple[int, int]:
    end_us = floor_to(time_us, EPOCH_US)
    return end_us - WEEK_US, end_us
