"""Cuts a patient's history at a scoring time, and only then measures, normalizes and imputes it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.arrays import Bools, Int64s
from moodwatch.events import Assessment, Episode, Known, Note, Profile, Record, ZoneChange
from moodwatch.features.baseline import MEAN_DAYS, Baseline
from moodwatch.features.chart import Chart, History
from moodwatch.features.day_table import Days, DayTable, reach_us
from moodwatch.features.episodes import EpisodeSpans
from moodwatch.features.measure_types import SOURCES, Source
from moodwatch.features.measures import SOURCE_OF_COLUMN
from moodwatch.features.sources import SourceRhythm
from moodwatch.features.timeline import REACH_US
from moodwatch.features.units import (
    NO_DEVICE,
    in_current_unit,
    of_current_device,
    settle_units,
)
from moodwatch.features.week import ONSET_WEEKS, RECENT_DAYS, SHIFT_DAYS, WEEK_US, Week
from moodwatch.times import EPOCH_US, floor_to

_DEVICES = list(enumerate(SOURCES[:2]))


class WeekBuilder:
    """Ask for times in rising order: work on one week is then reused for the next.

    `kept` has `finished_days` of an earlier builder, which must hold at each of those times.
    """

    def __init__(self, history: History, kept: Mapping[int, bytes] | None = None) -> None:
        self._table = DayTable(history, kept or {})

    def week_at(self, time_us: int) -> Week:
        self._table.advance(time_us)
        chart, timeline = self._table.chart, self._table.timeline
        rows, is_well = self._days_at(time_us)
        is_current = {source: of_current_device(rows.devices[:, index]) for index, source in _DEVICES}
        is_in_unit = is_current["wristband"] & in_current_unit(rows.intensity)
        is_other_device = np.zeros(rows.measures.shape, bool)
        for index, source in _DEVICES:
            is_other = ~is_current[source] & (rows.devices[:, index] != NO_DEVICE)
            is_other_device[:, index == SOURCE_OF_COLUMN] = is_other[:, None]
        units = settle_units(rows.measures, is_other_device, ~is_in_unit, is_well)
        well_days = np.where(units.is_comparable, rows.measures, np.nan)[is_well]
        moments = rows.signal_moments[np.flatnonzero(is_well & is_in_unit)[-MEAN_DAYS:]].sum(axis=0)
        episode_spans = chart.episode_spans(time_us)
        return Week(
            profile=chart.profile,
            time_us=time_us,
            days=chart.week_days(time_us),
            recent=rows.measures[-RECENT_DAYS:].copy(),
            is_comparable=units.is_comparable[-RECENT_DAYS:],
            sources=_sources(rows.since(-RECENT_DAYS), units.is_comparable[-RECENT_DAYS:]),
            has_narrow_scale=units.has_narrow_scale,
            epochs=timeline.grid(*_week_before_us(time_us)),
            baseline=Baseline.fit(
                well_days, int(is_well[-SHIFT_DAYS:].sum()), units.scale_shares, units.is_borrowed, moments
            ),
            notes=chart.oldest_first(Note),
            episode_spans=episode_spans,
            assessments=chart.oldest_first(Assessment),
            onset_epochs=[
                timeline.grid(*span_us) if timeline.has_rows(*span_us) else None
                for span_us in _onset_weeks_us(episode_spans)
            ],
        )

    def finished_days(self, time_us: int) -> dict[int, bytes]:
        """By ordinal, the wristband's days that a week at this time wants, and that can newly be kept.

        Each holds from then on, for as long as its zone, the epochs in its `reach_us` and the code stay.
        """
        self._table.advance(time_us)
        return self._table.finished_days(np.concatenate(_wanted_days(self._table.chart, time_us)).tolist())

    def _days_at(self, time_us: int) -> tuple[Days, Bools]:
        """The baseline's days followed by the recent ones, and which of them are well."""
        well, recent = _wanted_days(self._table.chart, time_us)
        if not (rows := self._table.days(recent)).arrived.any():
            # A silent patient's baseline would go unused, and patients can stay silent for years.
            return rows, np.zeros(RECENT_DAYS, bool)
        rows = self._table.days(np.append(well[well < recent[0]], recent))
        # Empty days before the first data only cost time.
        has_data = rows.arrived.any(axis=1) | np.isfinite(rows.measures).any(axis=1)
        rows = rows.since(min(int(has_data.argmax()), len(rows.ordinals) - RECENT_DAYS))
        return rows, np.isin(rows.ordinals, well, assume_unique=True)


