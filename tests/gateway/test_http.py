"""The HTTP gateway of an embedded server, as a gateway author meets it."""

import base64
import io
import json
import signal
import zipfile

import httpx
import msgpack
import numpy as np
import pytest

import moodwatch
from moodwatch.events import encode
from moodwatch.store.access import Gateway, assign_patients, issue_token
from moodwatch.store.data import list_rejections, read_chart, read_chunks, read_epochs, read_records
from moodwatch.times import DAY_US, EPOCH_US, MAX_TIME_US, SECOND_US, floor_to, wall_clock_us
from tests.servers.processes import http_client
from tests.servers.system import System
from tests.timelines import chunks, wristband

REPORT = {"patient_id": "p1", "time": "2025-03-03T09:00:00+01:00", "mood": 40}


def client_of(system, name, *patients, clinical=False):
    token = system.read(issue_token, Gateway(name, clinical))
    system.read(assign_patients, name, patients)
    return http_client(base_url=f"{system.url}/v1", headers={"Authorization": f"Bearer {token}"}, timeout=60)


@pytest.fixture(scope="module")
def system():
    with System() as embedded:
        embedded.serve()
        yield embedded


@pytest.fixture(scope="module")
def phone(system):
    return client_of(system, "phone", "p1", "live", "zip", "avro", "old")


def e4_zip(start_us, seconds):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as files:
        for run in wristband(start_us, seconds):
            values = (run.values * 64 if run.channel == "acc" else run.values).reshape(len(run.values), -1)
            header = np.outer([start_us / SECOND_US, run.rate_hz], np.ones(values.shape[1]))
            with files.open(f"{run.channel.upper()}.csv", "w") as file:
                np.savetxt(file, np.vstack([header, values]), "%.6f", ",")
    return archive.getvalue()


def test_chunks_in_json_or_messagepack_become_an_epoch(system, phone):
    start_us = floor_to(wall_clock_us(), EPOCH_US) - 2 * EPOCH_US
    first, *rest = (known.event for known in chunks(start_us, 360, 60, "live"))
    runs = [{**dict(run), "values": base64.b64encode(run.values).decode()} for run in first.channels]

    as_json = phone.post("chunks", json={"patient_id": "live", "device_model": "e4", "channels": runs})
    packed = msgpack.packb([msgpack.unpackb(encode(chunk)) for chunk in rest])
    as_messagepack = phone.post("chunks", content=packed, headers={"Content-Type": "application/msgpack"})

    assert [as_json.json(), as_messagepack.json()] == [{"accepted": n, "rejected": []} for n in (1, 5)]
    system.wait_for(lambda: len(system.read(read_epochs, "live")[0]), "the epoch")
    assert " 1.00 " in system.run("patient", "show", "live").stdout
    assert system.read(read_epochs, "live")[0]["heart_rate_bpm"][0] == pytest.approx(72, abs=1)


def test_a_token_is_judged_while_a_writer_holds_the_embedded_store(system, phone):
    with system.store.begin():
        assert phone.get(f"{system.url}/healthz").status_code == 200
        assert phone.post("self-reports", json=REPORT | {"patient_id": "other"}).status_code == 403


def test_a_bad_event_is_kept_with_its_reason_and_the_rest_are_taken(system, phone):
    before_us = wall_clock_us()
    bad = [REPORT | {"mood": 10**30}, REPORT | {"time": "2025-03-03 09:00"}, REPORT | {"known_at": 0}, 7]
    answer = phone.post("self-reports", json=[REPORT, *bad])

    assert (answer.status_code, answer.json()["accepted"]) == (200, 1)
    reasons = [refused["reason"] for refused in answer.json()["rejected"]]
    assert all(
        word in reason for word, reason in zip(("mood", "timezone", "known_at", "map"), reasons, strict=True)
    )
    assert set(reasons) <= {
        rejection.reason for rejection in system.read(lambda db: list(list_rejections(db)))
    }
    assert system.read(read_records, "p1", MAX_TIME_US)[-1].known_at_us >= before_us
    assert phone.post("self-reports", json=bad[0]).status_code == 422

    [line] = [line for line in system.run("rejected", "list").stdout.splitlines() if "timezone" in line]
    system.run("rejected", "save", line.split()[0], "--out", system.folder / "saved")
    assert msgpack.unpackb((system.folder / "saved").read_bytes())["time"] == bad[1]["time"]
    system.run("rejected", "drop", line.split()[0])
    assert "timezone" not in system.run("rejected", "list").stdout


