"""A store and an export as version 1 wrote them, which every later release must open and carry on from."""

import sqlite3
from contextlib import closing
from datetime import date

import numpy as np
import pytest
from sqlalchemy import MetaData, select

from moodwatch.errors import MoodwatchError
from moodwatch.events import SYSTEM, Action, Admission, Episode, Note, decode
from moodwatch.io import read_study
from moodwatch.models import Detector
from moodwatch.pipeline import Rules
from moodwatch.pipeline.alerting import act
from moodwatch.store import SQLITE_FILE, erased_among, metadata, open_embedded, open_postgres, peek_postgres
from moodwatch.store.access import accounts, audit, gateways
from moodwatch.store.care import due_deliveries, open_alerts, read_deliveries, require_route, standings, teams
from moodwatch.store.data import (
    bundles,
    list_rejections,
    read_alerts,
    read_chart,
    read_chunks,
    read_epochs,
    read_jumps,
    read_onsets,
    read_payload,
    read_records,
    read_scores,
    read_snapshots,
    read_suppressions,
    read_unsent,
)
from moodwatch.store.schema import withdrawn_scores
from moodwatch.times import MAX_TIME_US, wall_clock_us
from moodwatch_services.console.panels import recurrence
from moodwatch_services.console.passwords import is_password
from moodwatch_streams.embedded import EmbeddedRunner
from tests.frozen.examples import signals
from tests.frozen.files import FROZEN, load_into_postgres, rows_in, thaw
from tests.servers.site import Site
from tests.servers.timescale import new_database
from tests.timelines import at, at_us, reports

NOW_US = at_us(25, 13)
OPEN_ONSET = "489bb9c4362d39126db98d45"


@pytest.fixture
def alterations():
    """Statements to run on the patients' file and on the console's, before they are upgraded."""
    return "", ""


@pytest.fixture(params=["sqlite", "timescale"])
def stores(request, tmp_path, alterations):
    files = thaw(FROZEN / "v1", tmp_path)
    for folder, script in zip((tmp_path, tmp_path / "console"), alterations, strict=True):
        with closing(sqlite3.connect(folder / SQLITE_FILE)) as db:
            db.executescript(script)
    if request.param == "sqlite":
        opened = open_embedded(tmp_path), open_embedded(tmp_path / "console")
    else:
        load_into_postgres(files, url := new_database(request.getfixturevalue("timescale")))
        opened = (open_postgres(url),) * 2
    yield opened
    for store in opened:
        store.dispose()


def test_the_patients_data_and_results_are_whole(stores):
    with stores[0].begin() as db:
        [chunk] = read_chunks(db, "sim-1", 0, MAX_TIME_US)
        for found, sent in zip(chunk.signals, signals(at_us(24) - 60_000_000, 420), strict=True):
            np.testing.assert_array_equal(found.values, sent.values)
            assert {**vars(found), "values": None} == {**vars(sent), "values": None}
        epochs, known_at_us = read_epochs(db, "sim-1", at_us(24), at_us(24) + 1)
        measured = [epochs[name][0] for name in ("worn", "heart_rate_bpm", "eda_response_amplitude_us")]
        assert measured == pytest.approx([1, 75.0302, np.nan], abs=1e-4, nan_ok=True)
        assert known_at_us.tolist() == [at_us(24, 0.1)]

        chart = read_chart(db, "sim-1")
        assert len(read_records(db, "sim-1", MAX_TIME_US)) == 60
        assert (chart.profile.timezone, chart.profile.birth_year) == ("Europe/Oslo", 1985)
        assert [(one.start, one.end) for one in chart.all_of(Episode)] == [
            (at(-200), at(-170)),
            (at(22), None),
        ]
        assert chart.all_of(Note)[0].text == "Sleeps less, naïve about it.\nNo change of plan."
        assert [one.code for one in chart.all_of(Admission)[0].diagnoses] == ["F31.1", "401.9"]

        scores = read_scores(db, "sim-2")
        assert [score.time for score in scores] == [at(day, 12) for day in range(8, 26)]
        assert (scores[0].status, scores[-1].onset_risk) == ("insufficient_data", 0.6776827420414757)
        assert [(one.patient_id, round(one.onset_risk, 2)) for one in standings(db, None)] == [
            ("sim-1", 0.77),
            ("sim-2", 0.68),
        ]
        assert read_snapshots(db, ["sim-2"])["sim-2"].days[date(2025, 3, 28)] == {
            "mood": 90.5,
            "energy": 90.5,
        }
        warning = read_alerts(db, "sim-1")[-1]
        assert [step.by or step.cause for step in warning.history] == [None, "ana", "episode_recorded"]
        assert read_onsets(db, "sim-1")[-1][-2:] == (warning.alert_id, pytest.approx(2 + 13 / 24))
        assert {one.cause for one in read_suppressions(db, "sim-1")} == {"already_open", "in_episode"}
        assert recurrence.panel(db, chart, NOW_US).outlook.risk == 0.25


