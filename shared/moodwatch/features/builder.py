"""Cuts a patient's history at a scoring time, and only then measures, normalizes and imputes it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.arrays import Float64s, Int64s
from moodwatch.epochs import Epochs
from moodwatch.events import Assessment, Episode, Known, Note, Profile, Record, ZoneChange
from moodwatch.features.baseline import SIGNALS, Baseline, signal_moments
from moodwatch.features.chart import Chart, History
from moodwatch.features.days import measure_day
from moodwatch.features.episodes import EpisodeSpans
from moodwatch.features.measures import MEASURES, WRISTBAND_MEASURES
from moodwatch.features.week import ONSET_WEEKS, WEEK_US, Week
from moodwatch.features.wristband_day import WristbandDay, day_span_us
from moodwatch.signals import STILLNESS_REACH_US, mask_long_stillness
from moodwatch.times import DAY_US, EPOCH_US, ceil_to, floor_to, local_time_us

REACH_US = ceil_to(STILLNESS_REACH_US, EPOCH_US)
# In any zone, all that a day's measures depend on lies this close to the UTC midnight at which it begins.
_DAY_REACH_US = 3 * DAY_US // 2


@dataclass(frozen=True)
class MeasuredDay:
    measures: Float64s
    signal_moments: Float64s


_MeasuredDays = dict[tuple[date, ZoneInfo], tuple[int, int, MeasuredDay]]  # each with its span
UNWORN_DAY = MeasuredDay(np.full(len(WRISTBAND_MEASURES), np.nan), np.zeros((3, len(SIGNALS))))


class Timeline:
    def __init__(self, versions: Epochs, known_at_us: Int64s) -> None:
        usable_from_us = np.maximum(known_at_us, versions.start_us + EPOCH_US)
        # Content breaks ties, so that the order of the rows cannot matter.
        content = versions.values.view(np.uint32).sum(axis=1, dtype=np.int64)
        order = np.lexsort((content, known_at_us, usable_from_us))
        self._versions = Epochs(versions.start_us[order], versions.values[order])
        self._usable_from_us = usable_from_us[order]
        self._entered = 0
        self._now_us = 0
        self._current = Epochs.masked(np.unique(versions.start_us))
        self._is_known = np.zeros(len(self._current), bool)
        # Only the days asked for at one moment are kept for the next, so that the years do not pile up.
        self._days: _MeasuredDays = {}
        self._earlier_days: _MeasuredDays = {}

    def advance(self, time_us: int) -> None:
        self._now_us = time_us
        self._days, self._earlier_days = {}, self._days
        arrived = slice(self._entered, int(np.searchsorted(self._usable_from_us, time_us, "right")))
        self._entered = arrived.stop
        if arrived.start == arrived.stop:
            return
        start_us, newest = np.unique(self._versions.start_us[arrived][::-1], return_index=True)
        rows = np.searchsorted(self._current.start_us, start_us)
        self._current.values[rows] = self._versions.values[arrived][::-1][newest]
        self._is_known[rows] = True
        first_us, last_us = int(start_us[0]) - REACH_US, int(start_us[-1]) + REACH_US
        self._earlier_days = {
            key: kept for key, kept in self._earlier_days.items() if kept[1] <= first_us or last_us < kept[0]
        }

    def grid(self, start_us: int, end_us: int) -> Epochs:
        wide = self._current.on_grid(start_us - REACH_US, end_us + REACH_US)
        return mask_long_stillness(wide).on_grid(start_us, end_us)

    def has_rows(self, start_us: int, end_us: int) -> bool:
        first, last = np.searchsorted(self._current.start_us, [start_us, end_us])
        return bool(self._is_known[first:last].any())

    def day(self, day: date, zone: ZoneInfo) -> MeasuredDay:
        if cached := self._days.get((day, zone)) or self._earlier_days.get((day, zone)):
            self._days[day, zone] = cached
            return cached[2]
        start_us, end_us = day_span_us(day, zone)
        if not self.has_rows(start_us, end_us):
            measured = UNWORN_DAY
        else:
            grid = self.grid(start_us, end_us)
            midnights = (
                ceil_to(local_time_us(day + timedelta(days=ahead), zone), EPOCH_US) for ahead in (0, 1)
            )
            measured = MeasuredDay(
                measure_day(WristbandDay(grid, day, zone, self._now_us)).astype(np.float64),
                signal_moments(grid.on_grid(*midnights)),
            )
        if end_us <= self._now_us:
            self._days[day, zone] = start_us, end_us, measured
        return measured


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
