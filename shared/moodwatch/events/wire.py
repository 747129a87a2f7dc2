"""Events in transit: each is one MessagePack map on its topic, told apart by its `type` and `version`."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Generic, TypeVar

import msgpack
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from moodwatch.errors import MoodwatchError, describe_invalid
from moodwatch.events.base import VERSION, Topic, is_name
from moodwatch.events.records import Record
from moodwatch.events.results import Alert, PolicyInput, Rejection, Tick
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


Message = Input | PolicyInput | Alert | Tick | Rejection
_MESSAGE: TypeAdapter[Message] = TypeAdapter(
    Annotated[Message, Field(discriminator="type")], config=ConfigDict(hide_input_in_errors=True)
)


class UnreadableMessageError(MoodwatchError):
    """Its text names fields and never repeats their values."""

    def __init__(self, cause: str, patient_id: str | None = None) -> None:
        super().__init__(cause)
        self.patient_id = patient_id


def encode(message: Message) -> bytes:
    packed: bytes = msgpack.packb(message.model_dump(exclude_none=True), default=_iso_8601)
    return packed


def decode(payload: bytes) -> Message:
    return to_message(unpack(payload))


def unpack(payload: bytes) -> object:
    try:
        return msgpack.unpackb(payload, timestamp=3)
    except (ValueError, OverflowError, TypeError):
        raise UnreadableMessageError("not one MessagePack value") from None


def to_message(fields: object) -> Message:
    """From the values that MessagePack or JSON holds. In JSON, bytes are base64."""
    try:
        return _MESSAGE.validate_python(fields)
    except ValidationError as error:
        raise UnreadableMessageError(_cause(fields, error), patient_named_in(fields)) from None


def patient_named_in(fields: object) -> str | None:
    patient_id = fields.get("patient_id") if isinstance(fields, dict) else None
    return patient_id if isinstance(patient_id, str) and is_name(patient_id) else None


def _cause(fields: object, error: ValidationError) -> str:
    if not isinstance(fields, dict):
        return "an event must be a map of fields"
    if isinstance(version := fields.get("version"), int) and version > VERSION:
        return f"its version is newer than {VERSION}, the last that this moodwatch reads; upgrade moodwatch"
    return describe_invalid(error.errors()) if "type" in fields else "type is missing"


def _iso_8601(moment: date) -> str:
    return moment.isoformat()


def topic_of(message: Message) -> Topic:
    return message.spec.topic


def input_topic_of(message: Message) -> Topic:
    """Epochs cleaned elsewhere come in by the way of the samples that they stand for."""
    return "sensors" if message.type == "epochs" else topic_of(message)
