"""A patient's daily measures as time moves forward. A day is measured again only when it may have changed."""

from collections.abc import Callable, Iterable, Mapping
from datetime import date
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from moodwatch.arrays import Float64s, Int64s
from moodwatch.events import Assessment, DailySummary, Profile, SelfReport, ZoneChange
from moodwatch.features.baseline import SIGNALS
from moodwatch.features.chart import BASELINE_REACH_DAYS, WEEK_DAYS, Chart, History
from moodwatch.features.measure_types import SOURCES
from moodwatch.features.measures import RECORDED_MEASURES, WRISTBAND_MEASURES
from moodwatch.features.timeline import Timeline
from moodwatch.features.units import NO_DEVICE
from moodwatch.features.wristband_day import FIRST_DAY, day_span_us
from moodwatch.times import DAY_US, local_date

# In any zone, a day's measures depend only on the UTC day of the same date and on so many around it.
_DAYS_BEFORE, _DAYS_AFTER = 2, 1
_FIRST_ORDINAL = FIRST_DAY.toordinal()
_SLOTS = BASELINE_REACH_DAYS + WEEK_DAYS
_WRISTBAND_ROW = np.dtype(
    [
        ("measures", np.float64, len(WRISTBAND_MEASURES)),
        ("arrived", np.int64),
        ("device", np.int64),
        ("intensity", np.float64),
        ("signal_moments", np.float64, (3, len(SIGNALS))),
        ("end_us", np.int64),
    ]
)
_RECORDED_ROW = np.dtype(
    [
        ("measures", np.float64, len(RECORDED_MEASURES)),
        ("arrived", np.int64, len(SOURCES) - 1),
        ("device", np.int64),
    ]
)
_UNWORN = np.array((np.nan, 0, NO_DEVICE, np.nan, 0, 0), _WRISTBAND_ROW)
_UNRECORDED = np.array((np.nan, 0, NO_DEVICE), _RECORDED_ROW)


class Days(NamedTuple):
    """A row for each day, oldest first."""

    ordinals: Int64s
    measures: Float64s  # (days, MEASURES)
    arrived: Int64s  # (days, SOURCES): the ordinal of the day on which each source told of it, or 0
    devices: Int64s  # (days, 2): of the wristband and of the tracker
    intensity: Float64s
    signal_moments: Float64s

    def since(self, row: int) -> "Days":
        return Days._make(column[row:] for column in self)


def reach_us(ordinal: int) -> tuple[int, int]:
    """The whole UTC days on which a day's measures may depend. Once they are over, the day is finished."""
    number = ordinal - _FIRST_ORDINAL
    return (number - _DAYS_BEFORE) * DAY_US, (number + _DAYS_AFTER + 1) * DAY_US


def days_reaching(time_us: int) -> range:
    """The ordinals of the days whose `reach_us` holds this time."""
    ordinal = time_us // DAY_US + _FIRST_ORDINAL
    return range(ordinal - _DAYS_AFTER, ordinal + _DAYS_BEFORE + 1)


class _Rows:
    """Each day's row lies at its ordinal, modulo their number, so that the years do not pile up."""

    def __init__(self, blank: NDArray[np.void], days_with_data: set[int]) -> None:
        self._blank, self.days_with_data = blank, days_with_data
        self.rows = np.zeros(_SLOTS, blank.dtype)
        self.ordinals = np.zeros(_SLOTS, np.int64)  # 0 where a row has to be measured

    def of(self, ordinals: Int64s, measure: Callable[[int], Any]) -> NDArray[np.void]:
        slots = ordinals % _SLOTS
        if len(missing := ordinals[self.ordinals[slots] != ordinals]):
            self.rows[missing % _SLOTS] = self._blank
            for ordinal in self.days_with_data.intersection(missing.tolist()):
                self.rows[ordinal % _SLOTS] = measure(ordinal)
            self.ordinals[missing % _SLOTS] = missing
        return self.rows.take(slots)


