"""How each wristband's sensors behave, and one device's samples around an epoch on fixed grids."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import floor

import numpy as np

from moodwatch.arrays import Float32s
from moodwatch.recording import MARGIN_US, Channel, DeviceModel, Signal
from moodwatch.signals.compiling import compiled
from moodwatch.times import EPOCH_S, EPOCH_US, SECOND_US

# The window stops short of the margin, so that the sample nearest to its first and last slot lies inside.
MARGIN_S = 56
WINDOW_S = EPOCH_S + 2 * MARGIN_S
EPOCH_SECONDS = slice(MARGIN_S, MARGIN_S + EPOCH_S)
IN_EPOCH = np.repeat([False, True, False], [MARGIN_S, EPOCH_S, MARGIN_S])  # for each second

GRID_HZ: dict[Channel, int] = {"acc": 32, "bvp": 64, "eda": 4, "temp": 4}

# Chunk starts are rounded to 1 µs, which could tip a sample that lies on a tie. The tie is therefore put at
# an irrational share of the sample period, where round rates and round starts never land.
_TIE = 2**0.5 - 1

# For each channel, an array of (axes, slots). NaN is an empty slot, and infinity is one in conflict.
Grids = dict[Channel, Float32s]


@dataclass(frozen=True)
class SensorProfile:
    eda_contact_us: float  # conductance above this needs skin between the electrodes
    bvp_dark_range: float  # what a second of pulse spans, in the device's unit, when no skin is lit
    bvp_polarity: int  # 1 if the signal rises with a beat, -1 if it falls, 0 if not known


_PROFILES: dict[DeviceModel, SensorProfile] = {
    # Open electrodes read up to 0.03 µS.
    "e4": SensorProfile(eda_contact_us=0.04, bvp_dark_range=3.0, bvp_polarity=1),
    # Open electrodes read about -0.07 µS, and dry skin just above zero.
    "embraceplus": SensorProfile(eda_contact_us=0.0, bvp_dark_range=0.005, bvp_polarity=-1),
}
_UNKNOWN = SensorProfile(eda_contact_us=0.04, bvp_dark_range=0.0, bvp_polarity=0)


def profile_of(device_model: DeviceModel) -> SensorProfile:
    return _PROFILES.get(device_model, _UNKNOWN)


def lay_out(signals: Iterable[Signal], epoch_start_us: int) -> Grids:
    """Give each slot of the window its nearest sample. A channel without samples has no grid."""
    start_us = epoch_start_us - MARGIN_S * SECOND_US
    grids: Grids = {}
    for whole in signals:
        signal = whole.between(epoch_start_us - MARGIN_US, epoch_start_us + EPOCH_US + MARGIN_US)
        if not len(signal.values):
            continue
        channel = signal.channel
        # One array type, so that the loop is compiled once.
        values = np.ascontiguousarray(signal.values, np.float32).reshape(len(signal.values), -1)
        values.flags.writeable = False
        if channel not in grids:
            grids[channel] = np.full((values.shape[1], WINDOW_S * GRID_HZ[channel]), np.nan, np.float32)
        first = floor((start_us - whole.start_us) * signal.rate_hz / SECOND_US + _TIE)
        skipped = round((signal.start_us - whole.start_us) * signal.rate_hz / SECOND_US)
        _paint(grids[channel], values, first - skipped, signal.rate_hz / GRID_HZ[channel])
    return grids


@compiled
def _paint(grid: Float32s, values: Float32s, first: int, samples_per_slot: float) -> None:
    """`first` is the index, in range or not, of the sample that belongs in slot 0."""
    from_slot = max(int((-first - 1) / samples_per_slot), 0)
    to_slot = min(int((len(values) - first) / samples_per_slot) + 2, grid.shape[1])
    for axis in range(len(grid)):
        for slot in range(from_slot, to_slot):
            index = first + int(slot * samples_per_slot + 0.5)
            if 0 <= index < len(values):
                value, held = values[index, axis], grid[axis, np.uint64(slot)]
                if abs(value) < np.inf and value != held:
                    # Adding zero makes -0 and +0 the same bits.
                    grid[axis, np.uint64(slot)] = (
                        value + np.float32(0) if np.isnan(held) else np.float32(np.inf)
                    )
