"""Writes a simulated cohort as a study folder, one patient at a time."""

import csv
import json
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from datetime import time, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from moodwatch.epochs import FEATURES
from moodwatch.errors import InputError
from moodwatch.events import (
    Admission,
    Assessment,
    DailySummary,
    Episode,
    Medication,
    Note,
    Profile,
    Record,
    SelfReport,
)
from moodwatch.events.records import study_columns
from moodwatch.readers.admission_versions import DIAGNOSIS_COLUMNS
from moodwatch.readers.admissions import ADMISSIONS_FILE, DIAGNOSES_FILE
from moodwatch.simulation.cohort import (
    ClinicPatient,
    SimulatedPatient,
    simulate_clinic_patient,
    simulate_patient,
)
from moodwatch.simulation.e4_export import write_sessions
from moodwatch.simulation.truth import TRUTH_FILE
from moodwatch.times import from_us, local_time_us

# What no clinic would have is kept apart from the study's own tables.
RECIPE_FILE = "simulation/recipe.json"

_TABLES: dict[type[Record], str] = {
    Profile: "patients.csv",
    SelfReport: "ema.csv",
    DailySummary: "daily.csv",
    Assessment: "assessments.csv",
    Episode: "episodes.csv",
    Medication: "medications.csv",
    Note: "notes.csv",
    Admission: ADMISSIONS_FILE,
}
_KNOWN_LATE = (Episode, Medication, Note, Admission)
_PATIENT_FOLDERS = ("epochs", "recordings")
_SIMULATED_NAME = re.compile(r"(sim|null)\d+-\d+(\.parquet)?")
_RAW_DAY_BYTES = 20_000_000


@dataclass(frozen=True)
class Recipe:
    """The last `raw_days` of each patient are written as waveforms, and the rest as epochs."""

    patients: int
    weeks: int
    seed: int
    null: bool = False
    raw_days: int = 0
    clinic_only: bool = False  # nothing from a phone or a wristband


def write_study(recipe: Recipe, folder: Path, on_progress: Callable[[float], None] = lambda _: None) -> int:
    """Returns the number of onsets during the study. `on_progress` hears each share of the work done."""
    raw_days = min(recipe.raw_days, 7 * recipe.weeks)
    _prepare(folder, recipe.patients * raw_days * _RAW_DAY_BYTES)
    (folder / RECIPE_FILE).parent.mkdir()
    (folder / RECIPE_FILE).write_text(json.dumps(asdict(recipe), indent=2) + "\n")
    step = 1 / (recipe.patients * (1 + raw_days))
    onsets = 0
    with ExitStack() as files:

        def table(name: str, columns: list[str]) -> "csv.DictWriter[str]":
            file = files.enter_context((folder / name).open("w", encoding="utf-8", newline=""))
            writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
            writer.writeheader()
            return writer

        writers = {model: table(name, _columns(model)) for model, name in _TABLES.items()}
        truth = table(TRUTH_FILE, ["patient_id", "time", "true_risk"])
        diagnoses = table(DIAGNOSES_FILE, list(DIAGNOSIS_COLUMNS[:4]))
        simulate = simulate_clinic_patient if recipe.clinic_only else simulate_patient
        for index in range(recipe.patients):
            patient = simulate(recipe.seed, index, recipe.weeks, null=recipe.null)
            for model, row in _rows(patient):
                writers[model].writerow(row)
            truth.writerows(_truth_rows(patient))
            for stay in patient.stays:
                diagnoses.writerows(dated.row(stay.row.event.admission_id) for dated in stay.diagnoses)
            on_progress(step)
            if isinstance(patient, SimulatedPatient):
                _write_wristband(patient, raw_days, folder, lambda: on_progress(step))
            onsets += sum(episode.start >= from_us(patient.calendar.start_us) for episode in patient.episodes)
    return onsets


def _prepare(folder: Path, needed_bytes: int) -> None:
    """Leaves the folder empty. Only an earlier simulated study is removed from it."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = list(folder.iterdir())
    if entries and not ((folder / RECIPE_FILE).is_file() and all(map(_is_simulated, entries))):
        raise InputError(
            folder, "holds files that are not from a simulated study; name a new or empty folder"
        )
    if needed_bytes > (free_bytes := shutil.disk_usage(folder).free):
        raise InputError(
            folder,
            f"the waveforms need about {needed_bytes / 1e9:,.1f} GB and {free_bytes / 1e9:,.1f} GB are free;"
            " write fewer with --raw-days",
        )
    for entry in entries:
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def _is_simulated(entry: Path) -> bool:
    if entry.name in _PATIENT_FOLDERS and entry.is_dir():
        return all(_SIMULATED_NAME.fullmatch(own.name) for own in entry.iterdir())
    if entry.is_dir():
        return all(f"{entry.name}/{own.name}" in (RECIPE_FILE, TRUTH_FILE) for own in entry.iterdir())
    return entry.name in (*_TABLES.values(), DIAGNOSES_FILE)


def _columns(model: type[Record]) -> list[str]:
    return study_columns(model) + (["known_at"] if model in _KNOWN_LATE else [])


def _rows(patient: ClinicPatient) -> Iterator[tuple[type[Record], dict[str, Any]]]:
    # An episode is one row: as it finally stands, known from when its onset was confirmed.
    unwritten = {episode.episode_id: episode for episode in patient.episodes}
    records = [known for known in patient.records if not isinstance(known.event, Admission)]
    for known in (*records, *(stay.row for stay in patient.stays)):
        event = (
            unwritten.pop(known.event.episode_id, None) if isinstance(known.event, Episode) else known.event
        )
        if event is not None:
            row = event.model_dump(mode="json")
            if isinstance(event, Profile):
                row["simulated"] = "true"
            if isinstance(event, _KNOWN_LATE):
                row["known_at"] = _iso(known.known_at_us)
            yield type(event), row


def _truth_rows(patient: ClinicPatient) -> Iterator[dict[str, str]]:
    for day, risk in enumerate(patient.true_risk.tolist()):
        noon_us = local_time_us(patient.calendar.first_day + timedelta(day), patient.profile.zone, time(12))
        shown = "" if np.isnan(risk) else f"{risk:.6g}"
        yield {"patient_id": patient.profile.patient_id, "time": _iso(noon_us), "true_risk": shown}


def _write_wristband(
    patient: SimulatedPatient, raw_days: int, folder: Path, on_day: Callable[[], None]
) -> None:
    patient_id, raw_midnights_us = (
        patient.profile.patient_id,
        patient.calendar.midnight_us[-1 - raw_days :].tolist(),
    )
    _write_epochs(patient, raw_midnights_us[0], folder / "epochs" / f"{patient_id}.parquet")
    for start_us, end_us in pairwise(raw_midnights_us):
        write_sessions(patient.signals(start_us, end_us), folder / "recordings" / patient_id)
        on_day()


def _write_epochs(patient: SimulatedPatient, until_us: int, path: Path) -> None:
    epochs = patient.epochs
    if count := int(np.searchsorted(epochs.start_us, until_us)):
        path.parent.mkdir(exist_ok=True)
        start = pa.array(epochs.start_us[:count], pa.timestamp("us", tz="UTC"))
        table = pa.table({"start": start, **{name: epochs[name][:count] for name in FEATURES}})
        pq.write_table(table, path, use_dictionary=False, write_statistics=False)


def _iso(time_us: int) -> str:
    return f"{from_us(time_us):%Y-%m-%dT%H:%M:%SZ}"
