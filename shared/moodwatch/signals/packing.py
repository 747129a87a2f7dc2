"""Lossless compression of a chunk's samples.

Wristbands report whole steps of some unit, and neighbouring samples are alike. So samples become whole
numbers where that changes no value, then differences, then byte planes that zstd finds nearly empty.
"""

from dataclasses import dataclass
from functools import cached_property

import msgpack
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from moodwatch.arrays import Float32s
from moodwatch.events import Chunk
from moodwatch.recording import Signal, axis_count
from moodwatch.signals.compiling import compiled

Bytes = NDArray[np.uint8]
# Steps per unit: the E4's acceleration, two decimals, the EmbracePlus's acceleration, six decimals.
_STEPS_PER_UNIT = (64.0, 100.0, 2048.0, 1e6)
_FLOAT_BITS = 0.0
_ZSTD = pa.Codec("zstd", 1)


def pack_samples(chunk: Chunk) -> bytes:
    planes = np.empty(sum(len(run.values) for run in chunk.channels), np.uint8)
    runs, offset = [], 0
    for run in chunk.channels:
        size = len(run.values)
        values = np.frombuffer(run.values, np.float32)
        steps = _to_planes(
            values, axis_count(run.channel), _order(run.channel), planes[offset : offset + size]
        )
        runs.append((run.channel, run.start_us, run.rate_hz, size, int(steps)))
        offset += size
    packed: bytes = msgpack.packb(
        (chunk.device_model, chunk.device_id, runs, _ZSTD.compress(planes, asbytes=True))
    )
    return packed


def unpack_samples(packed: bytes) -> list[Signal]:
    device_model, device_id, runs, compressed = msgpack.unpackb(packed)
    planes = np.frombuffer(_ZSTD.decompress(compressed, sum(run[3] for run in runs), asbytes=True), np.uint8)
    signals, offset = [], 0
    for channel, start_us, rate_hz, size, steps in runs:
        values = _from_planes(
            planes[offset : offset + size], axis_count(channel), _order(channel), float(steps)
        )
        shaped = values.reshape(-1, 3) if channel == "acc" else values
        signals.append(Signal(channel, start_us, rate_hz, shaped, device_model, device_id))
        offset += size
    return signals


def _order(channel: str) -> int:
    return 2 if channel == "bvp" else 1  # the pulse is smooth, so its slope changes little too


@compiled
def _to_whole(values: Float32s, steps: float, whole: NDArray[np.int32]) -> bool:
    for i in range(len(values)):
        scaled = np.rint(np.float64(values[i]) * steps)
        if not abs(scaled) < 2e9 or np.float32(scaled / steps) != values[i]:
            return False
        whole[i] = np.int32(scaled)
    return True


@compiled
def _to_planes(values: Float32s, lag: int, order: int, planes: Bytes) -> float:
    count = len(values)
    whole = np.empty(count, np.int32)
    chosen = _FLOAT_BITS
    for steps in _STEPS_PER_UNIT:
        if _to_whole(values, steps, whole):
            chosen = steps
            break
    if chosen == _FLOAT_BITS:
        whole = values.copy().view(np.int32)
    for _ in range(order):
        for i in range(count - 1, lag - 1, -1):
            whole[i] -= whole[i - lag]
    for i in range(count):
        zigzag = (whole[i] << 1) ^ (whole[i] >> 31)
        for plane in range(4):
            planes[plane * count + i] = (zigzag >> (8 * plane)) & 0xFF
    return chosen


@compiled
def _from_planes(planes: Bytes, lag: int, order: int, steps: float) -> Float32s:
    count = len(planes) // 4
    whole = np.empty(count, np.int32)
    for i in range(count):
        zigzag = 0
        for plane in range(4):
            zigzag |= int(planes[plane * count + i]) << (8 * plane)
        whole[i] = (zigzag >> 1) ^ -(zigzag & 1)
    for _ in range(order):
        for i in range(lag, count):
            whole[i] += whole[i - lag]
    if steps == _FLOAT_BITS:
        return whole.view(np.float32)
    values = np.empty(count, np.float32)
    for i in range(count):
        values[i] = whole[i] / steps
    return values


@dataclass
class PackedChunk:
    start_us: int
    end_us: int
    known_at_us: int
    samples: bytes

    @cached_property
    def signals(self) -> list[Signal]:
        return unpack_samples(self.samples)
