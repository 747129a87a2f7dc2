"""A store of any number of patients: one is imported through the real stages, and the rest are copies.

Every patient has the alerts of 18 months and the scores of the last two weeks. Only those whose pages are
opened have all of their scores, records and epochs, since no other page reads those.
"""

import json
from datetime import timedelta

import numpy as np
from sqlalchemy import ColumnElement, Connection, Text, cast, delete, func, insert, select, true

from moodwatch.alerts import Team
from moodwatch.events import Score
from moodwatch.features import MEASURES, History, describe_inputs
from moodwatch.models import MANIFEST_FILE, Detector
from moodwatch.pipeline import Rules, run_history
from moodwatch.pipeline.alerting import raise_alerts
from moodwatch.simulation import simulate_patient
from moodwatch.store import metadata
from moodwatch.store.access.audit import Entry
from moodwatch.store.care import assign_team, save_team
from moodwatch.store.data import Switch, write_scores
from moodwatch.store.data.bundles import write_switch
from moodwatch.store.database import insert_rows
from moodwatch.store.erasure import patient_mark
from moodwatch.times import DAY_US, EPOCH_US, from_us, wall_clock_us

WEEKS = 78
_TEAMS = 12
_TABLES = metadata.tables
# One patient in so many has each kind of alert open.
_OPEN_ALERTS = {
    25: {"status": "review", "onset_risk": 0.2, "polarity": "depressive"},
    7: {"status": "insufficient_data", "gaps": ("silent_device",)},
    6: {"status": "scored", "onset_risk": 0.7, "polarity": "manic", "reasons": ("slept less than usual",)},
}


def import_patient(db: Connection, seed: int, weeks: int) -> str:
    """One with two episodes, if there is time for them."""
    start = from_us(wall_clock_us()).date() - timedelta(weeks=weeks)
    candidates = (simulate_patient(seed, index, weeks, start=start) for index in range(100))
    patient = next(
        p for p in candidates if sum(e.start.date() > start for e in p.episodes) >= min(weeks // 30, 2)
    )
    patient_id, epochs = patient.profile.patient_id, _TABLES["epochs"]
    history = History(patient_id, patient.records, patient.epochs, patient.epochs.start_us + EPOCH_US)
    run_history(db, history, wall_clock_us(), Detector(), Rules("import"))
    db.execute(delete(epochs).where(epochs.c.start_us < wall_clock_us() - 56 * DAY_US))
    return patient_id


def fill(db: Connection, patients: int) -> list[str]:
    """Returns five patients of the account `clinician`, each with an open onset alert."""
    template, now_us = import_patient(db, 1, WEEKS), wall_clock_us()
    patient_ids = [f"patient-{number:05d}" for number in range(patients)]
    for team in range(_TEAMS):
        save_team(db, Team(name=f"team {team}", members=("clinician",) if team == 0 else ()))
        assign_team(db, f"team {team}", patient_ids[team::_TEAMS])
    opened = patient_ids[::_TEAMS][:5]
    is_opened = _TABLES["patient_teams"].c.patient_id.in_(opened)
    for name in ("onsets", "standings", "snapshots", "first_inputs", "wakeups"):
        _copy(db, name, template, true())
    for name in ("records", "epochs", "suppressions", "scores"):
        _copy(db, name, template, is_opened)
    _copy(db, "alerts", template, _TABLES["alerts"].c.need.is_(None))  # the resolved ones
    _copy(db, "scores", template, ~is_opened & (_TABLES["scores"].c.time_us > now_us - 14 * DAY_US))

    common = {"scorer": "detector", "risk_scale": "ranking", "alert_threshold": 0.5, "live": True}
    for every, fields in _OPEN_ALERTS.items():
        now = from_us(wall_clock_us())
        scores = [Score(patient_id=one, time=now, **common, **fields) for one in patient_ids[::every]]
        write_scores(db, scores)
        raise_alerts(db, scores)
    if db.dialect.name == "postgresql":
        db.exec_driver_sql("ANALYZE")  # as autovacuum would have, in 18 months
    return opened


def add_training_reference(db: Connection) -> None:
    """As a bundle's, so that the programme page has drift to work out."""
    reference = describe_inputs(np.random.default_rng(0).normal(size=(1000, len(MEASURES))))
    manifest = json.dumps({"input_reference": reference}).encode()
    insert_rows(db, _TABLES["bundle_files"], [("bundle", MANIFEST_FILE, manifest)])
    write_switch(db, Switch(0, "bundle"))


def add_audit_entries(db: Connection, patients: int, views_each: int) -> None:
    marks, now_us = [patient_mark(f"patient-{number:05d}") for number in range(patients)], wall_clock_us()
    entries = [Entry(now_us, "clinician", "127.0.0.1", "viewed", mark)._asdict() for mark in marks]
    db.execute(insert(_TABLES["audit_log"]), entries * views_each)


def _copy(db: Connection, name: str, template: str, condition: ColumnElement[bool]) -> None:
    table, roster = _TABLES[name], _TABLES["patient_teams"]
    copied = dict(table.c.items()) | {"patient_id": roster.c.patient_id}
    if "body" in table.c:
        body = func.replace(cast(table.c.body, Text), template, roster.c.patient_id)
        copied["body"] = body if db.dialect.name == "sqlite" else cast(body, table.c.body.type)
    rows = select(*copied.values()).select_from(table.join(roster, true()))
    db.execute(insert(table).from_select(list(copied), rows.where(table.c.patient_id == template, condition)))
