"""A study's admissions and diagnoses. They stay in columns, since a hospital has hundreds of thousands."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from moodwatch.arrays import Bools, Int64s
from moodwatch.errors import InputError
from moodwatch.events import MAX_DIAGNOSES, Admission, Diagnosis, Known
from moodwatch.icd import SYSTEM_NAMES, dotted
from moodwatch.io import spellings
from moodwatch.io.admission_versions import DIAGNOSIS_COLUMNS, DatedDiagnosis, as_known
from moodwatch.io.spellings import NO_TIME_US
from moodwatch.io.study_tables import FLAGS, Rows, merge_repeats, read_columns, to_fields, zones_by_row
from moodwatch.io.tables import Table, TableSource, read_table
from moodwatch.times import MAX_TIME_US

ADMISSIONS_FILE, DIAGNOSES_FILE = Admission.spec.table, "diagnoses.csv"

_SYSTEMS = {
    f"{prefix}{number}{suffix}": f"icd{number}"
    for number in (10, 9)
    for prefix in ("icd", "icd-", "icd ", "icd_", "")
    for suffix in ("", "cm", "-cm", " cm", "_cm")
}


@dataclass(frozen=True)
class Admissions:
    """Both tables are in order of patient and admission, and an admission's corrections follow its row."""

    path: TableSource
    rows: Rows  # the columns that the file has, and `known_at`
    diagnoses: Rows  # patient_id, admission_id, system, code, known_at_us and withdrawn_at_us

    def only(self, *patient_ids: str) -> "Admissions":
        path = Path(str(self.path))  # without a whole data frame, which a worker would be sent
        return Admissions(path, _rows_of(self.rows, patient_ids), _rows_of(self.diagnoses, patient_ids))

    def records(self, patient_id: str) -> Iterator[Known[Admission]]:
        own = self.only(patient_id)
        rows, dated = defaultdict(list), defaultdict(list)
        for fields in to_fields(own.rows):
            known_at_us = fields.pop("known_at")
            rows[fields["admission_id"]].append(Known(Admission.model_validate(fields), known_at_us))
        for fields in to_fields(own.diagnoses):
            diagnosis = Diagnosis(system=fields["system"], code=fields["code"])
            times_us = fields["known_at_us"], fields["withdrawn_at_us"]
            dated[fields["admission_id"]].append(DatedDiagnosis(diagnosis, *times_us))
        for admission_id, versions in rows.items():
            yield from as_known(versions, dated[admission_id])

    def latest(self) -> Rows:
        """A row for each admission, as it finally stands."""
        return _taken(self.rows, _is_last(self.rows["admission_id"]))


def read_admissions(
    table: Table, diagnoses_path: TableSource | None, zone_of: Mapping[str, ZoneInfo], notices: list[str]
) -> Admissions:
    """`table` is admissions.csv, whose patients are all in `zone_of`."""
    zones = zones_by_row(*table.cells["patient_id"].factorize(), zone_of)
    rows = read_columns(table, Admission, table.cells.columns.tolist(), zones)
    undated = np.full(len(table), NO_TIME_US).view("datetime64[us]")
    rows = {"admitted": undated, "discharged": undated, "known_at": undated, **rows}
    table.refuse(rows["discharged"] < rows["admitted"], "discharged", "comes before admitted")
    owners = table.cells.groupby("admission_id", sort=False)["patient_id"].transform("first")
    shared = (owners != table.cells["patient_id"]).to_numpy(bool)
    table.refuse(shared, "admission_id", "is another patient's too; each admission needs an id of its own")

    key = ("patient_id", "admission_id", "known_at")
    rows = merge_repeats(table.path, rows, key, table.cells.index.to_numpy())
    # A missing time is the least of integers. Nothing is known before the profile, which is known at 0.
    begun_us = np.where(np.isnat(rows["admitted"]), rows["discharged"], rows["admitted"]).view(np.int64)
    rows["known_at"] = np.maximum(rows["known_at"].view(np.int64), begun_us).clip(0).view("datetime64[us]")
    notices += table.notices
    if diagnoses_path is None:
        return Admissions(table.path, rows, {"patient_id": rows["patient_id"][:0]})
    latest = _taken(rows, _is_last(rows["admission_id"]))
    return Admissions(table.path, rows, _read_diagnoses(diagnoses_path, latest, zone_of, notices))


