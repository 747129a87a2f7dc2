"""Events as version 1 wrote them, which every later release must read and still write."""

import json
from collections import defaultdict
from typing import get_args

import msgpack
import numpy as np
import pytest
from pydantic import BaseModel

from moodwatch.events import Message, UnreadableMessageError, decode, encode, to_message
from moodwatch.times import EPOCH_US
from tests.frozen.examples import epoch_values, signals
from tests.frozen.files import FROZEN
from tests.timelines import at, at_us


def payloads_in(file):
    unpacker, start = msgpack.Unpacker(), 0
    unpacker.feed(content := file.read_bytes())
    for _ in unpacker:
        yield content[start : (start := unpacker.tell())]


PAYLOADS = list(payloads_in(FROZEN / "v1" / "events.msgpack"))
AS_JSON = [json.loads(line) for line in (FROZEN / "v1" / "events.jsonl").read_bytes().splitlines()]
OF_TYPE = {fields["type"]: payload for fields, payload in zip(AS_JSON, PAYLOADS, strict=True)}


def holds(now, frozen):
    """A later release may add fields, but not drop or change one."""
    if isinstance(frozen, dict):
        return all(name in now and holds(now[name], value) for name, value in frozen.items())
    if isinstance(frozen, list):
        return len(now) == len(frozen) and all(map(holds, now, frozen))
    return now == frozen


@pytest.mark.parametrize(("payload", "fields"), list(zip(PAYLOADS, AS_JSON, strict=True)), ids=lambda _: "")
def test_both_forms_give_the_frozen_values_and_are_written_alike_today(payload, fields):
    event = decode(payload)
    assert to_message(fields) == event
    assert holds(event.model_dump(mode="json"), fields)
    assert holds(msgpack.unpackb(encode(event)), msgpack.unpackb(payload))


def test_samples_and_epochs_unpack():
    for found, sent in zip(decode(OF_TYPE["chunk"]).unpack(), signals(at_us(1), 2), strict=True):
        np.testing.assert_array_equal(found.values, sent.values)
        assert (found.channel, found.device_id, found.end_us) == (sent.channel, "A01", at_us(1) + 2_000_000)
    epochs, known_at_us = decode(OF_TYPE["epochs"]).unpack()
    assert (
        epochs.start_us.tolist() == (known_at_us - 2 * EPOCH_US).tolist() == [at_us(1), at_us(1) + EPOCH_US]
    )
    np.testing.assert_array_equal(epochs["heart_rate_bpm"], [3 / 32, np.nan])
    np.testing.assert_array_equal(epochs.values[:, :14], epoch_values()[:, :14])


def test_an_alert_still_means_what_it_did():
    alert = decode(OF_TYPE["alert"])
    assert (alert.pages, alert.awaits_answer, alert.is_urgent) == (True, True, True)
    assert (alert.opened, alert.paged_risk) == (at(2, 12), 0.75)


def test_every_type_and_field_has_a_frozen_example():
    shown = defaultdict(set)

    def note(value):
        if isinstance(value, BaseModel):
            shown[type(value)] |= value.model_fields_set
            note(tuple(vars(value).values()))
        elif isinstance(value, tuple):
            for item in value:
                note(item)

    note(tuple(decode(payload) for file in FROZEN.glob("*/events.msgpack") for payload in payloads_in(file)))
    unshown = {kind.__name__: kind.model_fields.keys() - shown[kind] for kind in {*shown, *get_args(Message)}}
    assert {name: fields for name, fields in unshown.items() if fields} == {}


@pytest.mark.parametrize("kind", ["chunk", "alert", "of_the_future"])
def test_a_newer_version_is_refused_as_such(kind):
    newer = msgpack.unpackb(OF_TYPE.get(kind, OF_TYPE["note"])) | {"type": kind, "version": 2, "added": 1}
    with pytest.raises(
        UnreadableMessageError, match=r"version is newer than 1.*upgrade moodwatch"
    ) as refused:
        decode(msgpack.packb(newer))
    assert refused.value.patient_id == "sim-1"


def test_an_added_field_is_passed_over_in_a_result_but_not_in_an_input():
    def with_more(kind):
        return msgpack.packb(msgpack.unpackb(OF_TYPE[kind]) | {"added": 1})

    for kind in ("score", "alert", "onset_confirmed", "departure", "action_due", "rejection", "tick"):
        assert decode(with_more(kind)) == decode(OF_TYPE[kind])
    with pytest.raises(UnreadableMessageError, match="added"):
        decode(with_more("self_report"))