def test_what_operators_set_up_still_holds(stores, tmp_path):
    with stores[0].begin() as db:
        assert gateways.find_gateway(db, "mw_frozen") == ("phones", True)
        assert gateways.serves_all(db, "phones", ["sim-1", "sim-2"])
        team = teams.require_team(db, teams.teams_of(db, ["sim-1"])["sim-1"])
        assert (team.members, str(team.hours)) == (("ana", "ben"), "mon,tue,wed,thu,fri 08:00-17:00")
        assert require_route(db, "ward").secret_text == "not a real secret"
        pages = {page.delivery.alert_id: page[1:] for page in due_deliveries(db, "ward", NOW_US, 9)}
        assert pages[OPEN_ONSET] == ("ac5d0bea80e82ad73b54dbe8", "53QGQ-ENFJB")
        assert [decode(one.payload).alert_id for one in read_unsent(db, "scores", 0)] == [OPEN_ONSET]
        assert erased_among(db, ["sim-2", "sim-3"]) == {"sim-3"}
        [rejection] = list_rejections(db, "sim-2")
        assert decode(read_payload(db, rejection.rejection_id)).time == at(27)
        assert bundles.read_switches(db) == [(at_us(3), "detector", False, None)]
        bundles.copy_bundle_files(db, "bdnet-1", tmp_path)
        assert (tmp_path / "README.md").read_text().startswith("A bundle's card.")
    with stores[1].begin() as db:
        assert is_password("a simulated password", accounts.require_account(db, "ana").password_hash)
        assert accounts.resume_session(db, "frozen", NOW_US, is_activity=False).name == "ana"
        assert accounts.redeem_link(db, "frozen", NOW_US) == "ana"
        assert [accounts.spend_attempt(db, "ben", None, NOW_US) > 0 for _ in range(5)] == [*[False] * 4, True]
        audit.record(db, NOW_US, "ben", "-", "viewed patient", "sim-1")
        assert [entry.account for entry in audit.read_entries(db, 0, patient_id="sim-1")] == ["ana", "ben"]


def test_the_runner_goes_on_and_repeats_no_score_or_alert(stores):
    store, now_us = stores[0], at_us(26, 11)
    runner = EmbeddedRunner(store, Rules("live"), lambda: now_us)
    assert runner.submit([known.event for known in reports([26], 90, "sim-2")]) == []
    now_us = at_us(26, 13)
    outputs = runner.advance(Detector())

    assert [(one.type, one.patient_id) for one in outputs[:3]] == [
        *(("epochs", "sim-2"), ("score", "sim-1"), ("score", "sim-2"))
    ]
    # Both have been at 90 for days, which is past a safety limit that the store's release did not have.
    paged = [one for one in outputs[3:] if one.kind == "onset"]
    assert {(one.patient_id, one.limits) for one in paged} == {
        (one, ("high_mood",)) for one in ("sim-1", "sim-2")
    }
    assert outputs[0].unpack()[0]["heart_rate_bpm"] == pytest.approx(75, abs=0.5)
    assert (outputs[2].time, outputs[2].live, outputs[2].onset_risk > 0.5) == (at(26, 12), True, True)
    with store.begin() as db:
        answer = {"time": at(26, 13), "act": "acknowledge", "by": "ben", "alert_id": OPEN_ONSET}
        [seen] = act(db, Action(patient_id="sim-2", **answer))
        assert (seen.status, open_alerts(db, ["north"], "onset")[-1]) == ("acknowledged", seen)


