"""Zero-phase filters and moving sums. scipy's give the same results at several times the cost per epoch."""

from functools import cache
from math import pi, sqrt, tan

import numpy as np
from numpy.typing import NDArray

from moodwatch.arrays import Bools, Float32s, Float64s
from moodwatch.signals.compiling import compiled


def band_pass(values: Float32s, low_hz: float, high_hz: float, rate_hz: float) -> Float32s:
    """A second-order Butterworth high-pass and low-pass, run forward and then backward."""
    filtered = np.array(values, np.float32, order="C")
    sections = _sections(low_hz, high_hz, rate_hz)
    for row in filtered.reshape(-1, filtered.shape[-1]):
        _filter_both_ways(row, sections)
    return filtered


@cache
def _sections(low_hz: float, high_hz: float, rate_hz: float) -> Float64s:
    """The gain and the two feedback terms of the high-pass, then of the low-pass."""
    terms = []
    for cutoff_hz, passes_low in ((low_hz, False), (high_hz, True)):
        warped = tan(pi * cutoff_hz / rate_hz)
        scale = 1 / (1 + sqrt(2) * warped + warped**2)
        gain = scale * warped**2 if passes_low else scale
        terms += [gain, 2 * (warped**2 - 1) * scale, (1 - sqrt(2) * warped + warped**2) * scale]
    return np.array(terms)


@compiled
def _filter_both_ways(values: Float32s, sections: Float64s) -> None:
    high_gain, high_1, high_2 = sections[0], sections[1], sections[2]
    low_gain, low_1, low_2 = sections[3], sections[4], sections[5]
    for backward in range(2):
        # As if the first value had always been there, so that an offset starts no ringing.
        in_1 = in_2 = np.float64(values[-backward])
        mid_1 = mid_2 = out_1 = out_2 = 0.0
        for step in range(len(values)):
            index = len(values) - 1 - step if backward else step
            sample = np.float64(values[index])
            # The tiny constant keeps a flat stretch from decaying into subnormal numbers, which are slow.
            mid = high_gain * (sample - 2 * in_1 + in_2) + 1e-18 - high_2 * mid_2 - high_1 * mid_1
            out = low_gain * (mid + 2 * mid_1 + mid_2) - low_2 * out_2 - low_1 * out_1
            in_1, in_2, mid_1, mid_2, out_1, out_2 = sample, in_1, mid, mid_1, out, out_1
            values[index] = out


def smoothed(values: Float32s | Float64s, sd_samples: float) -> Float64s:
    """A Gaussian moving average, with the ends held."""
    return _convolve(np.ascontiguousarray(values, np.float64), _gaussian(sd_samples), True)


def nearby_sum(values: NDArray[np.generic], reach: int) -> Float64s:
    """For each element, the sum of those within `reach` of it."""
    return _convolve(np.ascontiguousarray(values, np.float64), _box(reach), False)


def nearby_mean(values: NDArray[np.generic], counted: Bools, reach: int, at_least: int = 1) -> Float64s:
    """For each element, the mean of the `counted` ones within `reach` of it; NaN where they are too few."""
    count = nearby_sum(counted, reach)
    count[count < at_least] = np.nan
    return nearby_sum(np.where(counted, values, 0), reach) / count


def widened(flags: Bools, reach: int) -> Bools:
    return nearby_sum(flags, reach) > 0


@cache
def _gaussian(sd_samples: float) -> Float64s:
    reach = round(3 * sd_samples)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sd_samples) ** 2)
    return np.asarray(weights / weights.sum())


@cache
def _box(reach: int) -> Float64s:
    return np.ones(2 * reach + 1)


@compiled
def _convolve(values: Float64s, weights: Float64s, hold_ends: bool) -> Float64s:
    reach = len(weights) // 2
    padded, sums = np.zeros(len(values) + 2 * reach), np.zeros(len(values))
    for index in range(len(values)):
        padded[np.uint64(index + reach)] = values[index]
    for index in range(reach if hold_ends else 0):
        padded[index], padded[-1 - index] = values[0], values[-1]
    for shift in range(len(weights)):
        weight = weights[shift]
        for index in range(len(values)):
            sums[index] += weight * padded[np.uint64(index + shift)]
    return sums
