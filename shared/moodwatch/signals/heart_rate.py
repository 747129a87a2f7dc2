"""Heart rate in 8 s frames, tracked through motion.

Whatever the accelerometer explains is first taken out of the pulse. The spectrum of each frame is then the
evidence for a hidden Markov model over heart rates. Its posterior gives both the estimate and its doubt.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # its parts load on first use
from numpy.typing import NDArray

from moodwatch.arrays import Bools, Float32s, Float64s
from moodwatch.signals.compiling import compiled
from moodwatch.signals.filters import nearby_mean, smoothed
from moodwatch.signals.motion import MOTION_HZ, Motion
from moodwatch.signals.window import GRID_HZ, WINDOW_S

FRAME_S = 8
STEP_S = 2
FRAME = FRAME_S * MOTION_HZ
TAPER = np.insert(np.hanning(FRAME // 2 + 2)[1:-1], FRAME // 4, np.ones(FRAME // 2)).astype(np.float32)
_STEP = STEP_S * MOTION_HZ

# An E4's pulse trails its accelerometer by 1.25 s. Other devices' data is often saved in the E4's layout, so
# both delays are tried and the better fit is kept.
DELAYS_S = (0.0, 1.25)
# Three lags of each axis can match the gain and the phase of a stride and of its harmonic.
_LAGS = (-2, 0, 2)
# The fit spans more than a frame. Within one, a pulse near the stride rate would be fitted away with it.
_FIT_REACH_STEPS = 6
_FIT_WEIGHTS = np.hanning(2 * _FIT_REACH_STEPS + FRAME // _STEP + 2)[1:-1].astype(np.float32)
# The ridge: a share of the movement's power, and the accelerometer's own noise.
_RIDGE_SHARE = 0.01
_RIDGE_G2 = float(_FIT_WEIGHTS.sum()) * _STEP * 0.01**2


def cancel_motion(pulse: Float32s, usable: Bools, motion: Motion, padded_size: int) -> Float32s:
    """The tapered 8 s frames of a band-passed pulse, one every 2 s, at MOTION_HZ and padded with zeros."""
    slow = pulse[:: GRID_HZ["bvp"] // MOTION_HZ]
    # Evening out the amplitude keeps one jolt from drowning the seconds around it.
    envelope = np.sqrt(smoothed(slow * slow, MOTION_HZ / 4), dtype=np.float32)
    typical = nearby_mean(envelope[MOTION_HZ // 2 :: MOTION_HZ], usable, FRAME_S // 2)
    typical = np.fmax(typical, 1e-20, dtype=np.float32).repeat(MOTION_HZ)
    gain: Float32s = np.reciprocal(np.maximum(envelope, 0.3 * typical), dtype=np.float32)
    even, damping = slow * gain, np.multiply(typical, gain, dtype=np.float32)

    fits = []
    for delay_s in DELAYS_S:
        rows = _lagged(motion.swing_g, round(delay_s * MOTION_HZ), damping, even)
        weights, unexplained = _solve(_normal_equations(rows.reshape(len(rows), -1, _STEP)))
        fits.append((unexplained, rows, weights))
    _, rows, weights = min(fits, key=lambda fit: fit[0])
    return _weighted_frames(rows, weights, padded_size)


def _lagged(swing_g: Float32s, delay: int, damping: Float32s, pulse: Float32s) -> Float32s:
    """A row for each lag of each axis, and last the pulse."""
    rows = np.zeros((3 * len(_LAGS) + 1, len(pulse)), np.float32)
    for index, lag in enumerate(delay + lag for lag in _LAGS):
        first, end = max(lag, 0), len(pulse) + min(lag, 0)
        lagged = swing_g[:, first - lag : end - lag]
        np.multiply(lagged, damping[first:end], out=rows[3 * index : 3 * index + 3, first:end])
    rows[-1] = pulse
    return rows


@compiled
def _normal_equations(rows: Float32s) -> Float32s:
    """The lower triangle for each frame. Frames lie innermost, so that all of them are solved at once."""
    size, steps, samples = rows.shape
    frames = steps - FRAME // _STEP + 1
    gram = np.zeros((size, size, frames), np.float32)
    products = np.zeros(steps + 2 * _FIT_REACH_STEPS, np.float32)
    for i in range(size):
        for j in range(i + 1):
            for step in range(steps):
                total = np.float32(0)
                for sample in range(samples):
                    total += rows[i, step, sample] * rows[j, step, sample]
                products[step + _FIT_REACH_STEPS] = total
            for shift in range(len(_FIT_WEIGHTS)):
                for frame in range(frames):
                    gram[i, j, frame] += _FIT_WEIGHTS[shift] * products[np.uint64(frame + shift)]
    return gram


@compiled
def _solve(gram: Float32s) -> tuple[Float32s, float]:
    """The weights that leave the least power when the last row's is 1, and that power over all frames."""
    last, frames = len(gram) - 1, gram.shape[2]
    weights, factor = np.zeros((last + 1, frames), np.float32), np.zeros(frames, np.float32)
    for frame in range(frames):
        ridge = _RIDGE_G2
        for i in range(last):
            ridge += _RIDGE_SHARE * gram[i, i, frame] / last
        for i in range(last):
            gram[i, i, frame] += ridge
    for pivot in range(last):
        for i in range(pivot + 1, last + 1):
            for frame in range(frames):
                factor[frame] = gram[i, pivot, frame] / gram[pivot, pivot, frame]
            for j in range(pivot + 1, i + 1):
                for frame in range(frames):
                    gram[i, j, frame] -= factor[frame] * gram[j, pivot, frame]
    unexplained = 0.0
    for frame in range(frames):
        unexplained += gram[last, last, frame]
        weights[last, frame] = 1
    for i in range(last - 1, -1, -1):
        for j in range(i + 1, last + 1):
            for frame in range(frames):
                weights[i, frame] -= gram[j, i, frame] * weights[j, frame] / gram[i, i, frame]
    return weights, unexplained


@compiled
def _weighted_frames(rows: Float32s, weights: Float32s, padded_size: int) -> Float32s:
    frames = np.zeros((weights.shape[1], padded_size), np.float32)
    for frame in range(len(frames)):
        for row in range(len(rows)):
            weight = weights[row, frame]
            for k in range(FRAME):
                frames[frame, k] += weight * TAPER[k] * rows[row, np.uint64(frame * _STEP + k)]
    return frames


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