_LEFT_BEHIND = """
UPDATE teams SET body = json_set(body, '$.hours', json('null'));
UPDATE routes SET body = json_set(body, '$.audience', 'member', '$.recipient', 'ana');
UPDATE deliveries SET member = 'ana';
INSERT INTO routes SELECT 'bens', json_set(body, '$.name', 'bens', '$.recipient', 'ben'), 0, 0, 0, NULL, NULL
    FROM routes;
INSERT INTO rejected (rejection_id, time_us, topic, reason, payload)
    VALUES ('misspelt', 0, 'ema', 'why', CAST('{"patientId": "sim-3"}' AS BLOB));
"""


@pytest.mark.parametrize("alterations", [(_LEFT_BEHIND, "UPDATE accounts SET disabled = 1")], ids=["ana"])
def test_an_account_that_was_disabled_and_a_patient_who_was_erased_are_so_throughout(stores):
    site = Site(stores[0])
    assert {route for route, _ in site.turn(wall_clock_us())} == {"bens"}
    assert [one.patient_id for one in site.run(lambda db: list(list_rejections(db)))] == ["sim-2"]


@pytest.mark.parametrize("alterations", [("UPDATE deliveries SET state = 'sent'", "")], ids=["sent"])
def test_a_page_that_had_arrived_is_not_sent_again(stores):
    site = Site(stores[0])
    assert site.turn(wall_clock_us()) == []
    assert {one.state for one in site.run(read_deliveries, "sim-2")} == {"sent"}
    assert site.metric("unreached_alerts") == 0


def test_the_export_reads_back_as_what_the_store_holds(tmp_path):
    study = read_study(FROZEN / "v1" / "study")
    assert (study.patient_ids, study.notices) == (["sim-1", "sim-2"], [])
    thaw(FROZEN / "v1", tmp_path)
    with open_embedded(tmp_path).begin() as db:
        for patient_id in study.patient_ids:
            assert {*study.records(patient_id)} == {*read_records(db, patient_id, MAX_TIME_US)}
        (exported, exported_us), (stored, stored_us) = study.epochs("sim-1"), read_epochs(db, "sim-1")
    assert exported_us.tolist() == stored_us.tolist() != []
    np.testing.assert_array_equal(exported.values, stored.values)


def test_every_table_has_frozen_rows(tmp_path):
    files = [
        file for store in FROZEN.glob("*/store") for file in thaw(store.parent, tmp_path / store.parent.name)
    ]
    assert metadata.tables.keys() - {table.name for table, _ in rows_in(files)} == set()


def test_a_newer_store_is_refused_and_left_untouched(tmp_path):
    thaw(FROZEN / "v1", tmp_path)
    with closing(sqlite3.connect(file := tmp_path / SQLITE_FILE, isolation_level=None)) as db:
        db.execute("UPDATE alembic_version SET version_num = '999'")
    before = file.read_bytes(), file.stat().st_mtime_ns
    with pytest.raises(
        MoodwatchError, match=r"written by a newer moodwatch \(revision 999.*upgrade moodwatch"
    ):
        open_embedded(tmp_path)
    assert (file.read_bytes(), file.stat().st_mtime_ns) == before


@pytest.mark.parametrize(
    ("revision", "words"), [("999", "a newer moodwatch"), ("ae10b2", "another program's")]
)
def test_so_is_a_newer_or_foreign_database(timescale, revision, words):
    with (store := peek_postgres(url := new_database(timescale))).begin() as db:
        db.exec_driver_sql(f"CREATE TABLE alembic_version AS SELECT '{revision}' AS version_num")
    with pytest.raises(MoodwatchError, match=words):
        open_postgres(url)
    (found := MetaData()).reflect(store)
    assert list(found.tables) == ["alembic_version"]
    store.dispose()


def test_what_revision_7_added_is_whole(tmp_path):
    thaw(FROZEN / "revision7", tmp_path)
    with open_embedded(tmp_path).begin() as db:
        withdrawn = db.execute(select(withdrawn_scores.c.patient_id, withdrawn_scores.c.time_us)).all()
        noons = [("sim-1", 26, 11), ("sim-1", 27, 10), ("sim-2", 26, 12), ("sim-2", 27, 12)]
        assert sorted(withdrawn) == [(one, at_us(day, hour)) for one, day, hour in noons]
        assert read_jumps(db)[0] == (at_us(25, 12), at_us(25, 12.25))
        assert [alert.causes for alert in read_alerts(db, SYSTEM)] == [("clock_step",)]