def test_a_token_opens_only_its_own_patients_and_kinds_of_event(system, phone):
    episode = {
        "type": "episode",
        "patient_id": "p1",
        "episode_id": "1",
        "start": REPORT["time"],
        "polarity": "manic",
    }
    for headers in ({}, {"Authorization": "Bearer mw_wrong"}):
        assert httpx.post(f"{system.url}/v1/self-reports", json=REPORT, headers=headers).status_code == 401
    assert phone.post("self-reports", json=[REPORT, REPORT | {"patient_id": "other"}]).status_code == 403
    assert phone.post("recordings", params={"patient_id": "other"}).status_code == 403
    assert phone.post("clinical-events", json=episode).status_code == 403
    assert phone.post("self-reports", json=episode).status_code == 422
    assert system.read(read_records, "other", MAX_TIME_US) == []

    clinic = client_of(system, "clinic", "p1", clinical=True)
    assert clinic.post("clinical-events", json=episode).json()["accepted"] == 1
    token = clinic.headers["Authorization"].split()[1].encode()
    assert not any(token in file.read_bytes() for file in system.settings.data.rglob("*.sqlite*"))
    system.run("gateway", "unassign", "clinic", "p1")
    assert clinic.post("clinical-events", json=episode).status_code == 403
    system.run("gateway", "revoke", "clinic")
    assert clinic.post("clinical-events", json=episode).status_code == 401
    assert "revoked" in system.run("gateway", "list").stdout


def test_input_past_a_limit_is_refused_with_the_limit(phone):
    def post(content, **headers):
        return phone.post("chunks", content=content, headers={"Content-Type": "application/json", **headers})

    def chunk(rate_hz, samples):
        run = {
            "channel": "bvp",
            "start_us": 0,
            "rate_hz": rate_hz,
            "values": base64.b64encode(bytes(4 * samples)).decode(),
        }
        return json.dumps({"patient_id": "p1", "channels": [run]})

    for answer, status, words in [
        (post(b" " * (5 << 20)), 413, "4 MiB"),
        (post(iter([b" " * 2**20] * 5)), 413, "4 MiB"),
        (post(json.dumps([{}] * 1001)), 413, "1000 events"),
        (post(chunk(64, 225_001)), 422, "900,000 bytes"),
        (post(chunk(1, 3601)), 422, "one hour"),
        (post(b"[" * 10_000), 400, "recursion"),
        (post(b"{}", **{"Content-Encoding": "gzip"}), 415, "Content-Encoding"),
        (post(b"{}", **{"Content-Type": "text/csv"}), 415, "application/json"),
    ]:
        assert (answer.status_code, words in answer.text) == (status, True), answer.text


