"""Samples and epochs in transit, as packed little-endian arrays."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from moodwatch.arrays import Int64s
from moodwatch.epochs import FEATURES, Epochs
from moodwatch.events.base import Event, InputSpec, StrictModel
from moodwatch.recording import Channel, DeviceModel, Signal, axis_count
from moodwatch.times import EPOCH_US, HOUR_US, MAX_TIME_US, SECOND_US

MAX_CHUNK_SPAN_US = HOUR_US
MAX_CHUNK_BYTES = 900_000  # fits Kafka's default message limit


class Samples(StrictModel):
    """A run of one channel as float32. Acceleration interleaves x, y and z."""

    channel: Channel
    start_us: Annotated[int, Field(ge=0, lt=MAX_TIME_US)]
    rate_hz: Annotated[float, Field(ge=0.001, le=1024)]
    values: Annotated[bytes, Field(min_length=4, repr=False)]

    @model_validator(mode="after")
    def _holds_whole_samples(self) -> Self:
        if len(self.values) % (4 * axis_count(self.channel)):
            raise ValueError(f"values must hold {axis_count(self.channel)} float32 for each sample")
        return self

    @property
    def end_us(self) -> int:
        return self.start_us + round(
            len(self.values) // (4 * axis_count(self.channel)) * SECOND_US / self.rate_hz
        )


class Chunk(Event):
    """A run of samples from one device."""

    spec: ClassVar[InputSpec] = InputSpec(topic="sensors", starts_monitoring=True)

    type: Literal["chunk"] = "chunk"
    device_model: DeviceModel = "other"
    device_id: Annotated[str, Field(max_length=128)] = ""
    channels: Annotated[tuple[Samples, ...], Field(min_length=1, max_length=64)]

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        if sum(len(run.values) for run in self.channels) > MAX_CHUNK_BYTES:
            raise ValueError(f"a chunk holds at most {MAX_CHUNK_BYTES:,} bytes of samples")
        if self.end_us - self.start_us > MAX_CHUNK_SPAN_US:
            raise ValueError("a chunk spans at most one hour")
        return self

    @classmethod
    def pack(cls, patient_id: str, signals: Sequence[Signal]) -> "Chunk":
        """Pack signals that come from one device."""
        return cls(
            patient_id=patient_id,
            device_model=signals[0].device_model,
            device_id=signals[0].device_id,
            channels=tuple(
                Samples(
                    channel=signal.channel,
                    start_us=signal.start_us,
                    rate_hz=signal.rate_hz,
                    values=signal.values.astype("<f4", copy=False).tobytes(),
                )
                for signal in signals
            ),
        )

    def unpack(self) -> list[Signal]:
        signals = []
        for run in self.channels:
            values = np.frombuffer(run.values, "<f4")
            shaped = values.reshape(-1, 3) if run.channel == "acc" else values
            signals.append(
                Signal(run.channel, run.start_us, run.rate_hz, shaped, self.device_model, self.device_id)
            )
        return signals

    @property
    def start_us(self) -> int:
        return min(run.start_us for run in self.channels)

    @property
    def end_us(self) -> int:
        return max(run.end_us for run in self.channels)


class EpochBlock(Event):
    """Versions of epochs: int64 starts, int64 times from which each was known, and rows of float32."""

    spec: ClassVar[InputSpec] = InputSpec(topic="epochs", starts_monitoring=True)

    type: Literal["epochs"] = "epochs"
    features: tuple[str, ...] = FEATURES
    start_us: Annotated[bytes, Field(min_length=8, repr=False)]
    known_at_us: Annotated[bytes, Field(repr=False)]
    values: Annotated[bytes, Field(repr=False)]

    @model_validator(mode="after")
    def _is_a_table_on_the_grid(self) -> Self:
        if self.features != FEATURES:
            raise ValueError(f"features must be {', '.join(FEATURES)}")
        epochs, known_at_us = self.unpack()
        if not len(epochs) == len(epochs.values) == len(known_at_us):
            raise ValueError("start_us, known_at_us and values must have the same number of rows")
        if (epochs.start_us % EPOCH_US).any():
            raise ValueError("every start must lie on the five-minute UTC grid")
        return self

    @classmethod
    def pack(cls, patient_id: str, epochs: Epochs, known_at_us: Int64s) -> "EpochBlock":
        return cls(
            patient_id=patient_id,
            start_us=epochs.start_us.astype("<i8").tobytes(),
            known_at_us=known_at_us.astype("<i8").tobytes(),
            values=epochs.values.astype("<f4").tobytes(),
        )

    def unpack(self) -> tuple[Epochs, Int64s]:
        values = np.frombuffer(self.values, "<f4").reshape(-1, len(FEATURES))
        return Epochs(np.frombuffer(self.start_us, "<i8"), values), np.frombuffer(self.known_at_us, "<i8")
