"""A rejected record is erased with its patient, however it names them."""

import json

import msgpack
import pytest
from hypothesis import given, strategies as st
from typer.testing import CliRunner

from moodwatch.pipeline import export_patient, set_aside
from moodwatch.store import erase_and_scrub, open_embedded, open_postgres
from moodwatch.store.data import (
    list_rejections,
    queue_outputs,
    read_payload,
    read_unsent,
    reject,
    write_records,
)
from moodwatch_services.cli import patient
from tests.servers.timescale import new_database
from tests.timelines import reports

READINGS = {"type": "self_report", "version": 1, "mood": 7, "pulse": 7}


def naming(patient_id):
    """Pairs of a payload and the key that it came under."""
    number, pack = int(patient_id) if patient_id.isdecimal() else patient_id, msgpack.packb
    return [
        (pack(READINGS | {"patientId": patient_id}), None),
        (pack(READINGS | {"patientId": patient_id}), "phone"),
        (pack(READINGS | {"patient_id": number}), None),
        (pack(READINGS | {"pateint_id": patient_id}), None),
        (pack({"patient": {"id": number, "age": 7}}), None),
        (pack([{"meta": {"who": patient_id}}]), None),
        (pack({patient_id: READINGS}), None),
        (pack({b"patient_id": patient_id.encode()}), None),
        (pack({"body": json.dumps({"patient_id": patient_id})}), None),
        (pack({"subject": {"reference": f"Patient/{patient_id}"}}), None),
        (pack({"patient_id": patient_id} | READINGS)[:-3], None),
        (json.dumps(READINGS | {"PatientID": patient_id}).encode(), None),
        (json.dumps(READINGS | {"patient_id": patient_id}).encode("utf-16"), None),
        (json.dumps({"patient_id": patient_id} | READINGS).encode()[:-3], None),
        (f"patient_id,mood\n{patient_id},55".encode(), None),
        (b"\xc1\xff" + patient_id.encode() + b"\x00", None),
        (b"\xc1", patient_id),
        (b"\xc1", json.dumps({"userId": patient_id})),
    ]


@pytest.fixture(params=["sqlite", "timescale"])
def store(request, tmp_path):
    is_embedded = request.param == "sqlite"
    url = None if is_embedded else new_database(request.getfixturevalue("timescale"))
    yield (opened := open_embedded(tmp_path) if is_embedded else open_postgres(url))
    opened.dispose()


def keep(db, records):
    """Without looking at them, as the first release did."""
    return [
        reject(db, payload, topic="ema", patient_id=key, time_us=0, reason="why") for payload, key in records
    ]


@pytest.mark.parametrize(("erased", "others"), [("p1", ["p10", "p1-b", "xp1"]), ("7", ["77", "p7"])])
def test_erasure_takes_what_names_the_patient_and_keeps_it_from_coming_back(store, erased, others):
    with store.begin() as db:
        for patient_id in (erased, *others):
            write_records(db, reports([0], patient_id=patient_id))
        theirs = [record for other in others for record in naming(other)]
        theirs.append(
            (msgpack.packb({"patient_id": others[0], "text": f"Shares a room with {erased}"}), None)
        )
        theirs.append((msgpack.packb({"patient_id": others[0], "signals": [{"serial": erased}]}), None))
        kept = keep(db, theirs)
        queue_outputs(db, "ema", 0, [*kept, *keep(db, naming(erased))])

    erase_and_scrub(store, erased, 0)

    with store.begin() as db:
        assert (set(list_rejections(db)), len(read_unsent(db, "ema", 0))) == (set(kept), len(kept))
        assert [one for one in naming(erased) if set_aside(db, one[0], "ema", one[1], 0, "why")] == []
        assert [one for one in theirs if not set_aside(db, one[0], "ema", one[1], 0, "why")] == []


def test_a_patients_list_and_export_hold_theirs_but_none_shared_with_another(store, tmp_path):
    with store.begin() as db:
        write_records(db, [*reports([0], patient_id="p1"), *reports([0], patient_id="p10")])
        own = keep(db, naming("p1"))
        keep(db, [*naming("p10"), (msgpack.packb([{"patientId": "p1"}, {"patientId": "p10"}]), None)])
        assert set(list_rejections(db, "p1")) == set(own)
        export_patient(db, "p1", tmp_path / "out")
    assert len(list((tmp_path / "out" / "store").glob("rejected-*"))) == len(own)


def test_a_record_whose_id_is_redacted_is_still_erased(store):
    with store.begin() as db:
        write_records(db, reports([0], patient_id="4711082233"))
        [kept] = set_aside(db, b"MRN 4711082233 slept badly", "clinical", None, 0, "why")
        assert b"4711082233" not in read_payload(db, kept.rejection_id)
    erase_and_scrub(store, "4711082233", 0)
    with store.begin() as db:
        assert list(list_rejections(db)) == []


def test_somebody_of_whom_only_a_rejected_record_is_held_can_be_erased(tmp_path):
    with (store := open_embedded(tmp_path)).begin() as db:
        keep(db, naming("p1")[:1])
    done = CliRunner().invoke(patient.app, ["erase", "p1", "--yes", "--data", str(tmp_path)])
    with store.begin() as db:
        assert (done.exit_code, list(list_rejections(db))) == (0, [])


def test_any_bytes_can_be_set_aside(store):
    erase_and_scrub(store, "somebody erased", 0)
    odd = [
        b'{"patient_id": "\\ud800\\u0000"}',
        b"[" * 100_000,
        b"\x91" * 900 + b"\x01",
        b"\x81\x90\x01",
        b"1e999",
    ]

    @given(st.binary() | st.sampled_from(odd), st.none() | st.text())
    def is_kept(payload, key):
        with store.begin() as db:
            assert len(set_aside(db, payload, "ema", key, 0, "why")) == 1

    is_kept()
