"""Why a second of a channel cannot be used, and the checks that every channel shares."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from moodwatch.arrays import Bools, Float32s
from moodwatch.recording import Channel, axis_count
from moodwatch.signals.compiling import compiled
from moodwatch.signals.window import GRID_HZ, WINDOW_S, Grids


class Reason(IntEnum):
    """The first reason found is the one kept."""

    USABLE = 0
    MISSING = 1
    CONFLICT = 2  # two inputs give different values for one moment
    OUT_OF_RANGE = 3
    FLAT = 4
    SATURATED = 5
    OFF_WRIST = 6
    NO_CONTACT = 7  # worn, but this sensor does not touch the skin
    MOTION = 8
    ARTIFACT = 9
    NO_PULSE = 10


Reasons = NDArray[np.uint8]

# A feature needs this many usable seconds in its epoch.
MIN_MEASURED_S = 30

PLAUSIBLE: dict[Channel, tuple[float, float]] = {
    "acc": (-32.0, 32.0),
    "bvp": (-1e9, 1e9),
    "eda": (-1.0, 100.0),  # an EmbracePlus reads slightly below zero without contact
    "temp": (-20.0, 45.0),
}


@dataclass(frozen=True)
class Trace:
    """A channel over the window. Holes are bridged, so `values` is finite even where it is masked."""

    values: Float32s  # (axes, slots)
    reasons: Reasons  # for each second
    spread: Float32s  # for each second, the highest value less the lowest

    @property
    def usable(self) -> Bools:
        return np.logical_not(self.reasons)

    @property
    def present(self) -> Bools:
        present: Bools = self.reasons != Reason.MISSING.value
        return present

    @property
    def each_second(self) -> Float32s:
        """The first axis's first value in each second."""
        return self.values[0, :: self.values.shape[1] // WINDOW_S]

    def mask(self, seconds: Bools, reason: Reason) -> None:
        self.reasons[seconds & self.usable] = reason.value


def screen(grids: Grids, channel: Channel) -> Trace:
    """Mask the seconds that are missing, in conflict or out of range."""
    spread = np.zeros(WINDOW_S, np.float32)
    if channel not in grids:
        values = np.zeros((axis_count(channel), WINDOW_S * GRID_HZ[channel]), np.float32)
        return Trace(values, np.full(WINDOW_S, Reason.MISSING.value, np.uint8), spread)
    reasons = np.zeros(WINDOW_S, np.uint8)
    for axis in grids[channel]:
        _screen_axis(axis, *PLAUSIBLE[channel], reasons, spread)
    return Trace(grids[channel], reasons, spread)


@compiled
def _screen_axis(values: Float32s, low: float, high: float, reasons: Reasons, spread: Float32s) -> None:
    rate_hz = len(values) // len(reasons)
    last_good = -1
    for second in range(len(reasons)):
        lowest, highest = np.float32(np.inf), np.float32(-np.inf)
        empty = conflicting = wild = 0
        for slot in range(second * rate_hz, (second + 1) * rate_hz):
            value = values[slot]
            if low <= value <= high:
                lowest, highest = min(lowest, value), max(highest, value)
                if slot > last_good + 1:
                    before = values[last_good] if last_good >= 0 else value
                    for hole in range(last_good + 1, slot):
                        values[hole] = before + (value - before) * (hole - last_good) / (slot - last_good)
                last_good = slot
            elif np.isnan(value):
                empty += 1
            elif value == np.inf:
                conflicting += 1
            else:
                wild += 1
        spread[second] = max(spread[second], highest - lowest)
        # Jitter in a gateway's clock drops or doubles a sample where two chunks meet.
        if wild:
            reasons[second] = Reason.OUT_OF_RANGE.value
        elif empty + conflicting > max(rate_hz // 16, 1):
            reasons[second] = Reason.CONFLICT.value if conflicting else Reason.MISSING.value
    for hole in range(last_good + 1, len(values)):
        values[hole] = values[last_good] if last_good >= 0 else 0


def runs(labels: NDArray[np.generic]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each run of equal labels starts, and where it ends (exclusive)."""
    starts = np.flatnonzero(np.concatenate(([True], labels[1:] != labels[:-1]))[: len(labels)])
    return starts, np.append(starts, len(labels))[1:]