def read_codes(table: Table) -> Rows:
    """The columns `system` and `code`, in their usual forms."""
    systems = table.choices("system", _SYSTEMS)
    table.refuse(pd.isna(systems), "system", "is missing")
    codes = np.empty(len(table), object)
    for system in SYSTEM_NAMES:
        own = systems == system
        codes[own] = replace(table, cells=table.cells[own]).parsed("code", partial(dotted, system=system))
    return {"system": systems, "code": codes}


def read_labels(path: TableSource, column: str) -> "pd.Series[str]":
    """Any column of admissions.csv by admission, in lower case. Every spelling of a flag is true or false."""
    table = read_table(path, ("admission_id", column), ("known_at",))

    def label(cell: str) -> str | None:
        return None if cell.lower() in spellings.MISSING else cell.lower().removesuffix(".0")

    labels = table.parsed(column, label)
    if {*labels} <= {*FLAGS, None}:
        labels = np.array([word and str(FLAGS[word]).lower() for word in labels], object)
    rows = {"admission_id": table.cells["admission_id"].to_numpy(object), column: labels}
    rows["known_at"] = (
        table.times_us("known_at", ZoneInfo("UTC")) if "known_at" in table else np.zeros(len(table))
    )
    rows = merge_repeats(path, rows, ("admission_id", "known_at"), table.cells.index.to_numpy())
    latest = _taken(rows, _is_last(rows["admission_id"]))
    return pd.Series(latest[column], latest["admission_id"], str)


def _read_diagnoses(
    path: TableSource, admissions: Rows, zone_of: Mapping[str, ZoneInfo], notices: list[str]
) -> Rows:
    table = read_table(path, DIAGNOSIS_COLUMNS[:3], DIAGNOSIS_COLUMNS[3:])
    notices += table.notices
    if (blank := table.cells["code"].str.lower().isin(spellings.MISSING)).any():
        notices.append(
            f"{path}: rows without a code are skipped: {blank.sum():,}, from row {blank.idxmax()} on"
        )
        table = replace(table, cells=table.cells[~blank])

    stay, admission_ids = table.cells["admission_id"].factorize()
    stay = pd.Index(admissions["admission_id"]).get_indexer(pd.Index(admission_ids))[stay]
    table.refuse(stay < 0, "admission_id", f"is not in {ADMISSIONS_FILE}")

    def stated_us(column: str, default_us: Int64s | int) -> Int64s:
        if column not in table:
            return np.full(len(table), default_us)
        times_us = table.times_us(column, zones_by_row(stay, admissions["patient_id"], zone_of))
        return np.where(times_us == NO_TIME_US, default_us, times_us)

    admitted_us, discharged_us = (
        admissions[name].view(np.int64)[stay] for name in ("admitted", "discharged")
    )
    found = pd.DataFrame(
        {
            "stay": stay,
            **{name: pd.Series(cells, dtype=object) for name, cells in read_codes(table).items()},
            "known_at_us": np.maximum(stated_us("known_at", discharged_us), admitted_us).clip(0),
            "withdrawn_at_us": stated_us("withdrawn_at", MAX_TIME_US),
        }
    ).sort_values("stay", kind="stable")
    counts = found.drop_duplicates(["stay", "system", "code"])["stay"].value_counts()
    if len(counts) and counts.iloc[0] > MAX_DIAGNOSES:
        crowded = admissions["admission_id"][counts.index[0]]
        raise InputError(path, f"admission {crowded!r} has over {MAX_DIAGNOSES} diagnoses")
    stay = found.pop("stay").to_numpy()
    ids = {name: admissions[name][stay] for name in ("patient_id", "admission_id")}
    return ids | {str(name): column.to_numpy() for name, column in found.items()}


def _is_last(admission_ids: NDArray[np.object_]) -> Bools:
    return np.append(admission_ids[1:] != admission_ids[:-1], True)[: len(admission_ids)]


def _rows_of(rows: Rows, patient_ids: tuple[str, ...]) -> Rows:
    wanted = np.array(sorted(patient_ids), object)
    firsts, lasts = (np.searchsorted(rows["patient_id"], wanted, side) for side in ("left", "right"))
    return _taken(rows, np.concatenate([np.arange(0), *map(np.arange, firsts, lasts)]))


def _taken(rows: Rows, which: Bools | Int64s) -> Rows:
    return {name: values[which] for name, values in rows.items()}
