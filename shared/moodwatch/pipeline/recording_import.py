"""Cleans a cohort's recordings into a study's epochs, so that training and replay need not do so again."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from loky import cpu_count

from moodwatch.cores import parallel_map
from moodwatch.errors import InputError
from moodwatch.files import written_whole
from moodwatch.io import PATIENTS_FILE, Roster, per_patient, recorded_chunks, write_epochs_file
from moodwatch.signals import clean_chunks
from moodwatch.times import zone_named


@dataclass(frozen=True)
class ImportJob:
    patient_id: str
    recordings: Path
    timezone: str | None
    epochs_file: Path


@dataclass(frozen=True)
class Imported:
    notices: list[str]
    error: InputError | None = None


def plan_import(folder: Path, study: Path, timezone: str | None, notices: list[str]) -> list[ImportJob]:
    """A job for each patient's folder. Ids and zones are those of the study's patients.csv, if it has one."""
    roster = Roster(zone_named(timezone or "UTC"))
    if table := next((own for own in study.glob("*") if own.name.lower() == PATIENTS_FILE), None):
        roster.read(table, notices)
    if not (found := per_patient(folder, "", roster, notices)):
        raise InputError(folder, "should hold a folder of recordings for each patient, named by their id")
    zoneless = set(roster.without_zone())
    return [
        ImportJob(
            patient_id,
            own,
            timezone if patient_id in zoneless else roster.profiles[patient_id].timezone,
            study / "epochs" / f"{own.name}.parquet",
        )
        for patient_id, own in found.items()
    ]


def run_import(jobs: list[ImportJob]) -> Iterator[Imported]:
    """One patient's bad file does not stop the others, who may take hours."""
    with parallel_map(min(cpu_count(), len(jobs))) as each:
        yield from each(_clean, jobs)


def _clean(job: ImportJob) -> Imported:
    notices: list[str] = []
    try:
        chunks = recorded_chunks(job.patient_id, job.recordings, job.timezone, notices)
        versions, known_at_us = clean_chunks(chunks)
    except InputError as error:
        return Imported(notices, error)
    if not len(versions):
        return Imported(notices, InputError(job.recordings, "holds no samples"))
    # The file appears only when it is whole, since a patient who has one is not cleaned again.
    with written_whole(job.epochs_file) as draft:
        write_epochs_file(draft, versions, known_at_us)
    return Imported(notices)