def _sources(rows: Days, is_comparable: Bools) -> dict[Source, SourceRhythm]:
    rhythms, days = {}, rows.ordinals
    for index, (source, arrived) in enumerate(zip(SOURCES, rows.arrived.T, strict=True)):
        if (has_data := arrived > 0).any():
            is_own = is_comparable[:, index == SOURCE_OF_COLUMN].any(axis=1)
            own_since, today = int(days[(is_own if is_own.any() else has_data).argmax()]), int(days[-1])
            rhythms[source] = SourceRhythm.of(days[has_data], arrived[has_data], today, own_since)
    return rhythms


class NeededInputs:
    """What the weeks at some rising times read. The days between a baseline and its week are left out."""

    def __init__(self, patient_id: str, records: Iterable[Known[Record]], times_us: Sequence[int]) -> None:
        kinds = ZoneChange | Profile | Episode | Assessment
        self._chart = Chart(patient_id, (known for known in records if isinstance(known.event, kinds)))
        self._chart.advance(times_us[0])
        self._last_us, self._first_moved = times_us[-1], date.max
        self._weeks_us: set[tuple[int, int]] = set()
        self.days: set[int] = set()  # their ordinals
        for time_us in times_us:
            self._first_moved = min(self._first_moved, self._chart.advance(time_us))
            self.days.update(np.concatenate(_wanted_days(self._chart, time_us)).tolist())
            onset_weeks_us = _onset_weeks_us(self._chart.episode_spans(time_us))
            self._weeks_us.update([_week_before_us(time_us), *onset_weeks_us])

    @property
    def from_us(self) -> int:
        """Nothing earlier bears on any of the days."""
        return reach_us(min(self.days))[0]

    def zone_on(self, day: date) -> ZoneInfo:
        """As at the last time."""
        return self._chart.zone_on(day)

    def has_one_zone(self, day: date) -> bool:
        """Whether the day's zone is surely the same at all of the times."""
        return day < self._first_moved

    def epoch_spans_us(self, kept: Collection[int]) -> list[tuple[int, int]]:
        """In order, and without overlaps. The days that are `kept` need no epochs."""
        wanted_us = [(start_us - REACH_US, end_us + REACH_US) for start_us, end_us in self._weeks_us]
        wanted_us += map(reach_us, self.days.difference(kept))
        spans_us: list[tuple[int, int]] = []
        for start_us, end_us in sorted(wanted_us):
            if spans_us and start_us <= spans_us[-1][1]:
                start_us, end_us = spans_us[-1][0], max(spans_us.pop()[1], end_us)
            spans_us.append((start_us, min(end_us, self._last_us)))
        return spans_us


def _wanted_days(chart: Chart, time_us: int) -> tuple[Int64s, Int64s]:
    """The ordinals of the well days and of the recent ones, which overlap."""
    today = chart.week_days(time_us)[-1].toordinal()
    return chart.well_days(time_us), np.arange(today - RECENT_DAYS + 1, today + 1)


def _onset_weeks_us(spans: EpisodeSpans) -> list[tuple[int, int]]:
    return [_week_before_us(onset_us) for onset_us in spans.start_us[::-1][:ONSET_WEEKS].tolist()]


def _week_before_us(time_us: int) -> tuple[int, int]:
    end_us = floor_to(time_us, EPOCH_US)
    return end_us - WEEK_US, end_us
