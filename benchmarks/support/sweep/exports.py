"""Made-up files of any size, in each format that moodwatch reads."""

import os
import zipfile
from functools import cache
from io import BytesIO
from pathlib import Path
from tempfile import mkdtemp

import fastavro
import numpy as np
import pyarrow as pa
from faker import Faker
from pyarrow import csv

from moodwatch.recording import Signal
from moodwatch.times import MINUTE_US, SECOND_US
from support.wristbands import simulated_hour

START_S = 1_700_000_100
_START = np.datetime64(START_S, "s")
_DAY = np.timedelta64(1, "D")
_CODES = ("F31.2", "F31.4", "F31.9", "I10", "E11.9", "J45.909", "K21.9", "N18.3", "E78.5", "F41.1", "Z79.899")
_STREAMS = {"acc": "accelerometer", "bvp": "bvp", "eda": "eda", "temp": "temperature"}


def with_empty_caches(scratch: Path) -> dict[str, str]:
    folder = mkdtemp(dir=scratch)
    return os.environ | dict.fromkeys(("XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "MPLCONFIGDIR"), folder)


def write_e4(folder: Path, minutes: int) -> Path:
    folder.mkdir()
    for signal in _piece(minutes):
        values = np.rint(signal.values * 64) if signal.channel == "acc" else signal.values[:, None]
        np.savetxt(rows := BytesIO(), values, "%d" if signal.channel == "acc" else "%.4f", ",")
        header = "".join(",".join([str(cell)] * values.shape[1]) + "\n" for cell in (START_S, signal.rate_hz))
        (folder / f"{signal.channel.upper()}.csv").write_bytes(
            header.encode() + rows.getvalue() * _repeats(minutes)
        )
    return folder


def zipped(folder: Path) -> Path:
    with zipfile.ZipFile(
        path := folder.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        for file in folder.iterdir():
            archive.write(file, file.name)
    return path


def write_embraceplus(folder: Path, minutes: int) -> Path:
    folder.mkdir()
    streams = {}
    for signal in _piece(minutes):
        samples = {"values": signal.values.tolist()}
        if signal.channel == "acc":
            axes = np.rint(signal.values.T * 2048).astype(int).tolist()
            samples = {"imuParams": {"conversionFactor": 1 / 2048}, **dict(zip("xyz", axes, strict=True))}
        streams[_STREAMS[signal.channel]] = {
            "timestampStart": 0,
            "samplingFrequency": signal.rate_hz,
            **samples,
        }
    schema = fastavro.parse_schema(_schema_of("session", {"rawData": streams}))
    for index in range(_repeats(minutes)):
        for stream in streams.values():
            stream["timestampStart"] = START_S * SECOND_US + index * 30 * MINUTE_US
        with (folder / f"{index}.avro").open("wb") as file:
            fastavro.writer(file, schema, [{"rawData": streams}], "deflate", codec_compression_level=1)
    return folder


def write_actigraphy(path: Path, days: int) -> Path:
    minute = np.arange(days * 1440)
    counts = np.random.default_rng(0).exponential(np.where(minute % 1440 < 480, 8, 300)).astype(int)
    return _write(path, timestamp=_START + 60 * minute, activity=counts)


def write_notes(path: Path, count: int) -> Path:
    return _write(path, patient_id=np.arange(count), text=_notes(count))


def write_self_reports(folder: Path, patients: int) -> Path:
    """Four a day for 26 weeks, each at a second of its own."""
    rng, each = np.random.default_rng(0), 4 * 182
    seconds = np.tile(np.arange(each) * 21_600, patients) + rng.integers(0, 7200, each * patients)
    items = {
        item: rng.integers(0, 101, len(seconds)) for item in ("mood", "sleep_quality", "energy", "social")
    }
    _write(folder / "ema.csv", patient_id=np.arange(patients).repeat(each), time=_START + seconds, **items)
    return folder


def write_admissions(folder: Path, stays: int) -> Path:
    rng, stay = np.random.default_rng(0), np.arange(stays)
    admitted = _START - rng.integers(0, 3 * 10**8, stays)
    times = {"admitted": admitted, "discharged": admitted + rng.integers(3600, 10**6, stays)}
    _write(folder / "admissions.csv", patient_id=rng.integers(0, stays, stays), admission_id=stay, **times)
    codes = rng.choice(_CODES, 3 * stays)
    _write(folder / "diagnoses.csv", admission_id=stay.repeat(3), code=codes, system=["icd10"] * len(codes))
    return folder


def write_cdm(folder: Path, people: int) -> tuple[Path, int]:
    """Each has 5 visits, with 3 conditions, 3 drugs and 20 measurements a visit. One in five has a note."""
    rng, visits = np.random.default_rng(0), 5 * people
    begun = _START.astype("datetime64[D]") - rng.integers(0, 3650, visits)

    def per_visit(
        table: str, stem: str, dated: str, each: int, values: tuple[str, ...], **more: object
    ) -> None:
        visit = np.arange(visits).repeat(each)
        moments = begun[visit].astype("datetime64[s]") + rng.integers(0, 86_400, len(visit))
        columns = {
            f"{stem}_concept_id": np.zeros_like(visit),
            f"{stem}_source_concept_id": np.zeros_like(visit),
            f"{stem}_source_value": rng.choice(values, len(visit)),
            f"{dated}_date": begun[visit],
            f"{dated}_datetime": moments,
        }
        _write(folder / f"{table}.csv", person_id=visit // 5, visit_occurrence_id=visit, **columns | more)

    _write(folder / "person.csv", person_id=np.arange(people), year_of_birth=rng.integers(1940, 2005, people))
    is_stay = rng.random(visits) < 0.4
    ends = {"visit_concept_id": np.where(is_stay, 9201, 9202), "visit_end_date": begun + 6 * _DAY * is_stay}
    per_visit("visit_occurrence", "visit", "visit_start", 1, ("",), **ends)
    per_visit("condition_occurrence", "condition", "condition_start", 3, _CODES)
    per_visit("drug_exposure", "drug", "drug_exposure_start", 3, ("Lithium", "Quetiapine", "Metformin"))
    tests = ("YMRS total", *(f"test {number}" for number in range(50)))
    per_visit(
        "measurement", "measurement", "measurement", 20, tests, value_as_number=np.arange(20 * visits) % 50
    )
    notes = people // 5
    _write(folder / "note.csv", person_id=np.arange(notes), note_date=begun[:notes], note_text=_notes(notes))
    return folder, people + 27 * visits + notes


def _write(path: Path, **columns: object) -> Path:
    path.parent.mkdir(exist_ok=True)
    csv.write_csv(pa.table(columns), path)
    return path


def _notes(count: int) -> list[str]:
    Faker.seed(0)
    fake = Faker()
    return [
        f"{fake.name()} was seen on {fake.date()} in {fake.city()}, on lithium 900 mg. "
        f"Call {fake.phone_number()}. {' '.join(fake.sentences(15))}"
        for _ in range(count)
    ]


def _repeats(minutes: int) -> int:
    return max(minutes // 30, 1)


def _piece(minutes: int) -> list[Signal]:
    """Half an hour at most. A longer recording repeats it."""
    return [own.between(own.start_us, own.start_us + min(minutes, 30) * MINUTE_US) for own in _hour()]


@cache
def _hour() -> list[Signal]:
    return simulated_hour(0)


def _schema_of(name: str, value: object) -> object:
    if isinstance(value, dict):
        fields = [{"name": key, "type": _schema_of(key, own)} for key, own in value.items()]
        return {"type": "record", "name": name, "fields": fields}
    if isinstance(value, list):
        return {"type": "array", "items": _schema_of(name, value[0])}
    return "long" if name == "timestampStart" or type(value) is int else "float"