class DayTable:
    """`kept` has `finished_days` of an earlier table, which stand in for the epochs of those days."""

    def __init__(self, history: History, kept: Mapping[int, bytes]) -> None:
        self.chart = Chart(history.patient_id, history.records)
        self.timeline = Timeline(history.epochs, history.epochs_known_at_us)
        # Of all records, only these can change a wristband's day.
        places = (known for known in history.records if isinstance(known.event, Profile | ZoneChange))
        self._places = Chart(history.patient_id, places)
        self._kept = kept
        self._wristband = _Rows(_UNWORN, _days_reaching_any(history.epochs.start_us).union(kept))
        self._recorded = _Rows(_UNRECORDED, _days_near_records(history))
        self._trackers: dict[str | None, int] = {}
        self._time_us = 0

    def advance(self, time_us: int) -> None:
        if time_us < self._time_us:
            raise ValueError("weeks must be asked for in order of time")
        wristband, recorded = self._wristband, self._recorded
        recorded.ordinals[recorded.ordinals >= self.chart.advance(time_us).toordinal()] = 0
        wristband.ordinals[wristband.ordinals >= self._places.advance(time_us).toordinal()] = 0
        # A day that was under way changes with the time alone.
        wristband.ordinals[wristband.rows["end_us"] > min(self.timeline.advance(time_us), self._time_us)] = 0
        self._time_us = time_us

    def days(self, ordinals: Int64s) -> Days:
        """No two of them may lie further apart than a baseline can."""
        wristband = self._wristband.of(ordinals, self._measure_wristband)
        recorded = self._recorded.of(ordinals, self._measure_recorded)
        measures, arrived, devices = (
            np.column_stack([wristband[name], recorded[name]]) for name in _RECORDED_ROW.names or ()
        )
        return Days(ordinals, measures, arrived, devices, wristband["intensity"], wristband["signal_moments"])

    def finished_days(self, ordinals: Iterable[int]) -> dict[int, bytes]:
        """Of these days, the wristband's that are not kept yet, and that no epoch at hand will change."""
        with_epochs = self._wristband.days_with_data.intersection(ordinals).difference(self._kept)
        settled = with_epochs - _days_reaching_any(self.timeline.awaited_us)
        finished = [ordinal for ordinal in settled if reach_us(ordinal)[1] <= self._time_us]
        rows = self._wristband.of(np.array(finished, np.int64), self._measure_wristband)
        return {ordinal: row.tobytes() for ordinal, row in zip(finished, rows, strict=True)}

    def _measure_wristband(self, ordinal: int) -> Any:
        if ordinal in self._kept:
            return np.frombuffer(self._kept[ordinal], _WRISTBAND_ROW)[0]
        zone = self._places.zone_on(day := date.fromordinal(ordinal))
        worn, (_, end_us) = self.timeline.day(day, zone), day_span_us(day, zone)
        arrived = _day_of_arrival(worn.arrived_us, zone)
        return worn.measures, arrived, worn.device, worn.intensity, worn.signal_moments, end_us

    def _measure_recorded(self, ordinal: int) -> Any:
        zone = self.chart.zone_on(day := date.fromordinal(ordinal))
        recorded = self.chart.recorded.on(day)
        tracker = self._trackers.setdefault(recorded.tracker, len(self._trackers))
        arrived = [_day_of_arrival(time_us, zone) for time_us in recorded.arrived_us]
        return recorded.measures, arrived, tracker if arrived[0] else NO_DEVICE


def _day_of_arrival(arrived_us: int, zone: ZoneInfo) -> int:
    # What comes at the stroke of midnight closes the day before.
    return arrived_us and local_date(arrived_us - 1, zone).toordinal()


def _days_reaching_any(times_us: Int64s) -> set[int]:
    midnights_us = np.unique(times_us // DAY_US) * DAY_US
    return {ordinal for midnight_us in midnights_us.tolist() for ordinal in days_reaching(midnight_us)}


def _days_near_records(history: History) -> set[int]:
    events = [known.event for known in history.records]
    utc_days = {event.time.toordinal() for event in events if isinstance(event, SelfReport | Assessment)}
    # A local date and the UTC date differ by a day at most.
    near = {ordinal + step for ordinal in utc_days for step in (-1, 0, 1)}
    return near.union(event.date.toordinal() for event in events if isinstance(event, DailySummary))
