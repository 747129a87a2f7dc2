"""Electrodermal activity: artifacts, the tonic level, the phasic part and single responses."""

import numpy as np
import scipy  # its parts load on first use

from moodwatch.arrays import Bools, Float64s
from moodwatch.signals.filters import smoothed, widened
from moodwatch.signals.masks import MIN_MEASURED_S, Reason, Trace, runs
from moodwatch.signals.window import GRID_HZ, IN_EPOCH, WINDOW_S

_RATE_HZ = GRID_HZ["eda"]
# In µS per half second, over the root of the level in µS.
STEEPEST_SLIP = 0.066
STEEPEST_RISE = 1.0
# Longer than a response, so that the tonic level passes beneath them.
_TONIC_SLOTS = 20 * _RATE_HZ + 1
MIN_RESPONSE_US = 0.02
RISE_S = (0.75, 6.0)


def mask_stuck_eda(eda: Trace) -> None:
    """Skin is never exactly constant for a minute. Zero is what open electrodes read."""
    level_us = eda.each_second
    changing = eda.spread > 0
    changing[1:] |= level_us[1:] != level_us[:-1]
    eda.mask(~widened(changing & eda.usable, 30) & (level_us > 0), Reason.FLAT)


def mask_eda_artifacts(eda: Trace) -> None:
    """Skin dries slowly, so a fast fall is the electrodes slipping, the more so if it bounces back."""
    level_us = eda.values[0]
    fall = np.zeros_like(level_us)
    fall[1:-1] = (level_us[:-2] - level_us[2:]) / np.sqrt(np.maximum(level_us[:-2], 0) + 0.05)
    bounce = np.maximum(scipy.ndimage.maximum_filter1d(-fall, 2 * _RATE_HZ + 1), 0) + 0.02
    bad = (np.maximum(fall, 0) ** 0.6 * bounce**0.4 > STEEPEST_SLIP) | (-fall > STEEPEST_RISE)
    eda.mask(bad.reshape(WINDOW_S, -1).any(axis=1), Reason.ARTIFACT)


def eda_features(eda: Trace) -> dict[str, float]:
    usable = eda.usable.repeat(_RATE_HZ)
    slots = np.flatnonzero(usable)
    level_us = smoothed(np.interp(np.arange(len(usable)), slots, eda.values[0, slots]), 1)
    tonic_us = scipy.ndimage.grey_opening(level_us, (_TONIC_SLOTS,))
    # The recovery from an artifact rises just as a response does.
    calm = IN_EPOCH & ~widened(~eda.usable, 2)
    measured = (IN_EPOCH & eda.usable).repeat(_RATE_HZ)
    features = {
        "eda_tonic_us": tonic_us[measured].mean(),
        "eda_phasic_us": (level_us - tonic_us)[measured].mean(),
    }
    if calm.sum() >= MIN_MEASURED_S:
        amplitudes_us = _responses_us(level_us, calm.repeat(_RATE_HZ))
        features["eda_responses_per_min"] = 60 * len(amplitudes_us) / calm.sum()
        if len(amplitudes_us):
            features["eda_response_amplitude_us"] = amplitudes_us.mean()
    return features


def _responses_us(level_us: Float64s, calm: Bools) -> Float64s:
    """The trough-to-peak height of each response that begins in a calm second."""
    # A slow drift upward is not part of a response.
    rising = np.diff(level_us) > MIN_RESPONSE_US / RISE_S[1] / _RATE_HZ
    troughs, peaks = runs(rising)
    height_us, rise_s = level_us[peaks] - level_us[troughs], (peaks - troughs) / _RATE_HZ
    found = calm[troughs] & (height_us >= MIN_RESPONSE_US) & (rise_s >= RISE_S[0]) & (rise_s <= RISE_S[1])
    return height_us[found]
