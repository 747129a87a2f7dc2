"""Heart rate in 8 s frames, tracked through motion.

The spectrum of each frame is the evidence for a hidden Markov model over heart rates. Its posterior gives
both the estimate and the doubt about it.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # its parts load on first use
from numpy.typing import NDArray

from moodwatch.arrays import Bools, Float32s, Float64s
from moodwatch.signals.cancellation import FRAME_S, STEP_S, cancel_motion
from moodwatch.signals.compiling import compiled
from moodwatch.signals.filters import smoothed
from moodwatch.signals.motion import MOTION_HZ, Motion
from moodwatch.signals.window import WINDOW_S

FRAME_CENTRES_S = np.arange(FRAME_S // 2, WINDOW_S - FRAME_S // 2 + 1, STEP_S)
# From the heart's contraction to the pulse at the wrist.
PULSE_ARRIVAL_S = 0.25

_FFT_SIZE = 512
_BIN_BPM = 60 * MOTION_HZ / _FFT_SIZE
_LOWEST_BIN, _END_BIN = 16, 120  # 30 to 223 bpm
_BPM = np.arange(_LOWEST_BIN, _END_BIN) * _BIN_BPM

# Artifacts are strongest at low frequencies, so the spectrum is tilted against them.
_TILT = (np.arange(2 * _END_BIN) ** 0.6).astype(np.float32)
# A pulse has a second harmonic, which counts for its fundamental.
_HARMONIC_WEIGHT = 1.5
# The chance of each change of rate from one frame to the next.
_CHANGES_BPM = np.arange(-12, 13) * _BIN_BPM
_DRIFT = np.exp(-(np.abs(_CHANGES_BPM / 5.25) ** 1.4)).astype(np.float32)
# A moving person's heart is seldom slow, and an arm swings at just those rates.
_TOO_SLOW_TO_MOVE = (0.9 * np.clip((65 - _BPM) / 20, 0, 1)).astype(np.float32)
_HALF_MOVING_G = 0.05


@dataclass(frozen=True)
class Track:
    """One value for each of FRAME_CENTRES_S."""

    bpm: Float64s
    doubt_bpm: Float32s  # the error that the posterior expects
    clarity: Float32s  # the power at that rate over the mean power; about 3 in noise, 15 in a clean pulse
    motion_g: Float64s
    covered: Bools  # most of the frame holds usable samples


def frame_means(by_second: NDArray[np.generic]) -> Float64s:
    return np.convolve(by_second.astype(np.float64), np.full(FRAME_S, 1 / FRAME_S), "valid")[::STEP_S]


def track_heart_rate(pulse: Float32s, usable: Bools, motion: Motion) -> Track:
    """`pulse` is band-passed, and zero where it is not usable."""
    spectra = scipy.fft.rfft(cancel_motion(pulse, usable, motion, _FFT_SIZE))
    motion_g = frame_means(motion.level_g)
    power, evidence = _weigh(spectra, (motion_g / (motion_g + _HALF_MOVING_G)).astype(np.float32))
    bpm, doubt_bpm, clarity = _summarize(_posterior(evidence), power)
    at_heart = np.interp(FRAME_CENTRES_S + PULSE_ARRIVAL_S, FRAME_CENTRES_S, smoothed(bpm, 0.5))
    return Track(at_heart, doubt_bpm, clarity, motion_g, frame_means(usable) >= 0.75)


@compiled
def _weigh(spectra: NDArray[np.complex64], moving: Float32s) -> tuple[Float32s, Float32s]:
    """The relative power at each rate in each frame, and the likelihood of that rate."""
    relative = np.zeros((len(spectra), len(_BPM)), np.float32)
    evidence = np.zeros((len(spectra), len(_BPM)), np.float32)
    power = np.zeros(len(_TILT), np.float32)
    for frame in range(len(spectra)):
        for index in range(len(power)):
            power[index] = (spectra[frame, index].real ** 2 + spectra[frame, index].imag ** 2) * _TILT[index]
        total = np.float32(1e-6)
        for index in range(_LOWEST_BIN, _END_BIN):
            total += power[index]
        scale = np.float32(len(_BPM) / total)
        for rate in range(len(_BPM)):
            index = rate + _LOWEST_BIN
            own = scale * power[index]
            double = scale * (power[2 * index - 1] + 2 * power[2 * index] + power[2 * index + 1]) / 4
            prior = 1 - moving[frame] * _TOO_SLOW_TO_MOVE[rate]
            relative[frame, rate] = own
            evidence[frame, rate] = prior * (1 + own + _HARMONIC_WEIGHT * np.sqrt(own * double))
    return relative, evidence


@compiled
def _posterior(evidence: Float32s) -> Float32s:
    """The forward-backward algorithm. Rows are not normalized."""
    frames, rates = evidence.shape
    posterior = np.zeros((frames, rates), np.float32)
    belief, padded = np.zeros(rates, np.float32), np.zeros(rates + len(_DRIFT), np.float32)
    for backward in range(2):
        for rate in range(rates):
            belief[rate] = 1
        for step in range(frames):
            frame = frames - 1 - step if backward else step
            total = np.float32(0)
            for rate in range(rates):
                total += belief[rate] * evidence[frame, rate]
                posterior[frame, rate] = belief[rate] * (posterior if backward else evidence)[frame, rate]
            for rate in range(rates):
                padded[rate + len(_DRIFT) // 2] = belief[rate] * evidence[frame, rate] / total
            for rate in range(rates):
                # No rate is ever ruled out, so a lost track can be found again.
                reached = np.float32(1e-12)
                for change in range(len(_DRIFT)):
                    reached += _DRIFT[change] * padded[np.uint64(rate + change)]
                belief[rate] = reached
    return posterior


@compiled
def _summarize(posterior: Float32s, power: Float32s) -> tuple[Float32s, Float32s, Float32s]:
    """For each frame, the median rate, the mean distance from it, and the power there."""
    summary = np.zeros((3, len(posterior)), np.float32)
    for frame in range(len(posterior)):
        total = below = distance = 0.0
        for rate in range(len(_BPM)):
            total += posterior[frame, rate]
        middle = 0
        while below + posterior[frame, middle] < total / 2:
            below += posterior[frame, middle]
            middle += 1
        median = _BPM[middle] + _BIN_BPM * ((total / 2 - below) / posterior[frame, middle] - 0.5)
        for rate in range(len(_BPM)):
            distance += posterior[frame, rate] * abs(_BPM[rate] - median)
        summary[0, frame], summary[1, frame], summary[2, frame] = (
            median,
            distance / total,
            power[frame, middle],
        )
    return summary[0], summary[1], summary[2]
