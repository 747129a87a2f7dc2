"""Turns a week into a window: one fixed-size record of numbers, the same in training and in scoring."""

from collections import Counter
from collections.abc import Collection
from math import log1p, nan, tau
from operator import attrgetter
from statistics import median

import numpy as np
from numpy.typing import NDArray

from moodwatch.arrays import Bools, Float32s
from moodwatch.epochs import Epochs
from moodwatch.events import Episode, Note, Polarity
from moodwatch.features import (
    MEASURES,
    RHYTHM_MEASURES,
    SIGNALS,
    WEEK_DAYS,
    WEEK_EPOCHS,
    Week,
    local_clock_us,
    signal_matrix,
    week_mean_row,
)
from moodwatch.metrics import STATES
from moodwatch.models.bdnet.presets import BdNetArchitecture, InputSizes
from moodwatch.times import DAY_US, to_us

Windows = NDArray[np.void]
WINDOWS_AT_ONCE = 256

NO_RECORD = len(STATES)
POLE_OF: dict[Polarity, int] = {"depressive": 0, "hypomanic": 1, "manic": 1, "mixed": 1}
# Ratings are the last columns of a day, and reach BD-Net by a way of their own.
MEASURE_NAMES = tuple(measure.name for measure in MEASURES if measure.source != "assessment")
_CLOCK = ("hour_sin", "hour_cos", "position")
_RATINGS = tuple(
    f"{scale}_{part}" for scale in ("ymrs", "hamd") for part in ("last", "before", "usual", "age")
)
EPISODE_TIMING = ("duration", "time_since", "number")
EPISODE_OUTCOMES = ("ymrs", "hamd", "responded", "hospitalized")
EPISODE_FEATURES = (*POLE_OF, "under_way", *EPISODE_TIMING, *EPISODE_OUTCOMES)
_HISTORY = ("number", "time_since", "manic_balance")
FEATURE_SCHEMA: dict[str, list[str]] = {
    "signals": list(SIGNALS),
    "clock features": list(_CLOCK),
    "daily measures": list(MEASURE_NAMES),
    "rhythm measures": list(RHYTHM_MEASURES),
    "rating features": list(_RATINGS),
    "episode features": list(EPISODE_FEATURES),
    "history features": list(_HISTORY),
    "states": list(STATES),
}
# The fields of a window whose last axis has names, by which a bundle picks its columns.
GROUP_OF_FIELD = {
    "signals": "signals",
    "observed": "signals",
    "clock": "clock features",
    "daily_z": "daily measures",
    "rhythm": "rhythm measures",
    "ratings": "rating features",
    "episodes": "episode features",
    "history": "history features",
}
# The inputs that can be hidden, by the field that is NaN without them.
INPUTS_IN: dict[str, tuple[str, ...]] = {
    "signals": SIGNALS,
    "daily_z": MEASURE_NAMES,
    "rhythm": RHYTHM_MEASURES,
    "ratings": ("ratings",),
    "note_age_days": ("notes",),
    "episode_age_days": ("episodes",),
}
RATING_UNIT_POINTS = 5.0
_RATING_FRESH_DAYS = 14
_RATINGS_FOR_USUAL = 26
_MAX_Z = 5.0
_SEVERE_POINTS = 30.0
_LONG_AGO_DAYS = 6 * 365
_LOG_YEAR = log1p(365)
# Sleep regularity runs to 100, and the other rhythm measures to about 1.
_RHYTHM_SCALE = np.array([100 if name == "sleep_regularity" else 1 for name in RHYTHM_MEASURES])


def input_sizes(note_embedding: int) -> InputSizes:
    return InputSizes(
        signals=len(SIGNALS),
        clock=len(_CLOCK),
        days=WEEK_DAYS,
        measures=len(MEASURE_NAMES),
        rhythm=len(RHYTHM_MEASURES),
        ratings=len(_RATINGS),
        note=note_embedding,
        episode=len(EPISODE_FEATURES),
        history=len(_HISTORY),
    )


def window_type(architecture: BdNetArchitecture) -> np.dtype[np.void]:
    """The fields of a `Batch`, less the embeddings of the notes, which many windows share."""
    steps = 1 + architecture.onset_weeks, WEEK_EPOCHS // architecture.epochs_per_step
    episodes = architecture.max_episodes
    return np.dtype(
        [
            ("signals", np.float16, (*steps, len(SIGNALS))),
            ("observed", np.float16, (*steps, len(SIGNALS))),
            ("clock", np.float16, (*steps, len(_CLOCK))),
            ("daily_z", np.float32, (WEEK_DAYS, len(MEASURE_NAMES))),
            ("rhythm", np.float32, (len(RHYTHM_MEASURES),)),
            ("ratings", np.float32, (len(_RATINGS),)),
            ("note_age_days", np.float32, (architecture.max_notes,)),
            ("episodes", np.float32, (episodes, len(EPISODE_FEATURES))),
            ("episode_age_days", np.float32, (episodes,)),
            ("episode_severity", np.float32, (episodes,)),
            ("history", np.float32, (len(_HISTORY),)),
            ("known_state", np.int8),
            ("pole", np.int8, (2,)),
            # These two are for training alone.
            ("note_rows", np.int32, (architecture.max_notes,)),
            ("week_means", np.float32, (len(MEASURES),)),
        ]
    )


def recent_notes(week: Week, architecture: BdNetArchitecture) -> list[Note]:
    return week.notes[::-1][: architecture.max_notes] if "notes" in architecture.branches else []


