"""Whom a record names, when it cannot be read as an event.

An erased patient's id is kept only as a hash, so it cannot be searched for. Instead this lists whatever in
the record could be an id. An id is always taken whole: `p10` and `p1-b` do not name `p1`.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Literal, get_args

import msgpack

from moodwatch.events import Input

# A label says that a value is a patient's id. The rest can be one, or be a word or a reading.
_Evidence = Literal["labelled", "value", "text", "number", "binary"]
_Found = Iterator[tuple[_Evidence, str]]

_PERSON = r"(?:pat[a-z]{0,6}|subject|participant|user)[_ -]?"
_ID = r"(?:ids?|identifier|number|no|nr|reference|ref|key)"
_LABEL = re.compile(rf"{_PERSON}{_ID}|patients?|subject|participant|mrn|pid", re.IGNORECASE)
_INNER_LABEL = re.compile(rf"{_ID}|value|string", re.IGNORECASE)  # as in {"patient": {"id": 7}}
_LABELLED_TEXT = re.compile(
    rf"""{_PERSON}{_ID}["']?\s{{0,9}}[:=>]\s{{0,9}}(?:"([^"]{{1,128}})"|'([^']{{1,128}})'|([\w.@+-]+))""",
    re.IGNORECASE,
)
_LABELLED_PACKED = re.compile(rf"{_PERSON}{_ID}".encode() + rb"(?=[\xa1-\xbf\xcc-\xcf\xd9])", re.IGNORECASE)
_POSSIBLE_ID = re.compile(r"[^\x00-\x1f\ud800-\udfff]{1,128}")
_WORD = re.compile(r"\w(?:[\w.-]*\w)?")
_CELL = re.compile(r"""[^\x00-\x1f\ufffd"',;|=<>{}\[\]]+""")
_OTHER_FIELDS = {field for model in get_args(Input) for field in model.model_fields} - {"patient_id", "text"}
_LONGEST_PACKED_ID_BYTES = 4 * 128 + 3
_LONGEST_CHANCE_WORD = 3  # random bytes often spell one this short


def names_in(payload: bytes, key: str | None, known_among: Callable[[Collection[str]], set[str]]) -> set[str]:
    """`key` is whom the record came for, if anybody. `known_among` picks out the ids of known patients.

    It misses an id that is compressed, encrypted or encoded as base64. A record that says whose it is does
    not become somebody else's through a word in its text, a device's name, or a reading that equals an id.
    """
    found: dict[_Evidence, set[str]] = {evidence: set() for evidence in get_args(_Evidence)}
    for evidence, text in _in_bytes(payload):
        if text.strip():
            found[evidence].add(text)
    ids = found["labelled"] | ({key} if key else set())
    known = known_among(set(filter(_POSSIBLE_ID.fullmatch, ids | found["value"])))
    names = ids | {part for one in ids - known for part in _parts(one)}
    if not found["labelled"] & known:
        names |= found["value"]
    if not found["labelled"]:
        guesses = found["number"] | {part for text in found["text"] - known for part in _parts(text)}
        noise = {part for text in found["binary"] for part in _parts(text)}
        if known:
            noise = {one for one in noise if len(one) > _LONGEST_CHANCE_WORD}
            guesses = {one for one in guesses if not one.isdecimal() or len(one) > _LONGEST_CHANCE_WORD}
        names |= guesses | noise
    return set(filter(_POSSIBLE_ID.fullmatch, names))


def _parts(text: str) -> set[str]:
    return {*_WORD.findall(text), *(cell.strip() for cell in _CELL.findall(text))} - {""}


def _in_bytes(payload: bytes) -> _Found:
    for parse in (json.loads, _unpack):
        with suppress(ValueError, TypeError, OverflowError, RecursionError):
            return iter(list(_in_value(parse(payload))))
    return _in_damaged(payload)


def _unpack(payload: bytes) -> object:
    return msgpack.unpackb(payload, strict_map_key=False, unicode_errors="replace")


def _in_damaged(payload: bytes) -> _Found:
    for label in _LABELLED_PACKED.finditer(payload):
        (unpacker := msgpack.Unpacker()).feed(payload[label.end() : label.end() + _LONGEST_PACKED_ID_BYTES])
        with suppress(ValueError, msgpack.OutOfData):
            yield "labelled", str(unpacker.unpack())
    text = payload.decode(errors="replace")
    yield from (("labelled", "".join(groups)) for groups in _LABELLED_TEXT.findall(text))
    yield "binary" if "\ufffd" in text or "\0" in text else "text", text


def _in_value(value: object, is_labelled: bool = False) -> _Found:
    if isinstance(value, dict):
        for name, field in value.items():
            label = name.decode(errors="replace") if isinstance(name, bytes) else str(name)
            if label in _OTHER_FIELDS and not isinstance(field, dict | list):
                continue
            if isinstance(field, dict | list):  # the id may be the key
                yield "value", label
            is_id = _LABEL.fullmatch(label.strip()) or (is_labelled and _INNER_LABEL.fullmatch(label))
            yield from _in_value(field, bool(is_id))
    elif isinstance(value, list):
        for item in value:
            yield from _in_value(item, is_labelled)
    elif isinstance(value, bytes):
        yield from _in_value(value.decode(errors="replace"), True) if is_labelled else _in_bytes(value)
    elif isinstance(value, str) and value.startswith(("{", "[")):
        yield "value", value
        yield from _in_bytes(value.encode(errors="replace"))
    elif isinstance(value, str):
        yield "labelled" if is_labelled else "value", value
        yield "text", value
    elif type(value) is int or (isinstance(value, float) and value.is_integer()):
        yield "labelled" if is_labelled else "number", str(int(value))
