"""The trailing seven days at one scoring time, the weeks before them, the baseline, and what they lack.

A week holds nothing that was not known by then.
"""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from moodwatch.arrays import Bools, Float32s, Float64s
from moodwatch.epochs import Epochs
from moodwatch.events import SCALES, Assessment, Episode, Gap, Note, Outage, Profile
from moodwatch.features.baseline import MIN_BASELINE_DAYS, Baseline, signal_matrix
from moodwatch.features.chart import WEEK_DAYS
from moodwatch.features.days import measure_rhythm
from moodwatch.features.episodes import EpisodeSpans
from moodwatch.features.imputation import Imputed, impute
from moodwatch.features.measure_types import SOURCES, Source
from moodwatch.features.measures import (
    MEASURE_COLUMN,
    MEASURES,
    SOURCE_OF_COLUMN,
)
from moodwatch.features.sources import DAILY_PATIENCE_DAYS, SourceRhythm
from moodwatch.times import DAY_US, EPOCH_US

WEEK_US = 7 * DAY_US
WEEK_EPOCHS = WEEK_US // EPOCH_US
RECENT_DAYS = 63
SHIFT_DAYS = 14  # on any of which a shift from the baseline may have begun
MIN_MEASURED_DAYS = 3
ONSET_WEEKS = 2  # each costs a model as much as the current week
RUN_IN_DAYS = 14

_IS_SUFFICIENT = np.array([measure.sufficient for measure in MEASURES])
_RECENT_EPOCHS = 2 * DAY_US // EPOCH_US
_EPOCHS_TO_JUDGE_WEAR = DAY_US // 2 // EPOCH_US
_HARDLY_WORN = 0.25
_TRACKER_SLEEP_AND_STEPS = [MEASURE_COLUMN["summary_sleep_hours"], MEASURE_COLUMN["summary_steps"]]
_RAISED = np.array([SCALES[own.name].raised if own.name in SCALES else np.inf for own in MEASURES])


@dataclass(frozen=True)
class Week:
    """NaN marks what is missing. The costly parts are worked out only if a model asks for them."""

    profile: Profile
    time_us: int
    days: list[date]  # seven local days, of which the last is still under way
    recent: Float64s  # (RECENT_DAYS, MEASURES) up to the last of `days`, in each measure's own unit
    is_comparable: Bools  # which of these come from the device and scale that the baseline is of
    sources: dict[Source, SourceRhythm]  # those that have any of these days
    has_narrow_scale: bool  # a self-report seems to be on a scale such as 1 to 7
    epochs: Epochs  # WEEK_EPOCHS rows, as measured
    baseline: Baseline
    notes: list[Note]  # all so far, oldest first
    episode_spans: EpisodeSpans
    assessments: list[Assessment]  # all so far, oldest first
    # The week before each of the latest ONSET_WEEKS onsets, newest first, or None where nothing was recorded.
    onset_epochs: list[Epochs | None]

    @property
    def daily(self) -> Float64s:
        """(days, MEASURES), in each measure's own unit."""
        return self.recent[-WEEK_DAYS:]

    @cached_property
    def recent_z(self) -> Float64s:
        """`recent` in standard deviations from the patient's own baseline."""
        return np.where(self.is_comparable, self.baseline.daily_z(self.recent), np.nan)

    @property
    def daily_z(self) -> Float64s:
        """`daily` in standard deviations from the patient's own baseline."""
        return self.recent_z[-WEEK_DAYS:]

    @property
    def daily_z_by_means(self) -> Float64s:
        """As `daily_z`, against the mean and the spread of the baseline's latest eight weeks of data."""
        return np.where(self.is_comparable[-WEEK_DAYS:], self.baseline.by_means().daily_z(self.daily), np.nan)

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
        """Nothing usable has come for longer than is usual. Ratings count only if there is nothing else."""
        counts = self._is_fresh & (np.isinf(_RAISED) | (len(self.sources) == 1))
        if any(not own.is_slow for source, own in self.sources.items() if source != "assessment"):
            counts[:-DAILY_PATIENCE_DAYS] = False  # a slow source does not excuse a daily one
        return not np.isfinite(self.recent)[counts].any()

    @cached_property
    def shortfall(self) -> str | None:
        """Why the week cannot be scored, or None if it can."""
        if self._is_covered_by(np.isfinite(self.recent_z)):
            return None
        if self._is_covered_by(np.isfinite(self.recent)):
            return f"no baseline yet: it needs {MIN_BASELINE_DAYS} well days with data before this week"
        if self.is_silent and self.sources.keys() == {"assessment"}:
            return "no sleep, activity, heart rate or self-report, and no recent rating"
        if self.is_silent:
            return (
                f"no usable sleep, activity, heart rate or self-report in the last {DAILY_PATIENCE_DAYS} days"
            )
        return f"fewer than {MIN_MEASURED_DAYS} of the last 7 days have usable data"

    @cached_property
    def _is_fresh(self) -> Bools:
        """The places in `recent` from which a value would show that its source is not overdue."""
        patience_days = np.array(
            [self.sources[own].patience_days if own in self.sources else 0 for own in SOURCES]
        )
        age_days = np.arange(RECENT_DAYS)[::-1, None]
        is_fresh: Bools = _IS_SUFFICIENT & (age_days < patience_days[SOURCE_OF_COLUMN])
        if len(self.sources) > 1:
            # Only a new rating, and not a calm one, can speak for daily sources that have stopped.
            is_fresh &= np.isinf(_RAISED) | ((self.recent >= _RAISED) & (age_days < DAILY_PATIENCE_DAYS))
        return is_fresh

    def _is_covered_by(self, measured: Bools) -> bool:
        one_is_enough = np.array(
            [own == "assessment" or (own in self.sources and self.sources[own].is_slow) for own in SOURCES]
        )
        is_enough = one_is_enough[SOURCE_OF_COLUMN] | (measured[-WEEK_DAYS:].sum(axis=0) >= MIN_MEASURED_DAYS)
        return bool((is_enough & (measured & self._is_fresh)[-SHIFT_DAYS:].any(axis=0)).any())


