"""An input together with the moment from which it may be used."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from moodwatch.events.records import Record
from moodwatch.events.sensors import Chunk, EpochBlock
from moodwatch.times import to_us

Input = Record | Chunk | EpochBlock
InputT = TypeVar("InputT", bound=Input, covariant=True)


@dataclass(frozen=True)
class Known(Generic[InputT]):
    """`known_at_us` is no part of the event, because a live sender has no say in it."""

    event: InputT
    known_at_us: int


def usable_from_us(known: Known[Record]) -> int:
    """A record dated after its arrival, by a fast clock, may have to wait for its own time."""
    if known.event.spec.waits_for_its_time:
        return max(known.known_at_us, to_us(known.event.time))  # type: ignore[union-attr]  # a test sees to it
    return known.known_at_us
