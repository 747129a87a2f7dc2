"""Modality dropout: training windows lose inputs in the ways that real patients lack them."""

import numpy as np
from numpy.random import Generator

from moodwatch.events import SELF_REPORT_ITEMS
from moodwatch.features import RHYTHM_MEASURES, SIGNALS, SUMMARY_MEASURES, WRISTBAND_MEASURES
from moodwatch.models.bdnet import (
    EPISODE_FEATURES,
    EPISODE_OUTCOMES,
    EPISODE_TIMING,
    MEASURE_NAMES,
    Windows,
    hide,
)

_WRISTBAND = (*SIGNALS, *RHYTHM_MEASURES, *(measure.name for measure in WRISTBAND_MEASURES))
_BEYOND_AN_ACTIGRAPH = (
    *(name for name in SIGNALS if not name.startswith("activity")),
    *("resting_hr_bpm", "heart_rate_phase_h"),
)
# Each group is lost as a whole, with its chance.
_LOSSES: list[tuple[tuple[str, ...], float]] = [
    (_WRISTBAND, 0.2),
    (_BEYOND_AN_ACTIGRAPH, 0.2),
    (SIGNALS, 0.4),
    (SELF_REPORT_ITEMS, 0.2),
    (tuple(measure.name for measure in SUMMARY_MEASURES), 0.1),
    (("ratings",), 0.35),
    (("notes",), 0.4),
    (("episodes",), 0.25),
    *(((name,), 0.1) for name in MEASURE_NAMES),
]
_LOST_NOTE_SHARE, _LOST_OUTCOME_SHARE = 0.3, 0.5
_TIMING_SD, _BASELINE_SD = 0.08, 0.2
_TIMING, _OUTCOMES = ([*map(EPISODE_FEATURES.index, names)] for names in (EPISODE_TIMING, EPISODE_OUTCOMES))


def drop_inputs(rng: Generator, windows: Windows) -> None:
    for names, chance in _LOSSES:
        hide(windows, rng.random(len(windows)) < chance, names)


def blur_details(rng: Generator, windows: Windows) -> None:
    """A patient's notes and episodes are the same for months. Unblurred, they would serve as a name tag."""
    count, episodes = len(windows), windows["episodes"]
    windows["note_age_days"][rng.random(windows["note_age_days"].shape) < _LOST_NOTE_SHARE] = np.nan
    windows["episode_severity"][rng.random(count) < _LOST_OUTCOME_SHARE] = np.nan
    episodes[..., _OUTCOMES] *= rng.random((count, 1, len(_OUTCOMES))) >= _LOST_OUTCOME_SHARE
    episodes[..., _TIMING] += rng.normal(0, _TIMING_SD, (*episodes.shape[:2], len(_TIMING)))
    windows["signals"][rng.random(count) < _LOST_OUTCOME_SHARE, 1:] = np.nan
    windows["daily_z"] += rng.normal(0, _BASELINE_SD, (count, 1, len(MEASURE_NAMES)))
