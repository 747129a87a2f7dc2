"""A store of version 1 that holds what that release should not have stored."""

import json
import sqlite3
from contextlib import closing

import msgpack
import pytest

from moodwatch.events import SYSTEM, SelfReport
from moodwatch.pipeline import clear_faults
from moodwatch.store import SQLITE_FILE, open_embedded, open_postgres
from moodwatch.store.data import list_rejections, read_chart, read_payload
from tests.bench import Bench
from tests.frozen.files import FROZEN, load_into_postgres, thaw
from tests.servers.timescale import new_database
from tests.timelines import at, at_us

OWN = {"version": 1, "patient_id": "sim-2"}
UNREADABLE = [
    OWN | {"type": "episode", "episode_id": "e", "start": "1899-12-31T23:00:00Z", "polarity": "manic"},
    OWN | {"type": "self_report", "time": "2200-01-01T04:59:59Z", "mood": 40.0},
]
TIED = [OWN | {"type": "self_report", "time": at(25, 9).isoformat(), "mood": mood} for mood in (90.0, 9.0)]
LATE = {
    "patient_id": SYSTEM,
    "alert_id": "late",
    "time": at(25).isoformat(),
    "kind": "technical",
    "live": True,
}
LATE |= {"risk_scale": "ranking", "reasons": ["late"], "causes": ["late_scores"], "status": "open"}


@pytest.fixture(params=["sqlite", "timescale"])
def bench(request, tmp_path):
    files = thaw(FROZEN / "v1", tmp_path)
    with closing(sqlite3.connect(tmp_path / SQLITE_FILE)) as db, db:
        for digest, body in enumerate([*UNREADABLE, *TIED]):
            row = "sim-2", at_us(25, 12.5), digest, body["type"], json.dumps(body)
            db.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?)", row)
        state = {"last_score_us": at_us(25), "queues": {"technical/None": {"alert": LATE}}}
        db.execute("INSERT INTO stage_states VALUES (?, 'alerting', ?)", (SYSTEM, json.dumps(state)))
    if request.param == "sqlite":
        store = open_embedded(tmp_path)
    else:
        load_into_postgres(files, url := new_database(request.getfixturevalue("timescale")))
        store = open_postgres(url)
    yield Bench(store)
    store.dispose()


def test_a_record_that_cannot_be_read_waits_in_rejected_and_its_patient_is_scored(bench):
    scores = [one for one in bench.advance(at_us(26, 13)) if one.type == "score"]
    assert [(score.patient_id, score.status) for score in scores] == [
        ("sim-1", "scored"),
        ("sim-2", "scored"),
    ]

    kept = [one for one in bench.read(lambda db: list(list_rejections(db, "sim-2"))) if "year" in one.reason]
    payloads = {one.topic: msgpack.unpackb(bench.read(read_payload, one.rejection_id)) for one in kept}
    assert [payloads["clinical"], payloads["ema"]] == UNREADABLE


def test_of_versions_known_at_once_the_one_that_has_counted_still_does(bench):
    reports = bench.read(read_chart, "sim-2").all_of(SelfReport)
    assert [report.mood for report in reports if report.time == at(25, 9)] == [90]


def test_an_open_alert_about_late_scores_can_still_pass(bench):
    bench.read(clear_faults, [SYSTEM], "late_scores", at_us(26))
    assert [(alert.alert_id, alert.status) for alert in bench.outcome(SYSTEM)["alerts"]] == [
        ("late", "resolved")
    ]
