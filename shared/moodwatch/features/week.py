"""The trailing seven days at one scoring time. It holds nothing that was not known by then."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from moodwatch.arrays import Bools, Float32s, Float64s
from moodwatch.epochs import Epochs
from moodwatch.events import Assessment, Episode, Note, Profile
from moodwatch.features.baseline import MIN_BASELINE_DAYS, Baseline, signal_matrix
from moodwatch.features.episodes import EpisodeSpans
from moodwatch.features.imputation import Imputed, impute
from moodwatch.features.measures import MEASURE_COLUMN, MEASURES
from moodwatch.features.rhythm import measure_rhythm
from moodwatch.times import DAY_US, EPOCH_US

WEEK_US = 7 * DAY_US
WEEK_EPOCHS = WEEK_US // EPOCH_US
MIN_MEASURED_DAYS = 3
RECENT_DAYS = 3
ONSET_WEEKS = 2  # each costs a model as much as the current week

_SUFFICIENT_COLUMNS = [MEASURE_COLUMN[measure.name] for measure in MEASURES if measure.sufficient]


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
