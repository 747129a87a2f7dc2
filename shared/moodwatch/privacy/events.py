"""De-identifies the free text in events, and in payloads that could not be read as events."""

import json
from contextlib import suppress
from typing import TypeVar, cast, get_args
from weakref import WeakSet

import msgpack

from moodwatch.events import (
    MAX_NOTE_CHARACTERS,
    Action,
    Comment,
    Input,
    LimitChange,
    Note,
    UnreadableMessageError,
    unpack,
)
from moodwatch.privacy.words import MARK

EventT = TypeVar("EventT")

_FREE_TEXT: dict[type, tuple[str, int]] = {
    Note: ("text", MAX_NOTE_CHARACTERS),
    **dict.fromkeys((Action, LimitChange), ("note", get_args(Comment)[1].max_length)),
}
_TEXT_FIELDS = {field for field, _ in _FREE_TEXT.values()}
_STRUCTURED_FIELDS = {field for model in get_args(Input) for field in model.model_fields} - _TEXT_FIELDS
# A note or a payload passes several guards within one process. Only the first has to read it.
_already_done: WeakSet[Note | Action | LimitChange] = WeakSet()


class _DonePayload(bytes):
    pass


def deidentified(event: EventT) -> EventT:
    """An event without free text is returned as it is."""
    if not isinstance(event, Note | Action | LimitChange) or event in _already_done:
        return event
    field, limit = _FREE_TEXT[type(event)]
    if not (text := getattr(event, field)):
        return event
    text = _redact(text)
    while len(text) > limit:
        # A mark can be longer than what it replaced. Shorter ones keep the text whole and within its limit.
        text = _redact(MARK.sub("*", text))
    done = event.model_copy(update={field: text})
    _already_done.add(done)
    return cast(EventT, done)


def deidentified_payload(payload: bytes) -> bytes:
    """Redacts whatever could be a note, and leaves ids, times and readings for an operator to put right."""
    return payload if isinstance(payload, _DonePayload) else _DonePayload(_redact_payload(payload))


def _redact(text: str) -> str:
    # Compiling its patterns takes time, and most events hold no text.
    from moodwatch.privacy.redaction import redact

    return redact(text)


def _redact_payload(payload: bytes) -> bytes:
    with suppress(UnreadableMessageError, RecursionError, ValueError):
        fields = unpack(payload)
        redacted = _redact_fields(fields)
        return payload if redacted == fields else msgpack.packb(redacted, datetime=True)
    with suppress(RecursionError, ValueError):
        fields = json.loads(payload)
        redacted = _redact_fields(fields)
        return payload if redacted == fields else json.dumps(redacted).encode()
    # What is left is plain text, a note that was cut short, or binary data that redacting would only damage.
    is_text = payload.decode(errors="ignore").encode() == payload and b"\0" not in payload
    return _redact_bytes(payload) if is_text or b"\xa4text" in payload else payload


def _redact_fields(value: object, is_note: bool = False) -> object:
    if isinstance(value, dict):
        return {
            key: field if key in _STRUCTURED_FIELDS else _redact_fields(field, is_note or key in _TEXT_FIELDS)
            for key, field in value.items()
        }
    if isinstance(value, list):
        return [_redact_fields(item, is_note) for item in value]
    if isinstance(value, str) and (is_note or " " in value):
        return _redact(value)
    return _redact_bytes(value) if isinstance(value, bytes) and is_note else value


def _redact_bytes(text: bytes) -> bytes:
    return _redact(text.decode(errors="surrogateescape")).encode(errors="surrogateescape")
