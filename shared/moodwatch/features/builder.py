"""Cuts a patient's history at a scoring time, and only then measures, normalizes and imputes it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.epochs import Epochs
from moodwatch.events import (
    Assessment,
    DailySummary,
    Episode,
    Known,
    Note,
    Profile,
    Record,
    SelfReport,
    ZoneChange,
)
from moodwatch.features.baseline import MEAN_DAYS, SIGNALS, Baseline, signal_moments
from moodwatch.features.chart import BASELINE_REACH_DAYS, WEEK_DAYS, Chart, History
from moodwatch.features.days import measure_day
from moodwatch.features.episodes import EpisodeSpans
from moodwatch.features.measure_types import SOURCES, Source
from moodwatch.features.measures import MEASURES, SOURCE_OF_COLUMN, WRISTBAND_MEASURES
from moodwatch.features.sources import SourceRhythm
from moodwatch.features.units import (
    IN_DEVICE_UNITS,
    NO_DEVICE,
    in_current_unit,
    of_current_device,
    settle_scales,
)
from moodwatch.features.week import ONSET_WEEKS, RECENT_DAYS, SHIFT_DAYS, WEEK_US, Week
from moodwatch.features.wristband_day import WristbandDay, day_span_us
from moodwatch.signals import STILLNESS_REACH_US, mask_long_stillness
from moodwatch.times import (
    DAY_US,
    EPOCH_US,
    MAX_TIME_US,
    ceil_to,
    floor_to,
    from_us,
    local_date,
    local_time_us,
)

REACH_US = ceil_to(STILLNESS_REACH_US, EPOCH_US)
# In any zone, all that a day's measures depend on lies this close to the UTC midnight at which it begins.
_DAY_REACH_US = 3 * DAY_US // 2
_SKIN_SIGNALS = [not name.startswith("activity") for name in SIGNALS]
_DEVICES = list(enumerate(SOURCES[:2]))
_KEPT_DAYS = BASELINE_REACH_DAYS + WEEK_DAYS
_DAY_ROW = np.dtype(
    [
        ("day", np.int64),  # its ordinal
        ("measures", np.float64, len(MEASURES)),
        ("arrived", np.int64, len(SOURCES)),  # the ordinal of the day on which each source told of it, or 0
        ("devices", np.int64, len(_DEVICES)),
        ("intensity", np.float64),
        ("signal_moments", np.float64, (3, len(SIGNALS))),
    ]
)


@dataclass(frozen=True)
class MeasuredDay:
    measures: Float64s
    signal_moments: Float64s
    intensity: float  # activity in a minute of movement
    arrived_us: int  # when its first epoch became usable, or 0 without one

    @property
    def device(self) -> int:
        """Tells a wristband, which senses the skin, from an actigraph."""
        has_signal = self.signal_moments[0] > 0
        return int(has_signal[_SKIN_SIGNALS].any()) if has_signal.any() else NO_DEVICE


UNWORN_DAY = MeasuredDay(np.full(len(WRISTBAND_MEASURES), np.nan), np.zeros((3, len(SIGNALS))), np.nan, 0)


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
        self._first_usable_us = np.full(len(self._current), MAX_TIME_US)

    def advance(self, time_us: int) -> date:
        """Returns the first day whose measures may have changed."""
        self._now_us = time_us
        arrived = slice(self._entered, int(np.searchsorted(self._usable_from_us, time_us, "right")))
        self._entered = arrived.stop
        if arrived.start == arrived.stop:
            return date.max
        start_us, newest = np.unique(self._versions.start_us[arrived][::-1], return_index=True)
        rows = np.searchsorted(self._current.start_us, start_us)
        self._current.values[rows] = self._versions.values[arrived][::-1][newest]
        every_row = np.searchsorted(self._current.start_us, self._versions.start_us[arrived])
        np.minimum.at(self._first_usable_us, every_row, self._usable_from_us[arrived])
        return from_us(int(start_us[0]) - REACH_US - DAY_US // 2).date()

    def grid(self, start_us: int, end_us: int) -> Epochs:
        wide = self._current.on_grid(start_us - REACH_US, end_us + REACH_US)
        return mask_long_stillness(wide).on_grid(start_us, end_us)

    def has_rows(self, start_us: int, end_us: int) -> bool:
        return self._arrived_us(start_us, end_us) > 0

    def day(self, day: date, zone: ZoneInfo) -> MeasuredDay:
        start_us, end_us = day_span_us(day, zone)
        if not self.has_rows(start_us, end_us):
            return UNWORN_DAY
        grid = self.grid(start_us, end_us)
        midnights = [ceil_to(local_time_us(day + timedelta(days=ahead), zone), EPOCH_US) for ahead in (0, 1)]
        worn = WristbandDay(grid, day, zone, self._now_us)
        return MeasuredDay(
            measure_day(worn).astype(np.float64),
            signal_moments(grid.on_grid(*midnights)),
            worn.intensity,
            self._arrived_us(*midnights),
        )

    def _arrived_us(self, start_us: int, end_us: int) -> int:
        first, last = np.searchsorted(self._current.start_us, [start_us, end_us])
        return int(self._first_usable_us[first:last].min(initial=MAX_TIME_US)) % MAX_TIME_US


class WeekBuilder:
    """Ask for times in rising order: work on one week is then reused for the next."""

    def __init__(self, history: History) -> None:
        self._chart = Chart(history.patient_id, history.records)
        self._timeline = Timeline(history.epochs, history.epochs_known_at_us)
        self._time_us = 0
        self._kept = np.zeros(_KEPT_DAYS, _DAY_ROW)  # each at its ordinal, modulo their number
        self._trackers: dict[str | None, int] = {}
        self._first_day = _first_day_of(history).toordinal()

    def week_at(self, time_us: int) -> Week:
        chart, timeline = self._advance(time_us)
        days = chart.week_days(time_us)
        today = days[-1].toordinal()
        recent = np.arange(today - RECENT_DAYS + 1, today + 1)
        well = chart.well_days(time_us)
        # A silent patient's baseline would go unused, and patients can stay silent for years.
        well = well[well >= self._first_day] if self._rows(recent)["arrived"].any() else well[:0]
        ordinals = np.append(well[well < recent[0]], recent)
        rows = self._rows(ordinals)
        daily = rows["measures"].copy()
        is_current = {source: of_current_device(rows["devices"][:, index]) for index, source in _DEVICES}
        is_in_unit = is_current["wristband"] & in_current_unit(rows["intensity"])
        for index, source in _DEVICES:
            is_other = ~is_current[source] & (rows["devices"][:, index] != NO_DEVICE)
            daily[np.outer(is_other, index == SOURCE_OF_COLUMN)] = np.nan
        daily[np.outer(~is_in_unit, IN_DEVICE_UNITS)] = np.nan
        scales = settle_scales(daily)
        is_well = np.isin(ordinals, well, assume_unique=True)
        moments = rows["signal_moments"][is_well & is_in_unit][-MEAN_DAYS:].sum(axis=0)
        episode_spans = chart.episode_spans(time_us)
        return Week(
            profile=chart.profile,
            time_us=time_us,
            days=days,
            recent=rows["measures"][-RECENT_DAYS:].copy(),
            is_comparable=np.isfinite(daily[-RECENT_DAYS:]),
            sources=_sources(rows[-RECENT_DAYS:], is_current),
            narrow_top=scales.narrow_top,
            epochs=timeline.grid(*_week_before_us(time_us)),
            baseline=Baseline.fit(
                daily[is_well], scales.typical_sd, moments, int(is_well[-SHIFT_DAYS:].sum())
            ),
            notes=chart.oldest_first(Note),
            episode_spans=episode_spans,
            assessments=chart.oldest_first(Assessment),
            onset_epochs=[
                timeline.grid(*span_us) if timeline.has_rows(*span_us) else None
                for span_us in _onset_weeks_us(episode_spans)
            ],
        )

    def _advance(self, time_us: int) -> tuple[Chart, Timeline]:
        if time_us < self._time_us:
            raise ValueError("weeks must be asked for in order of time")
        under_way = from_us(self._time_us - DAY_US // 2).date()
        changed = min(self._chart.advance(time_us), self._timeline.advance(time_us), under_way)
        self._kept["day"][self._kept["day"] >= changed.toordinal()] = 0
        self._time_us = time_us
        return self._chart, self._timeline

    def _rows(self, ordinals: Int64s) -> NDArray[np.void]:
        slots = ordinals % _KEPT_DAYS
        for ordinal in ordinals[self._kept["day"][slots] != ordinals].tolist():
            self._kept[ordinal % _KEPT_DAYS] = self._measure(date.fromordinal(ordinal))
        return self._kept[slots]

    def _measure(self, day: date) -> tuple[object, ...]:
        zone = self._chart.zone_on(day)
        wristband, recorded = self._timeline.day(day, zone), self._chart.recorded.on(day)
        tracker = self._trackers.setdefault(recorded.tracker, len(self._trackers))
        return (
            day.toordinal(),
            np.concatenate([wristband.measures, recorded.measures]),
            # What comes at the stroke of midnight closes the day before.
            [
                us and local_date(us - 1, zone).toordinal()
                for us in (wristband.arrived_us, *recorded.arrived_us)
            ],
            [wristband.device, tracker if recorded.arrived_us[0] else NO_DEVICE],
            wristband.intensity,
            wristband.signal_moments,
        )


def _first_day_of(history: History) -> date:
    """No earlier day has anything to measure."""
    days = [from_us(int(history.epochs.start_us.min())).date()] if len(history.epochs) else []
    for known in history.records:
        if isinstance(known.event, DailySummary):
            days.append(known.event.date)
        elif isinstance(known.event, SelfReport | Assessment):
            days.append(known.event.time.date())
    return min(days, default=date.max) - timedelta(days=1)


def _sources(rows: NDArray[np.void], is_current: dict[Source, Bools]) -> dict[Source, SourceRhythm]:
    rhythms = {}
    for source, arrived in zip(SOURCES, rows["arrived"].T, strict=True):
        if (has_data := arrived > 0).any():
            is_own = has_data & is_current[source][-len(rows) :] if source in is_current else has_data
            device_since, today = int(rows["day"][is_own.argmax()]), int(rows["day"][-1])
            rhythms[source] = SourceRhythm.of(rows["day"][has_data], arrived[has_data], today, device_since)
    return rhythms


class NeededInputs(NamedTuple):
    epoch_spans_us: list[tuple[int, int]]  # in order, and without overlaps
    reports_from_us: int


def needed_inputs(patient_id: str, records: Iterable[Known[Record]], times_us: Sequence[int]) -> NeededInputs:
    """What the weeks at these rising times read. The days between a baseline and its week are left out."""
    kinds = ZoneChange | Profile | Episode | Assessment
    chart = Chart(patient_id, (known for known in records if isinstance(known.event, kinds)))
    days: set[int] = set()
    wanted_us: set[tuple[int, int]] = set()
    for time_us in times_us:
        chart.advance(time_us)
        today = chart.week_days(time_us)[-1].toordinal()
        days.update(range(today - RECENT_DAYS + 1, today + 1), chart.well_days(time_us).tolist())
        wanted_us.update([_week_before_us(time_us), *_onset_weeks_us(chart.episode_spans(time_us))])
    midnights_us = [local_time_us(date.fromordinal(day), ZoneInfo("UTC")) for day in days]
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
