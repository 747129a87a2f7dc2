"""Takes out of the pulse whatever the accelerometer explains."""

import numpy as np

from moodwatch.arrays import Bools, Float32s
from moodwatch.signals.compiling import compiled
from moodwatch.signals.filters import nearby_mean, smoothed
from moodwatch.signals.motion import MOTION_HZ, Motion
from moodwatch.signals.window import GRID_HZ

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
