"""A store that was written before alerts had a lifecycle."""

import json

import pytest
from sqlalchemy import create_engine, make_url, text

from moodwatch.events import Action
from moodwatch.models import Detector
from moodwatch.pipeline import Rules
from moodwatch.pipeline.alerting import act, raise_alerts
from moodwatch.store import SQLITE_FILE, open_embedded, open_postgres
from moodwatch.store.care import open_alerts, standings
from moodwatch.store.data import read_onsets, write_records
from moodwatch.store.migrations import upgrade
from moodwatch.times import DAY_US, to_us
from moodwatch_streams.embedded import EmbeddedRunner
from tests.servers.timescale import new_database
from tests.timelines import at, at_us, episode, score


def old_alert(polarity):
    fixed = {"version": 1, "type": "alert", "patient_id": "p1", "kind": "onset", "risk_scale": "ranking"}
    own = {"alert_id": polarity, "polarity": polarity, "time": at(1).isoformat(), "onset_risk": 0.6}
    return fixed | own | {"reasons": ["why"], "live": True, "episode_id": None}


def fill_first_revision(url):
    def insert(table, *values):
        marks = {f"v{place}": value for place, value in enumerate(values)}
        db.execute(text(f"INSERT INTO {table} VALUES (:{', :'.join(marks)})"), marks)

    with create_engine(url).begin() as db:
        upgrade(db, "1")
        queues = {
            f"onset/{p}": {"alert": old_alert(p), "is_open": p == "manic"} for p in ("manic", "depressive")
        }
        state = {"last_score_us": at_us(3), "was_silent": False, "queues": queues}
        insert("stage_states", "p1", "alerting", json.dumps(state))
        for polarity in ("manic", "depressive"):
            insert("alerts", "p1", polarity, at_us(1), "onset", json.dumps(old_alert(polarity)))
        for one in (
            score(0, None),
            score(1, 0.6),
            score(2, 0.6),
            score(3, 0.5, episode_polarity="depressive"),
        ):
            insert(
                "scores (patient_id, time_us, status, onset_risk, body)",
                "p1",
                to_us(one.time),
                one.status,
                one.onset_risk,
                one.model_dump_json(),
            )
        write_records(db, [episode(start_day=-100, end_day=-90, known_day=0)])


@pytest.mark.parametrize("kind", ["sqlite", "timescale"])
def test_its_alerts_and_scores_carry_on(kind, request, tmp_path):
    if kind == "sqlite":
        fill_first_revision(f"sqlite:///{tmp_path / SQLITE_FILE}")
        store = open_embedded(tmp_path)
    else:
        url = new_database(request.getfixturevalue(kind))
        fill_first_revision(make_url(url).set(drivername="postgresql+psycopg"))
        store = open_postgres(url)
    EmbeddedRunner(store, Rules("live"), lambda: at_us(3, 1)).advance(Detector())

    with store.begin() as db:
        assert [alert.alert_id for alert in open_alerts(db, None)] == ["manic"]
        assert standings(db, None) == [("p1", at_us(3), "scored", 0.5, "ranking", "manic", 2 * DAY_US)]
        assert [match.monitored for match in read_onsets(db, "p1")] == [False]
        assert raise_alerts(db, [score(4, 0.6), score(5, 0.6, polarity="depressive")]) == []
        [seen] = act(
            db, Action(patient_id="p1", time=at(5, 1), act="acknowledge", by="ana", alert_id="manic")
        )
        assert open_alerts(db, None) == [seen]
    store.dispose()