def encode_week(week: Week, architecture: BdNetArchitecture) -> Windows:
    """An array of one window."""
    windows = np.zeros(1, window_type(architecture))
    window = windows[0]
    for field in ("signals", "note_age_days", "episode_age_days", "episode_severity"):
        window[field] = nan
    if "signals" in architecture.branches:
        _encode_signals(week, week.epochs, week.signals.values, week.signals.imputed, window, 0)
        for slot, epochs in enumerate(week.onset_epochs[: architecture.onset_weeks], 1):
            if epochs is not None:
                values = week.baseline.signal_z(signal_matrix(epochs))
                _encode_signals(week, epochs, values, np.zeros(values.shape, bool), window, slot)
    daily_z = week.daily_z if architecture.robust_baseline else week.daily_z_by_means
    window["daily_z"] = daily_z[:, : len(MEASURE_NAMES)].clip(-_MAX_Z, _MAX_Z)
    window["rhythm"] = week.rhythm / _RHYTHM_SCALE
    window["ratings"] = [*_rating_features(week, "ymrs"), *_rating_features(week, "hamd")]
    window["week_means"] = week_mean_row(week)
    for slot, note in enumerate(recent_notes(week, architecture)):
        window["note_age_days"][slot] = (week.time_us - to_us(note.time)) / DAY_US
    begun = week.episodes
    for slot, episode in enumerate(begun[::-1][: architecture.max_episodes]):
        window["episodes"][slot] = _episode_features(week, episode, len(begun) - slot)
        window["episode_age_days"][slot] = (week.time_us - to_us(episode.start)) / DAY_US
        ratings = [rating for rating in (episode.ymrs, episode.hamd) if rating is not None]
        window["episode_severity"][slot] = max(ratings, default=nan) / _SEVERE_POINTS
    window["history"] = _history_features(week, begun)
    if current := week.current_episode:
        window["pole"][POLE_OF[current.polarity]] = 1
        if week.end_us(current) > week.time_us:
            window["known_state"] = STATES.index(current.polarity)
    return windows


def hide(windows: Windows, rows: Bools | slice, names: Collection[str]) -> None:
    """Makes it as if these windows never had the named inputs."""
    for field, inputs in INPUTS_IN.items():
        for column in (column for column, name in enumerate(inputs) if name in names):
            windows[field][rows, ..., column if len(inputs) > 1 else slice(None)] = nan
            if field == "signals":
                windows["observed"][rows, ..., column] = 0
    if "episodes" in names:
        windows["known_state"][rows], windows["history"][rows] = NO_RECORD, nan


def inputs_present(windows: Windows) -> dict[str, Bools]:
    """Which windows have each input."""
    return {
        name: present
        for field, names in INPUTS_IN.items()
        for name, present in zip(
            names,
            np.isfinite(windows[field]).reshape(len(windows), -1, len(names)).any(axis=1).T,
            strict=True,
        )
    }


def _encode_signals(
    week: Week, epochs: Epochs, values: Float32s, imputed: Bools, window: np.void, slot: int
) -> None:
    steps = window["signals"].shape[1]
    values = values.clip(-_MAX_Z, _MAX_Z).reshape(steps, -1, len(SIGNALS))
    filled = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        window["signals"][slot] = np.where(filled, values, 0).sum(axis=1) / filled.sum(axis=1)
    window["observed"][slot] = (filled & ~imputed.reshape(values.shape)).mean(axis=1)
    clock_us = local_clock_us(epochs.start_us, week.profile.zone)[:: WEEK_EPOCHS // steps]
    angle = tau * (clock_us % DAY_US) / DAY_US
    window["clock"][slot] = np.stack([np.sin(angle), np.cos(angle), np.linspace(-1, 1, steps)], axis=1)


def _rating_features(week: Week, scale: str) -> list[float]:
    """The last rating, the one before, the median of earlier ones, and the last one's age in weeks."""
    rated = [
        ((week.time_us - to_us(assessment.time)) / DAY_US, points / RATING_UNIT_POINTS)
        for assessment in reversed(week.assessments[-_RATINGS_FOR_USUAL:])
        if (points := getattr(assessment, scale)) is not None
    ]
    if not rated or rated[0][0] > _RATING_FRESH_DAYS:
        return [nan] * 4
    ages_days, values = zip(*rated, strict=True)
    before = values[1] if len(rated) > 1 and ages_days[1] <= 2 * _RATING_FRESH_DAYS else nan
    return [values[0], before, median(values[2:] or [nan]), ages_days[0] / WEEK_DAYS]


def _history_features(week: Week, begun: list[Episode]) -> list[float]:
    """A mean over the episodes' graph cannot count them, and their number is the best sign of another."""
    polarities = Counter(map(attrgetter("polarity"), begun))
    elevated = sum(POLE_OF[polarity] * count for polarity, count in polarities.items())
    since_days = (week.time_us - week.end_us(begun[-1])) / DAY_US if begun else _LONG_AGO_DAYS
    return [
        log1p(len(begun)),
        log1p(min(max(since_days, 0), _LONG_AGO_DAYS)) / _LOG_YEAR,
        log1p(elevated) - log1p(len(begun) - elevated),
    ]


def _episode_features(week: Week, episode: Episode, number: int) -> list[float]:
    """`EPISODE_FEATURES`, each of about unit size. Zero stands for what is not known."""
    end_us = min(week.end_us(episode), week.time_us)
    return [
        *(float(episode.polarity == polarity) for polarity in POLE_OF),
        float(end_us == week.time_us),
        log1p((end_us - to_us(episode.start)) / DAY_US) / _LOG_YEAR,
        log1p((week.time_us - end_us) / DAY_US) / _LOG_YEAR,
        log1p(number) / 2,
        *((rating or 0) / _SEVERE_POINTS for rating in (episode.ymrs, episode.hamd)),
        *(0.0 if flag is None else 2.0 * flag - 1 for flag in (episode.responded, episode.hospitalized)),
    ]
