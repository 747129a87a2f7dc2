"""Writes the events, the store and the exported study of a release: `python -m tests.frozen.make_store DIR`.

Run it into a new folder when a format grows. What is committed under `v1` is never written again.
"""

import gzip
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from pydantic import TypeAdapter

from moodwatch import events as e
from moodwatch.alerts import Hours, Route, Team
from moodwatch.events import encode
from moodwatch.models.recurrence import Outlook
from moodwatch.pipeline import export_system
from moodwatch.pipeline.alerting import act
from moodwatch.store import SQLITE_FILE, open_embedded
from moodwatch.store.access import accounts, audit, gateways
from moodwatch.store.care import save_route, teams
from moodwatch.store.data import StoredEstimate, bundles, queue_outputs, read_alerts
from moodwatch.store.data.estimates import write_estimate
from moodwatch.store.erasure import erase_patient
from moodwatch_services.console import hash_password
from moodwatch_services.pager.planning import plan_deliveries
from tests.bench import Bench
from tests.frozen.examples import PATIENT, every_event, signals
from tests.timelines import at, at_us, episode, reports

NOW_US = at_us(25, 13)


def write_events(out):
    (out / "events.msgpack").write_bytes(b"".join(map(encode, every_event())))
    lines = [event.model_dump_json(exclude_none=True) + "\n" for event in every_event()]
    (out / "events.jsonl").write_text("".join(lines), encoding="utf-8")


def live_through(bench):
    """One patient's mood rises and an onset follows. Another's rises later, and that alert is still open."""
    records = [
        one
        for one in every_event()
        if isinstance(one, e.Record) and one.type not in ("action", "limit_change")
    ]
    story = [e.Known(record, at_us(1, 9.5)) for record in records]
    story += reports(range(2, 17), patient_id=PATIENT) + reports(range(17, 26), 90, PATIENT)
    story += reports(range(8, 22), patient_id="sim-2") + reports(range(22, 26), 90, "sim-2")
    onset = episode(22, 23, patient_id=PATIENT).event.model_copy(update={"episode_id": "e2"})
    story += [
        e.Known(e.Profile(patient_id="sim-2", simulated=True), at_us(8)),
        e.Known(onset, at_us(23)),
        e.Known(e.Chunk.pack(PATIENT, signals(at_us(24) - 60_000_000, 420)), at_us(24, 0.1)),
        e.Known(e.SelfReport(patient_id="sim-2", time=at(27), mood=50), at_us(25)),  # from a fast clock
    ]
    for day in range(1, 26):
        bench.feed(known for known in story if at_us(day - 1, 12) < known.known_at_us <= at_us(day, 12))
        bench.advance(at_us(day, 12))
        if day == 20:
            [alert] = [alert for alert in bench.read(read_alerts, PATIENT) if alert.kind == "onset"]
            answer = {"time": at(20, 13), "act": "acknowledge", "by": "ana", "alert_id": alert.alert_id}
            bench.read(act, e.Action(patient_id=PATIENT, **answer))
    bench.advance(at_us(27, 12))  # on a clock that is two days ahead, and is then put right
    bench.advance(at_us(25, 12.25))
    # Its epochs are still to be closed.
    bench.submit([e.Chunk.pack("sim-2", signals(at_us(25, 12.5) - 60_000_000, 420))], NOW_US)


def set_up_care(db, scratch):
    with patch("secrets.token_urlsafe", return_value="frozen"):
        gateways.issue_token(db, gateways.Gateway("phones", clinical=True))
    gateways.assign_patients(db, "phones", [PATIENT, "sim-2"])
    hours = Hours.parse("mon-fri 08:00-17:00")
    teams.save_team(db, Team(name="north", members=("ana", "ben"), timezone="Europe/Oslo", hours=hours))
    teams.assign_team(db, "north", [PATIENT, "sim-2"])
    where = {"address": "https://ward.example/pages", "secret": "not a real secret"}
    save_route(db, Route(name="ward", channel="webhook", audience="team", recipient="north", **where))
    plan_deliveries(db, NOW_US)
    erase_patient(db, "sim-3", NOW_US)
    queue_outputs(db, "scores", 0, read_alerts(db, "sim-2")[-1:])
    outlook = Outlook(PATIENT, "estimated", episodes=1, landmark=at(-170), risk=0.25, flags=("few_episodes",))
    details = TypeAdapter(Outlook).dump_python(outlook, mode="json")
    write_estimate(db, StoredEstimate(PATIENT, "recurrence", at_us(2), "logistic-1", True, details))
    (scratch / "README.md").write_text("A bundle's card. Whole bundles are frozen beside this store.\n")
    bundles.write_bundle_files(db, "bdnet-1", scratch)
    bundles.write_switch(db, bundles.Switch(at_us(3), "detector"))


def set_up_access(db):
    accounts.add_account(db, accounts.Account("ana", hash_password("a simulated password", "ana")))
    with patch("secrets.token_urlsafe", return_value="frozen"):
        accounts.start_session(db, "ana", NOW_US)
        accounts.issue_link(db, "ana", NOW_US)
    accounts.spend_attempt(db, "ben", None, NOW_US)
    audit.record(db, NOW_US, "ana", "192.0.2.1", "viewed patient", PATIENT)


def compress(store, target):
    store.dispose()
    with closing(sqlite3.connect(store.url.database)) as db:
        db.execute("VACUUM")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(gzip.compress(Path(store.url.database).read_bytes(), mtime=0))


def main(out):
    (out / "store").mkdir(parents=True)
    write_events(out)
    with (
        TemporaryDirectory() as name,
        patch("moodwatch.store.care.escalations.wall_clock_us", return_value=NOW_US),
    ):
        bench, access = Bench(Path(name)), open_embedded(Path(name, "console"))
        live_through(bench)
        bench.read(set_up_care, Path(name))
        bench.read(export_system, [PATIENT, "sim-2"], out / "study")
        with access.begin() as db:
            set_up_access(db)
        compress(bench.store, out / "store" / f"{SQLITE_FILE}.gz")
        compress(access, out / "store" / "console" / f"{SQLITE_FILE}.gz")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
