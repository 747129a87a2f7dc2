"""One epoch of one wristband, from its samples to its wear, electrodermal activity, features and masks.

All sensors vote each second on whether the band is worn, since none can decide alone. Dry skin conducts no
better than air, worn skin can read 26 °C, a band stays warm for minutes after it comes off, a carried band
moves, and a sleeping wrist does not.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # its parts load on first use

from moodwatch.arrays import Bools, Float32s, Float64s
from moodwatch.epochs import FEATURES
from moodwatch.recording import Channel, Signal
from moodwatch.signals.filters import nearby_mean, nearby_sum, smoothed, widened
from moodwatch.signals.masks import MIN_MEASURED_S, Reason, Trace, runs, screen
from moodwatch.signals.motion import MOVING_G, Motion, activity_features, measure_motion
from moodwatch.signals.pulse import Pulse, mask_untrusted, measure_pulse, pulse_features
from moodwatch.signals.window import GRID_HZ, IN_EPOCH, MARGIN_S, WINDOW_S, lay_out, profile_of

REACH_S = 20
WARM_C = 30.0
COLD_C = 25.0
COOLING_C_PER_MIN = 0.2
_RATE_HZ = GRID_HZ["eda"]
# In µS per half second, over the root of the level in µS.
STEEPEST_SLIP = 0.066
STEEPEST_RISE = 1.0
# Longer than a response, so that the tonic level passes beneath them.
_TONIC_SLOTS = 20 * _RATE_HZ + 1
MIN_RESPONSE_US = 0.02
RISE_S = (0.75, 6.0)


def find_worn(
    acc: Trace, bvp: Trace, eda: Trace, temp: Trace, motion: Motion, pulse: Pulse, conducting: Bools
) -> Bools:
    """A sensor without samples casts no vote, and a tie counts as worn."""
    moving = nearby_mean(motion.level_g > MOVING_G, acc.usable, REACH_S) > 0.1
    beating = nearby_mean(pulse.beating, bvp.present, REACH_S)
    lit = nearby_mean(bvp.usable, bvp.present, REACH_S)
    conducting_share = nearby_mean(conducting, eda.usable, REACH_S)

    votes = 1.0 * moving + _temperature_votes(temp)
    # Movement can hide a pulse. Nothing hides it from a still wrist.
    silent = (nearby_mean(pulse.beating, bvp.present, MARGIN_S) < 0.1) & ~moving
    votes += 3.0 * (beating > 0.3) - 1.0 * silent - 1.5 * (lit < 0.5)
    # A loose band touches the skin only now and then.
    touching = ~widened(~widened(conducting_share > 0.2, 2 * REACH_S), 2 * REACH_S)
    votes += 3.5 * touching - 1.5 * (~touching & ~np.isnan(conducting_share))

    sensed = acc.usable | bvp.usable | eda.usable | temp.usable
    return sensed & (nearby_sum(np.where(votes >= 0, 1, -1) * sensed, REACH_S) > 0)


def _temperature_votes(temp: Trace) -> Float64s:
    level_c = nearby_mean(temp.each_second, temp.usable, REACH_S)
    cooling = np.zeros(len(level_c), np.bool_)
    cooling[15:-15] = 2 * (level_c[:-30] - level_c[30:]) > COOLING_C_PER_MIN
    votes: Float64s = 1.0 * ((level_c >= WARM_C) & ~cooling) - 3.0 * (level_c < COLD_C)
    return votes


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


@dataclass(frozen=True)
class CleanedWindow:
    """An epoch's row, and what it was computed from over the whole window."""

    start_us: int
    features: Float32s
    traces: dict[Channel, Trace]
    motion: Motion
    pulse: Pulse


def clean_window(signals: Sequence[Signal], start_us: int) -> CleanedWindow | None:
    """`signals` come from one device. None if the epoch itself holds no samples."""
    grids = lay_out(signals, start_us)
    traces = {channel: screen(grids, channel) for channel in GRID_HZ}
    if not any(trace.present[IN_EPOCH].any() for trace in traces.values()):
        return None
    acc, bvp, eda, temp = traces.values()
    profile = profile_of(signals[0].device_model)

    motion = measure_motion(acc)
    pulse = measure_pulse(bvp, motion, profile)
    mask_stuck_eda(eda)
    conducting = eda.each_second > profile.eda_contact_us
    worn = find_worn(acc, bvp, eda, temp, motion, pulse, conducting)

    for trace in traces.values():
        trace.mask(~worn, Reason.OFF_WRIST)
    # That the band was off says more than that its sensor saw no pulse.
    bvp.reasons[~worn & (bvp.reasons > Reason.OFF_WRIST.value)] = Reason.OFF_WRIST.value
    pulse = pulse.within(worn)
    mask_untrusted(bvp, pulse, motion)
    eda.mask(~conducting, Reason.NO_CONTACT)
    mask_eda_artifacts(eda)

    features = {"worn": worn[IN_EPOCH].mean(), **pulse_features(pulse)}
    if _is_measured(acc):
        features |= activity_features(motion, acc.usable)
    if _is_measured(eda):
        features |= eda_features(eda)
    if _is_measured(temp):
        features["temperature_c"] = temp.each_second[temp.usable & IN_EPOCH].mean()
    row = np.array([features.get(name, np.nan) for name in FEATURES], np.float32)
    return CleanedWindow(start_us, row, traces, motion, pulse)


def _is_measured(trace: Trace) -> bool:
    return int(np.count_nonzero(trace.usable & IN_EPOCH)) >= MIN_MEASURED_S
