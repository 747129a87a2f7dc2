"""How long the console takes to serve each page and API call, with 2,847 patients and 18 months of scores.

One simulated patient is imported through the real stages, and the store then copies their rows for the rest.
Only the patients whose pages are opened get records and epochs too. Each route is asked of a server that has
just started, so its first view counts. On SQLite, a writer holds the store's lock throughout.
"""

import argparse
import asyncio
import json
import multiprocessing
import tempfile
import time
from contextlib import nullcontext
from datetime import timedelta
from functools import partial
from pathlib import Path
from statistics import median

import httpx
import numpy as np
from sqlalchemy import Text, cast, delete, func, insert, select, true
from support.installation import LocalTimescale

from moodwatch.alerts.teams import Team
from moodwatch.events import Score
from moodwatch.features.drift import describe_inputs
from moodwatch.features.history import History
from moodwatch.features.measures import MEASURES
from moodwatch.models.bundle_files import MANIFEST_FILE
from moodwatch.models.detector import Detector
from moodwatch.simulation.cohort import simulate_patient
from moodwatch.store.accounts import Account, add_account
from moodwatch.store.bundles import Switch, write_switch
from moodwatch.store.database import open_embedded, open_postgres
from moodwatch.store.results import write_scores
from moodwatch.store.schema import metadata
from moodwatch.store.sessions import start_session
from moodwatch.store.teams import assign_team, save_team
from moodwatch.store.writes import insert_rows
from moodwatch.times import DAY_US, EPOCH_US, from_us, wall_clock_us
from moodwatch_services.console.app import create_console
from moodwatch_services.console.site import Site
from moodwatch_services.listening import HttpSettings, listen, serve_http
from moodwatch_streams.replay import run_history
from moodwatch_streams.rules import Rules
from moodwatch_streams.stages.alerting import raise_alerts

WEEKS = 78
TEAMS = 12
VIEWS = 5
TABLES = metadata.tables
# One patient in so many has each kind of alert open.
OPEN_ALERTS = {
    6: {"status": "scored", "onset_risk": 0.7, "polarity": "manic", "reasons": ("slept less than usual",)},
    25: {"status": "review", "onset_risk": 0.2, "polarity": "depressive"},
    7: {"status": "insufficient_data", "gaps": ("silent_device",)},
}


def import_template(db) -> str:
    start = from_us(wall_clock_us()).date() - timedelta(weeks=WEEKS)
    candidates = (simulate_patient(1, index, WEEKS, start=start) for index in range(100))
    patient = next(p for p in candidates if sum(e.start.date() > start for e in p.episodes) >= 2)
    patient_id = patient.profile.patient_id
    history = History(patient_id, patient.records, patient.epochs, patient.epochs.start_us + EPOCH_US)
    run_history(db, history, wall_clock_us(), Detector(), Rules("import"))
    db.execute(delete(TABLES["epochs"]).where(TABLES["epochs"].c.start_us < wall_clock_us() - 56 * DAY_US))
    return patient_id


def copy_rows(db, name: str, template: str, patient_ids: list[str]) -> None:
    table, roster = TABLES[name], TABLES["patient_teams"]
    copied = dict(table.c.items()) | {"patient_id": roster.c.patient_id}
    if "body" in table.c:
        body = func.replace(cast(table.c.body, Text), template, roster.c.patient_id)
        copied["body"] = body if db.dialect.name == "sqlite" else cast(body, table.c.body.type)
    rows = select(*copied.values()).select_from(table.join(roster, true()))
    rows = rows.where(table.c.patient_id == template, roster.c.patient_id.in_(patient_ids))
    db.execute(insert(table).from_select(list(copied), rows))