def outages_in(week: Week) -> tuple[Outage, ...]:
    """A source that the patient has not used in the recent weeks is no outage, and neither are ratings."""

    def has_stopped(source: Source, rhythm: SourceRhythm) -> bool:
        if source == "wristband" and not rhythm.is_slow:  # it streams, so two days can be told to the epoch
            return not np.isfinite(week.epochs.values[-_RECENT_EPOCHS:]).any()
        return rhythm.is_overdue

    return tuple(
        Outage(source=source, last_day=rhythm.last_day, habitual=rhythm.is_habitual)
        for source, rhythm in week.sources.items()
        if source != "assessment" and has_stopped(source, rhythm)
    )


def gaps_in(week: Week) -> tuple[Gap, ...]:
    stopped = {outage.source for outage in outages_in(week)}
    worn = week.epochs["worn"][-_RECENT_EPOCHS:]
    worn = worn[np.isfinite(worn)]
    found: dict[Gap, bool] = {
        "not_worn": len(worn) >= _EPOCHS_TO_JUDGE_WEAR and bool(worn.mean() < _HARDLY_WORN),
        "silent_device": bool(stopped & {"wristband", "summary"}),
        "missed_self_reports": "self_report" in stopped,
        "narrow_scale": week.has_narrow_scale,
        "no_nights": _has_lost_its_nights(week),
    }
    gaps = tuple(gap for gap, is_found in found.items() if is_found)
    is_learning = any(
        not rhythm.is_overdue and rhythm.comparable_days < _run_in_days(rhythm)
        for rhythm in week.sources.values()
    )
    return ("run_in",) if not gaps and week.shortfall and is_learning and not week.is_silent else gaps


def _has_lost_its_nights(week: Week) -> bool:
    """The tracker is worn by day, and gave nights before or gives 0. Perhaps it charges then."""
    hours, steps = week.recent[:, _TRACKER_SLEEP_AND_STEPS].T
    latest = slice(-WEEK_DAYS - 1, None)
    has_stopped = not (hours[latest] > 0).any() and np.isfinite(steps[latest]).sum() >= WEEK_DAYS - 1
    return bool(has_stopped and ((hours > 0).sum() >= 2 * WEEK_DAYS or (hours[latest] == 0).any()))


def _run_in_days(rhythm: SourceRhythm) -> int:
    """A new source or scale needs a baseline of its own, which takes a slow one longer."""
    return RUN_IN_DAYS + rhythm.is_slow * MIN_BASELINE_DAYS * rhythm.wait_days
