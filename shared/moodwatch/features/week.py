"""The trailing seven days at one scoring time, how far they stand from the baseline, and what they lack.

A week holds nothing that was not known by then.
"""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from moodwatch.arrays import Bools, Float32s, Float64s
from moodwatch.epochs import Epochs
from moodwatch.events import Assessment, Episode, Gap, Note, Profile
from moodwatch.features.baseline import MIN_BASELINE_DAYS, Baseline, signal_matrix
from moodwatch.features.days import measure_rhythm
from moodwatch.features.episodes import EpisodeSpans
from moodwatch.features.imputation import Imputed, impute
from moodwatch.features.measure_types import Measure
from moodwatch.features.measures import (
    MEASURE_COLUMN,
    MEASURES,
    SELF_REPORT_MEASURES,
    SUMMARY_MEASURES,
    WRISTBAND_MEASURES,
)
from moodwatch.times import DAY_US, EPOCH_US

WEEK_US = 7 * DAY_US
WEEK_EPOCHS = WEEK_US // EPOCH_US
MIN_MEASURED_DAYS = 3
RECENT_DAYS = 3
ONSET_WEEKS = 2  # each costs a model as much as the current week

_SUFFICIENT_COLUMNS = [MEASURE_COLUMN[measure.name] for measure in MEASURES if measure.sufficient]
_RECENT_EPOCHS = 2 * DAY_US // EPOCH_US
_EPOCHS_TO_JUDGE_WEAR = DAY_US // 2 // EPOCH_US
_HARDLY_WORN = 0.25
_HALF_LIFE_DAYS = 3.0  # warning signs lead an onset by 3 to 7 days
_PERSISTENCE = np.array([measure.persistence for measure in MEASURES])
_MAX_DAILY_Z = 4.0  # one freak day must not carry a week
_MIN_DAYS = 2


@dataclass(frozen=True)
class Week:
    """NaN marks what is missing. The costly parts are worked out only if a model asks for them."""

    profile: Profile
    time_us: int
    days: list[date]  # seven local days, of which the last is still under way
    daily: Float64s  # (days, MEASURES), in each measure's own unit
    epochs: Epochs  # WEEK_EPOCHS rows, as measured
    baseline: Baseline
    notes: list[Note]  # all so far, oldest first
    episode_spans: EpisodeSpans
    assessments: list[Assessment]  # all so far, oldest first
    # The week before each of the latest ONSET_WEEKS onsets, newest first, or None where nothing was recorded.
    onset_epochs: list[Epochs | None]

    @cached_property
    def daily_z(self) -> Float64s:
        """`daily` in standard deviations from the patient's own baseline."""
        return self.baseline.daily_z(self.daily)

    @cached_property
    def signals(self) -> Imputed:
        """(WEEK_EPOCHS, SIGNALS) in standard deviations from the baseline, with short gaps filled."""
        return impute(self.baseline.signal_z(signal_matrix(self.epochs)))

    @cached_property
    def rhythm(self) -> Float32s:
        """The week's RHYTHM_MEASURES."""
        return measure_rhythm(self.epochs, self.profile.zone)

    @property
    def episodes(self) -> list[Episode]:
        """All that have begun, oldest first. One that has not ended has no outcome yet."""
        return self.episode_spans.episodes

    @property
    def current_episode(self) -> Episode | None:
        """The latest episode that touches the week. An onset needs a well week before it."""
        return self.episode_spans.latest_touching(self.time_us - WEEK_US, self.time_us)

    def end_us(self, episode: Episode) -> int:
        return self.episode_spans.end_us_of(episode)

    @property
    def is_silent(self) -> bool:
        return not np.isfinite(self.daily[-RECENT_DAYS:, _SUFFICIENT_COLUMNS]).any()

    @property
    def shortfall(self) -> str | None:
        """Why the week cannot be scored, or None if it can."""
        if _covers_week(np.isfinite(self.daily_z)):
            return None
        if _covers_week(np.isfinite(self.daily)):
            return f"no baseline yet: it needs {MIN_BASELINE_DAYS} well days with data before this week"
        if self.is_silent:
            return f"no usable sleep, activity, heart rate or self-report in the last {RECENT_DAYS} days"
        return f"fewer than {MIN_MEASURED_DAYS} of the last 7 days have usable data"


def _covers_week(measured: Bools) -> bool:
    measured = measured[:, _SUFFICIENT_COLUMNS]
    return bool(((measured.sum(axis=0) >= MIN_MEASURED_DAYS) & measured[-RECENT_DAYS:].any(axis=0)).any())


def gaps_in(week: Week) -> tuple[Gap, ...]:
    """A source that the patient has never used is no gap."""

    def has_stopped(measures: tuple[Measure, ...]) -> bool:
        columns = [MEASURE_COLUMN[measure.name] for measure in measures]
        measured = np.isfinite(week.daily[:, columns])
        return bool(measured.any() or week.baseline.days[columns].any()) and not measured[-RECENT_DAYS:].any()

    recent = week.epochs.values[-_RECENT_EPOCHS:]
    worn = week.epochs["worn"][-_RECENT_EPOCHS:]
    worn = worn[np.isfinite(worn)]
    wristband_is_silent = not np.isfinite(recent).any() and (
        bool(np.isfinite(week.epochs.values).any()) or has_stopped(WRISTBAND_MEASURES)
    )
    found: dict[Gap, bool] = {
        "not_worn": len(worn) >= _EPOCHS_TO_JUDGE_WEAR and bool(worn.mean() < _HARDLY_WORN),
        "silent_device": wristband_is_silent or has_stopped(SUMMARY_MEASURES),
        "missed_self_reports": has_stopped(SELF_REPORT_MEASURES),
    }
    return tuple(gap for gap, is_found in found.items() if is_found)


def recent_shifts(week: Week) -> Float64s:
    """Each measure's recency-weighted departure, in standard errors; NaN where it cannot be told."""
    measured = np.isfinite(week.daily_z)
    age_days = np.arange(len(measured))[::-1, None]
    weights = measured * 0.5 ** (age_days / _HALF_LIFE_DAYS)
    weights /= np.maximum(weights.sum(axis=0), 1e-9)
    mean_z = np.nansum(weights * week.daily_z.clip(-_MAX_DAILY_Z, _MAX_DAILY_Z), axis=0)
    week_variance = _PERSISTENCE + (1 - _PERSISTENCE) * np.square(weights).sum(axis=0)
    # A baseline of a few days has its own error, and persistent days shrink it no faster than whole weeks do.
    days = np.maximum(week.baseline.days, 1)
    variance = week_variance + _PERSISTENCE / np.maximum(days / 7, 1) + (1 - _PERSISTENCE) / days
    return np.where(measured.sum(axis=0) >= _MIN_DAYS, mean_z / np.sqrt(variance), np.nan)
