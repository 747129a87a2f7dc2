"""From a CDM to a study folder."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

from moodwatch.errors import InputError, require_extra
from moodwatch.files import written_whole
from moodwatch.io.admissions import ADMISSIONS_FILE, DIAGNOSES_FILE
from moodwatch.io.omop.cdm import STEMS, Cdm, Ledger, Source, read_vocabulary
from moodwatch.io.omop.conditions import Conditions
from moodwatch.io.omop.csv_source import CsvSource
from moodwatch.io.omop.records import (
    ASSESSMENT_SCALES,
    STAY_SCALES,
    read_medications,
    read_notes,
    read_ratings,
)
from moodwatch.io.omop.visits import Stay, read_people, read_stays
from moodwatch.io.spellings import NO_TIME_US
from moodwatch.io.spreadsheets import csv_table
from moodwatch.io.study_tables import OMOP_FOLDER, PATIENTS_FILE
from moodwatch.times import from_us

_TIMES = ("time", "start", "end", "admitted", "discharged", "consulted", "known_at")
UNMAPPED_FILE = f"{OMOP_FOLDER}/unmapped.csv"
_TABLES = ("person", *STEMS, "note", "concept")


@dataclass(frozen=True)
class StudyWriter:
    folder: Path
    ledger: Ledger
    knows_zone: bool  # if not, times stay as the clocks showed them, so that a zone can be given later

    def write(self, name: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        self.ledger.written[name] = 0
        with csv_table(self.folder / name, columns) as write:
            write(self._counted(name, columns, row) for row in rows)

    def _counted(self, name: str, columns: Sequence[str], row: Sequence[object]) -> dict[str, object]:
        self.ledger.written[name] += 1
        cells = zip(columns, row, strict=True)
        return {column: self._time(cell) if column in _TIMES else cell for column, cell in cells}

    def _time(self, time_us: object) -> object:
        if not isinstance(time_us, int) or time_us == NO_TIME_US:
            return None
        return from_us(time_us) if self.knows_zone else from_us(time_us).replace(tzinfo=None)


@contextmanager
def open_source(
    address: str, schema: str | None = None, vocabulary_schema: str | None = None
) -> Iterator[Source]:
    scheme, is_url, rest = address.partition("://")
    if is_url and scheme.partition("+")[0] in ("postgresql", "postgres"):
        require_extra("deployed")
        from moodwatch.io.omop.postgres_source import open_database

        with open_database(f"postgresql://{rest}", schema, vocabulary_schema) as source:
            yield source
    elif not Path(address).exists() and {"@", "="} & {*address}:
        raise InputError("SOURCE", "is not a folder, or a postgresql:// URL")  # it may hold a password
    else:
        yield CsvSource(Path(address))


def import_omop(
    source: Source,
    out: Path,
    zone: ZoneInfo | None = None,
    *,
    all_visits: bool = False,
    on_rows: Callable[[str], None] = lambda table: None,
) -> Ledger:
    """The study appears whole or not at all."""
    if "person" not in source.tables:
        raise InputError(source.place("person"), "has no person.csv, so it is not an OMOP CDM")
    if out.is_file() or (out.is_dir() and any(out.iterdir())):
        raise InputError(out, f"is {'a file' if out.is_file() else 'not empty'}; name a new or empty folder")
    out.mkdir(parents=True, exist_ok=True)
    cdm = Cdm(source, zone or ZoneInfo("UTC"), on_rows)
    cdm.ledger.unread_tables = sorted({*source.tables} - {*_TABLES, "cdm_source"})
    cdm.ledger.absent_tables = [table for table in _TABLES if table not in source.tables]
    cdm.ledger.has_extraction_day = bool(cdm.extraction_days_us)
    # As it grows, SQLite spills the scratch tables to a private file that nothing outlives.
    with written_whole(out) as folder, closing(sqlite3.connect("")) as scratch:
        folder.mkdir()
        _write_study(cdm, StudyWriter(folder, cdm.ledger, zone is not None), scratch, all_visits)
    return cdm.ledger


def _write_study(cdm: Cdm, study: StudyWriter, scratch: sqlite3.Connection, all_visits: bool) -> None:
    zone = cdm.zone.key if study.knows_zone else None
    people = ((*person, zone) for person in read_people(cdm))
    study.write(PATIENTS_FILE, ("patient_id", "sex", "birth_year", "timezone"), people)
    if not cdm.people:
        raise InputError(cdm.source.place("person"), "holds nobody")
    vocabulary = read_vocabulary(cdm)
    stays = read_stays(cdm, vocabulary, all_visits)
    conditions = Conditions(cdm, vocabulary, stays, scratch)
    conditions.read()
    # In this order: ratings add to the stays and the conditions, as they are read.
    tables = {
        "assessments.csv": (
            f"patient_id time {' '.join(ASSESSMENT_SCALES)} known_at",
            read_ratings(cdm, vocabulary, stays, conditions),
        ),
        ADMISSIONS_FILE: (
            "patient_id admission_id admitted discharged consulted ymrs hamd mmse",
            _admissions(stays),
        ),
        DIAGNOSES_FILE: ("admission_id code system", conditions.diagnoses()),
        "episodes.csv": ("patient_id start end polarity hospitalized known_at", conditions.episodes()),
        "medications.csv": (
            "patient_id time drug end drug_class known_at",
            read_medications(cdm, vocabulary, scratch),
        ),
        "notes.csv": ("patient_id time text known_at", read_notes(cdm)),
    }
    for name, (columns, rows) in tables.items():
        study.write(name, columns.split(), rows)
    (study.folder / UNMAPPED_FILE).parent.mkdir()
    with csv_table(study.folder / UNMAPPED_FILE, ("table", "outcome", "reason", "value", "rows")) as write:
        write(cdm.ledger.details())


def _admissions(stays: dict[str, Stay]) -> Iterator[tuple[object, ...]]:
    for visit, stay in sorted(stays.items()):
        consulted_us = min((time_us for time_us, _ in stay.ratings.values()), default=None)
        points = (stay.ratings[scale][1] if scale in stay.ratings else None for scale in STAY_SCALES)
        yield stay.patient_id, visit, stay.admitted_us, stay.discharged_us, consulted_us, *points
