"""A simulated patient's rows in each table of a study, and the true risk that is read back from one."""

import csv
import io
from collections.abc import Callable, Iterator
from datetime import time, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from moodwatch.arrays import Float64s, Int64s
from moodwatch.errors import InputError
from moodwatch.events import (
    SCALES,
    SELF_HARM,
    Admission,
    Assessment,
    DailySummary,
    Episode,
    Medication,
    Note,
    Profile,
    Record,
    SelfReport,
    study_columns,
)
from moodwatch.io import DIAGNOSES_FILE, DIAGNOSIS_COLUMNS
from moodwatch.simulation.cohort import ClinicPatient
from moodwatch.times import from_us, local_time_us

TRUTH_FILE = "simulation/truth.csv"
_FILES: dict[type[Record], str] = {
    Profile: "patients.csv",
    **{
        kind: kind.spec.table
        for kind in (SelfReport, DailySummary, Assessment, Episode, Medication, Note, Admission)
    },
}
_NOT_SIMULATED = {"source", SELF_HARM, *SCALES} - {"ymrs", "hamd"}
_KNOWN_LATE = (Episode, Medication, Note, Admission)


def read_true_risk(study: Path) -> Callable[[str, Int64s], Float64s] | None:
    """Gives a patient's risks at their local noons, with NaN for none. Only a simulated study has one."""
    import pandas as pd  # the simulator's workers do without it

    path = study / TRUTH_FILE
    if not path.is_file():
        return None
    try:
        table = pd.read_csv(path, dtype={"patient_id": "category", "true_risk": "float64"})
        table["time_us"] = pd.to_datetime(table.pop("time"), utc=True).dt.as_unit("us").astype("int64")
        risks = table.set_index(["patient_id", "time_us"])["true_risk"].sort_index()
    except (ValueError, KeyError):
        raise InputError(path, "is not as the simulator wrote it") from None

    def true_risk(patient_id: str, times_us: Int64s) -> Float64s:
        return risks.reindex(pd.MultiIndex.from_product([[patient_id], times_us.tolist()])).to_numpy(float)

    return true_risk


COLUMNS = {
    **{
        name: [own for own in study_columns(model) if own not in _NOT_SIMULATED]
        + ["known_at"] * (model in _KNOWN_LATE)
        for model, name in _FILES.items()
    },
    DIAGNOSES_FILE: list(DIAGNOSIS_COLUMNS[:4]),
    TRUTH_FILE: ["patient_id", "time", "true_risk"],
}


def csv_lines(patient: ClinicPatient) -> dict[str, str]:
    """For each file in `COLUMNS`, without its header."""
    texts = {name: io.StringIO() for name in COLUMNS}
    writers = {
        name: csv.DictWriter(text, COLUMNS[name], extrasaction="ignore", lineterminator="\n")
        for name, text in texts.items()
    }
    for model, row in _rows(patient):
        writers[_FILES[model]].writerow(row)
    writers[TRUTH_FILE].writerows(_truth_rows(patient))
    for stay in patient.stays:
        writers[DIAGNOSES_FILE].writerows(dated.row(stay.row.event.admission_id) for dated in stay.diagnoses)
    return {name: text.getvalue() for name, text in texts.items()}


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


def _iso(time_us: int) -> str:
    return f"{from_us(time_us):%Y-%m-%dT%H:%M:%SZ}"
