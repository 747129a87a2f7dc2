"""Cuts a patient's history at a scoring time, and only then measures, normalizes and imputes it."""

from collections.abc import Iterable, Sequence
from datetime import date

import numpy as np

from moodwatch.arrays import Float64s
from moodwatch.events import Assessment, Episode, Known, Note, Profile, Record, ZoneChange
from moodwatch.features.baseline import Baseline
from moodwatch.features.chart import Chart
from moodwatch.features.days import day_span_us
from moodwatch.features.history import History
from moodwatch.features.measures import MEASURES, SIGNALS
from moodwatch.features.timeline import REACH_US, Timeline
from moodwatch.features.week import ONSET_WEEKS, WEEK_US, Week
from moodwatch.times import EPOCH_US, floor_to, to_us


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
        end_us = floor_to(time_us, EPOCH_US)
        return Week(
            profile=chart.profile,
            time_us=time_us,
            days=days,
            daily=daily,
            epochs=timeline.grid(end_us - WEEK_US, end_us),
            baseline=Baseline.fit(*self._measure(baseline_days)),
            notes=sorted(chart.all_of(Note), key=lambda note: (note.time, note.text)),
            episodes=_episodes(chart),
            assessments=sorted(chart.all_of(Assessment), key=lambda assessment: assessment.time),
            onset_epochs=[
                timeline.grid(*span_us) if timeline.has_rows(*span_us) else None
                for span_us in _onset_weeks_us(chart, time_us)
            ],
        )

    def _measure(self, days: Sequence[date]) -> tuple[Float64s, Float64s]:
        daily, moments = np.empty((len(days), len(MEASURES))), np.zeros((3, len(SIGNALS)))
        for row, day in zip(daily, days, strict=True):
            wristband = self._timeline.day(day, self._chart.zone_on(day))
            np.concatenate([wristband.measures, self._chart.measures_on(day)], out=row)
            moments += wristband.signal_moments
        return daily, moments


def epoch_spans_needed_us(
    patient_id: str, records: Iterable[Known[Record]], times_us: Sequence[int]
) -> list[tuple[int, int]]:
    """Which epochs the weeks at these rising times read, as spans in order that do not overlap."""
    chart = Chart(
        patient_id, (known for known in records if isinstance(known.event, Episode | Profile | ZoneChange))
    )
    earliest, wanted_us = date.max, set()
    for time_us in times_us:
        chart.advance(time_us)
        # A long episode pushes the baseline back.
        earliest = min(earliest, chart.baseline_days(time_us)[-1])
        wanted_us.update(_onset_weeks_us(chart, time_us))
    # Which zone holds on that day may depend on the time, but zones differ by less than this slack.
    wanted_us.add((day_span_us(earliest, chart.profile.zone)[0] - WEEK_US, times_us[-1]))
    spans_us: list[tuple[int, int]] = []
    for start_us, end_us in sorted(wanted_us):
        start_us, end_us = start_us - REACH_US, min(end_us + REACH_US, times_us[-1])
        if spans_us and start_us <= spans_us[-1][1]:
            start_us, end_us = spans_us[-1][0], max(spans_us.pop()[1], end_us)
        spans_us.append((start_us, end_us))
    return spans_us


def _episodes(chart: Chart) -> list[Episode]:
    return sorted(chart.all_of(Episode), key=lambda episode: (episode.start, episode.episode_id))


def _onset_weeks_us(chart: Chart, time_us: int) -> list[tuple[int, int]]:
    onsets_us = [to_us(episode.start) for episode in reversed(_episodes(chart))]
    ends_us = [floor_to(onset_us, EPOCH_US) for onset_us in onsets_us if onset_us <= time_us]
    return [(end_us - WEEK_US, end_us) for end_us in ends_us[:ONSET_WEEKS]]