def test_an_e4_zip_is_taken_whole_or_not_at_all(system, phone):
    def upload(content):
        return phone.post(
            "recordings?patient_id=zip", content=content, headers={"Content-Type": "application/zip"}
        )

    archive = e4_zip(wall_clock_us() // SECOND_US * SECOND_US - DAY_US, 600)
    damaged = upload(archive[:-5000] + bytes(10) + archive[-4990:])
    assert (damaged.status_code, "upload.zip" in damaged.text, "/tmp" in damaged.text) == (422, True, False)
    assert system.read(read_chunks, "zip", 0, MAX_TIME_US) == []

    assert upload(archive).json()["rejected"] == []
    stored = [run for chunk in system.read(read_chunks, "zip", 0, MAX_TIME_US) for run in chunk.signals]
    assert sum(len(run.values) for run in stored) == 600 * (32 + 64 + 4 + 4)


def test_an_old_embraceplus_file_waits_in_rejected_until_it_is_imported(system, phone, real_data):
    file = next((real_data / "embraceplus/empatica_sample").rglob("*.avro"))
    answer = phone.post(
        "recordings?patient_id=avro", content=file.read_bytes(), headers={"Content-Type": "application/avro"}
    )
    assert (answer.status_code, "need an import" in answer.text) == (422, True)

    assert "; 0 still" in system.run("rejected", "resend", "--patient", "avro", "--import").stdout

    expected = moodwatch.clean(moodwatch.read_recording(file)).epochs["heart_rate_bpm"]
    np.testing.assert_array_equal(system.read(read_epochs, "avro")[0]["heart_rate_bpm"], expected)


def test_openapi_describes_every_body(system):
    document = httpx.get(f"{system.url}/openapi.json")
    references = {part.split('"')[0] for part in document.text.split("#/components/schemas/")[1:]}
    assert (
        {"Chunk", "Samples", "SelfReport", "Episode"}
        < references
        <= document.json()["components"]["schemas"].keys()
    )


def test_what_was_answered_survives_a_kill_and_a_flood_is_slowed():
    with System(requests_per_s=2) as system:
        server = system.serve("gateway")
        system.run("patient", "enroll", "p1", "--timezone", "Europe/Oslo")
        client = client_of(system, "phone", "p1")
        answers = [client.post("self-reports", json=REPORT | {"mood": mood}) for mood in range(40)]
        system.kill(server)

        assert {answer.status_code for answer in answers} == {200, 429}
        assert all("Retry-After" in answer.headers for answer in answers if answer.status_code == 429)
        moods = [
            k.event.mood
            for k in system.read(read_records, "p1", MAX_TIME_US)
            if k.event.type == "self_report"
        ]
        assert moods == [mood for mood, answer in enumerate(answers) if answer.status_code == 200]


def test_a_patient_is_enrolled_paused_discharged_and_erased_by_command():
    with System() as system:
        server = system.serve()
        system.run("gateway", "add", "phone")
        system.run(
            "patient", "enroll", "mrs-p", "--timezone", "Europe/Oslo", "--site", "north", "--gateway", "phone"
        )
        for command, status in (("pause", "paused"), ("discharge", "discharged")):
            system.run("patient", command, "mrs-p")
            assert system.read(read_chart, "mrs-p").status == status
        assert system.run("gateway", "list").stdout.split()[-1] == "0"

        system.run("patient", "erase", "mrs-p", "--yes")
        assert "holds no patient" in system.run("patient", "resume", "mrs-p", check=False).stderr
        server.send_signal(signal.SIGTERM)
        assert server.wait(30) == 0
        assert not any(b"mrs-p" in file.read_bytes() for file in system.settings.data.rglob("*.sqlite*"))


def test_the_gateway_will_not_face_the_network_without_tls(system):
    refused = system.run("serve", "gateway", "--host", "0.0.0.0", check=False)
    assert (refused.returncode, "need TLS" in refused.stderr, "Traceback" in refused.stderr) == (
        1,
        True,
        False,
    )


def test_a_second_server_on_the_same_ports_says_which_and_touches_no_store(system, tmp_path):
    assert "--port" in system.run("serve", "--data", tmp_path / "second", check=False).stderr
    assert not (tmp_path / "second").exists()
    refused = system.run("serve", "pager", metrics_port=system.values["port"], check=False)
    assert "MOODWATCH_METRICS_PORT" in refused.stderr


def test_the_name_in_a_note_is_in_no_file_even_if_the_note_is_rejected(system):
    note = {"type": "note", "patient_id": "noted", "time": REPORT["time"], "text": "Mrs Okafor takes lithium"}
    clinic = client_of(system, "notes", "noted", clinical=True)
    receipt = clinic.post("clinical-events", json=[note, note | {"time": "yesterday"}]).json()

    assert (receipt["accepted"], len(receipt["rejected"])) == (1, 1)
    files = b"".join(path.read_bytes() for path in system.folder.rglob("*") if path.is_file())
    assert files.count(b"[NAME] takes lithium") >= 2
    assert b"Okafor" not in files
