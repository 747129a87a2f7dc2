"""Each patient's recent days and baseline as the scorer last measured them, so that a page need not."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import date, timedelta
from math import isfinite

from pydantic import BaseModel
from sqlalchemy import Connection, Text, cast, func, select

from moodwatch.features import MEASURES, SIGNALS, Week, week_means
from moodwatch.store.care import within_teams
from moodwatch.store.database import Row, insert_rows
from moodwatch.store.schema import snapshots

SNAPSHOT_DAYS = 28
_MEASURE_NAMES = [measure.name for measure in MEASURES]


class Snapshot(BaseModel):
    """What is missing has no key. A baseline is a centre and a spread, on the scale that `Baseline` uses."""

    days: dict[date, dict[str, float]] = {}
    daily_baselines: dict[str, tuple[float, float]] = {}
    signal_baselines: dict[str, tuple[float, float]] = {}


class SnapshotDrafts:
    """Snapshots that are brought up to date while weeks are scored, and written once the scores are."""

    def __init__(self, db: Connection, patient_ids: Collection[str]) -> None:
        self._snapshots = read_snapshots(db, patient_ids)
        self.rows: dict[str, Row] = {}

    def add(self, weeks: Iterable[Week]) -> None:
        """Each patient's weeks must come in order of time."""
        by_patient = defaultdict(list)
        for week in weeks:
            by_patient[week.profile.patient_id].append(week)
        for patient_id, own in by_patient.items():
            snapshot = self._snapshots.setdefault(patient_id, Snapshot())
            for week in own[-SNAPSHOT_DAYS:]:
                _add_week(snapshot, week)
            means, body = json.dumps(week_means(week)), snapshot.model_dump_json()
            self.rows[patient_id] = patient_id, week.time_us, week.profile.simulated, means, body


def write_snapshots(db: Connection, rows: Sequence[Row]) -> None:
    insert_rows(db, snapshots, rows, "replace")


def read_snapshots(db: Connection, patient_ids: Collection[str]) -> dict[str, Snapshot]:
    query = select(snapshots.c.patient_id, cast(snapshots.c.body, Text))
    found = db.execute(query.where(snapshots.c.patient_id.in_(list(patient_ids))))
    return {patient_id: Snapshot.model_validate_json(body) for patient_id, body in found}


def read_week_means(db: Connection, teams: Collection[str] | None, since_us: int) -> list[dict[str, float]]:
    """Of each patient's latest week, if it is recent and holds anything."""
    query = select(snapshots.c.week_means).where(
        snapshots.c.time_us >= since_us, within_teams(snapshots.c.patient_id, teams)
    )
    return [means for means in db.scalars(query) if means]


def simulated_among(db: Connection, patient_ids: Collection[str]) -> set[str]:
    query = select(snapshots.c.patient_id).where(snapshots.c.simulated)
    return set(db.scalars(query.where(snapshots.c.patient_id.in_(patient_ids))))


def count_simulated(db: Connection, teams: Collection[str] | None) -> int:
    is_counted = snapshots.c.simulated, within_teams(snapshots.c.patient_id, teams)
    return db.scalar(select(func.count()).where(*is_counted)) or 0


def _add_week(snapshot: Snapshot, week: Week) -> None:
    for day, values in zip(week.days, week.daily.tolist(), strict=True):
        named = zip(_MEASURE_NAMES, values, strict=True)
        snapshot.days[day] = {name: round(value, 3) for name, value in named if isfinite(value)}
    too_old = week.days[-1] - timedelta(days=SNAPSHOT_DAYS)
    snapshot.days = {day: values for day, values in snapshot.days.items() if day > too_old}
    # A silent week has no baseline, and the days before it are still shown against the last one.
    baseline = week.baseline
    snapshot.daily_baselines |= _known(_MEASURE_NAMES, baseline.centre, baseline.sd)
    snapshot.signal_baselines |= _known(SIGNALS, baseline.signal_centre, baseline.signal_sd)


def _known(
    names: Iterable[str], centres: Iterable[float], spreads: Iterable[float]
) -> dict[str, tuple[float, float]]:
    named = zip(names, centres, spreads, strict=True)
    return {name: (float(centre), float(sd)) for name, centre, sd in named if isfinite(centre)}
