"""However a note arrives, the name in it is kept nowhere. The HTTP route is in tests/gateway."""

import json

import msgpack
import pytest

import moodwatch
from moodwatch.events import MAX_NOTE_CHARACTERS, Action, Note, decode, encode
from moodwatch.features import study_history
from moodwatch.privacy import deidentified, deidentified_payload
from moodwatch.store.data import list_rejections, read_chart, read_payload
from tests.servers.system import System, produce
from tests.timelines import at

TEXT, REDACTED = "Mrs Okafor takes lithium", "[NAME] takes lithium"
FIELDS = {"type": "note", "patient_id": "Ann 12345", "time": "2025-03-03T09:00:00Z", "text": TEXT}


def note(day):
    return Note(patient_id="p1", time=at(day), text=TEXT)


def stored_texts(system):
    return [note.text for note in system.read(read_chart, "p1").all_of(Note)]


def test_our_client_keeps_the_name_off_the_topic_and_the_recorder_keeps_it_out_of_the_store(kafka, timescale):
    with System.deployed(kafka, timescale) as system:
        system.serve("recorder")
        system.publish([note(0)])
        assert [decode(r.value).text for r in system.kafka_records("clinical") if r.key] == [REDACTED]

        produce(system, "clinical", [(b"p1", encode(note(1))), (b"wrong key", encode(note(2)))])
        system.wait_until_processed(topics=["clinical"])
        assert stored_texts(system) == [REDACTED] * 2
        (rejection,) = system.read(lambda db: list(list_rejections(db)))
        assert decode(system.read(read_payload, rejection.rejection_id)).text == REDACTED


def test_training_and_replay_read_a_study_without_the_name(tmp_path):
    (tmp_path / "notes.csv").write_text(f"patient_id,time,text\np1,2025-03-03,{TEXT}\n")
    assert study_history(moodwatch.read_study(tmp_path), "p1").records[-1].event.text == REDACTED


def test_a_clinicians_comment_is_treated_as_a_note():
    action = Action(patient_id="p1", time=at(0), act="acknowledge", by="Ann Lee", alert_id="a1")
    assert deidentified(action) == action
    commented = deidentified(action.model_copy(update={"note": TEXT}))
    assert (commented.by, commented.note) == ("Ann Lee", REDACTED)


def test_marks_never_push_a_note_past_its_limit():
    text = ("Mr X, " + "x" * 93 + " ") * (MAX_NOTE_CHARACTERS // 100)
    redacted = decode(encode(deidentified(note(0).model_copy(update={"text": text}))))
    assert redacted.text == text.replace("Mr X", "*")


@pytest.mark.parametrize(
    ("write", "read"),
    [(msgpack.packb, msgpack.unpackb), (lambda value: json.dumps(value).encode(), json.loads)],
)
def test_a_rejected_note_keeps_all_but_its_identifiers(write, read):
    sent = [FIELDS | {"body": TEXT, "text": {"div": "Okafor"}}]
    assert read(deidentified_payload(write(sent))) == [FIELDS | {"body": REDACTED, "text": {"div": "[NAME]"}}]


@pytest.mark.parametrize(
    "payload", [msgpack.packb(FIELDS)[:-3], TEXT.encode(), json.dumps(FIELDS).encode()[:-1]]
)
def test_a_note_that_cannot_be_parsed_loses_its_name_too(payload):
    redacted = deidentified_payload(payload)
    assert b"Okafor" not in redacted
    assert b"takes lith" in redacted


@pytest.mark.parametrize(
    "payload", [b"", b"\xc1", b"\0\0\0\0\x07 1234567", msgpack.packb({"values": "QW12345b"})]
)
def test_other_payloads_are_kept_whole(payload):
    assert deidentified_payload(payload) == payload