def fill(db, patient_ids: list[str], opened: list[str]) -> None:
    template = import_template(db)
    for team in range(TEAMS):
        save_team(db, Team(name=f"team {team}", members=("clinician",) if team == 0 else ()))
        assign_team(db, f"team {team}", patient_ids[team::TEAMS])
    for name in ("scores", "alerts", "onsets", "suppressions", "standings", "snapshots"):
        copy_rows(db, name, template, patient_ids)
    for name in ("records", "epochs"):
        copy_rows(db, name, template, opened)
    common = {"scorer": "detector", "risk_scale": "ranking", "alert_threshold": 0.5, "live": True}
    for every, fields in OPEN_ALERTS.items():
        now = from_us(wall_clock_us())
        scores = [Score(patient_id=one, time=now, **common, **fields) for one in patient_ids[::every]]
        write_scores(db, scores)
        raise_alerts(db, scores)
    reference = describe_inputs(np.random.default_rng(0).normal(size=(1000, len(MEASURES))))
    manifest = json.dumps({"input_reference": reference}).encode()
    insert_rows(db, TABLES["bundle_files"], [("bundle", MANIFEST_FILE, manifest)])
    write_switch(db, Switch(0, "bundle"))


def serve(open_stores, listener, ready) -> None:
    app = create_console(Site(*(open_one() for open_one in open_stores), inlet=None))
    ready.set()
    asyncio.run(serve_http(HttpSettings.model_construct(), app, listener))


def time_routes(url: str, tokens: dict[str, str], opened: list[str]) -> dict[str, list[float]]:
    times_ms, patients = {}, iter(opened)
    for name, token in tokens.items():
        with httpx.Client(base_url=url, cookies={"moodwatch": token}) as client:
            for route in (
                *("/", "/?q=12", "/patients", "/programme", "/patient?id={}", "/patient?id={}&days=36500"),
                *("/api/worklist", "/api/patients", "/api/programme", "/api/patient?id={}"),
            ):
                path = route.format(next(patients)) if "{}" in route else route
                for _ in range(VIEWS):
                    began_s = time.perf_counter()
                    client.get(path).raise_for_status()
                    times_ms.setdefault(f"{name} {route}", []).append(1000 * (time.perf_counter() - began_s))
    return times_ms


def measure(open_stores, patients: int) -> dict:
    store, access_store = (open_one() for open_one in open_stores)
    patient_ids = [f"patient-{number:04d}" for number in range(patients)]
    opened = patient_ids[::TEAMS][:6]
    with store.begin() as db:
        fill(db, patient_ids, opened)
        counts = {
            name: db.scalar(select(func.count()).select_from(TABLES[name])) for name in ("scores", "alerts")
        }
        if store.name == "postgresql":
            db.exec_driver_sql("ANALYZE")  # as autovacuum would have, in 18 months
    with access_store.begin() as db:
        accounts = Account("coordinator", coordinator=True), Account("clinician")
        for account in accounts:
            add_account(db, account)
        tokens = {account.name: start_session(db, account.name, wall_clock_us()) for account in accounts}

    processes = multiprocessing.get_context("spawn")
    with listen(HttpSettings.model_construct(port=0)) as listener:
        server = processes.Process(target=serve, args=(open_stores, listener, ready := processes.Event()))
        server.start()
        try:
            ready.wait(300)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            httpx.get(f"{url}/healthz", timeout=30)
            with store.begin() if store.name == "sqlite" else nullcontext():
                times_ms = time_routes(url, tokens, opened)
        finally:
            server.kill()
    routes = {
        route: {"first_ms": round(ms[0]), "median_ms": round(median(ms))} for route, ms in times_ms.items()
    }
    return {**counts, "slowest_ms": round(max(map(max, times_ms.values()))), "routes": routes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=2847, help="at least 72")
    patients = parser.parse_args().patients
    with tempfile.TemporaryDirectory() as folder:
        stores = [partial(open_embedded, Path(folder, name)) for name in ("", "console")]
        figures = {"patients": patients, "sqlite": measure(stores, patients)}
    with LocalTimescale() as timescale:
        figures["timescale"] = measure([partial(open_postgres, timescale.url)] * 2, patients)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
