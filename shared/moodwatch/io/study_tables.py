"""A study's tables of records: checked whole as columns, and turned into events one patient at a time.

The columns, their types and their ranges come from the event models, so the two cannot disagree.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import ValidationError

from moodwatch.arrays import Int64s
from moodwatch.errors import InputError, describe_invalid
from moodwatch.events import (
    RECORD_TYPES,
    Action,
    Admission,
    Episode,
    Known,
    LimitChange,
    Profile,
    Record,
    study_columns,
)
from moodwatch.io.headers import name_meant
from moodwatch.io.spellings import Zones, wall_to_utc_us
from moodwatch.io.tables import Table, TableSource, read_table
from moodwatch.times import DAY_US, UnknownZoneError, zone_named

FLAGS = dict.fromkeys(("true", "yes", "y", "t", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "f", "0"), False
)
_NOUNS = {"depression": "depressive", "hypomania": "hypomanic", "mania": "manic", "euthymia": "euthymic"}

_TIMING_SCHEMAS: dict[str, dict[str, Any]] = {
    "known_at": {"format": "date-time"},
    "as_received": {"type": "boolean"},
}

Rows = dict[str, NDArray[Any]]  # columns of equal length; NaN, NaT and None are missing


PATIENTS_FILE, PROFILES_FILE = "patients.csv", Profile.spec.table
OMOP_FOLDER = "omop"  # what an import from OMOP has to report, apart from the study's own tables
AS_RECEIVED = "as_received"  # marks a row that a running system held, whole, from exactly its `known_at`
# An admission's rows are joined with those of its diagnoses, and so have a reader of their own.
RECORD_TABLES = {model.spec.table: model for model in RECORD_TYPES if model is not Admission}


def table_columns(model: type[Record]) -> list[str]:
    return [*study_columns(model), *(["episode_id", "withdrawn"] if model is Episode else [])]


def open_table(path: TableSource, model: type[Record]) -> Table:
    """The cells of a table of `model`, which has the columns that the model needs."""
    schemas, required = _columns(model)
    optional = [name for name in schemas if name not in required]
    timing = ["known_at"] if model is Admission else ["known_at", AS_RECEIVED]
    if model is Profile:
        required = [*required, "timezone", "known_at"]
    table = read_table(path, required, [name for name in (*optional, *timing) if name not in required])
    says_only_when = required == ["patient_id", model.spec.dated_by]
    # A device's name is no measure, and without these two every change of a limit would be a reset.
    contents = (
        [name for name in optional if name != "source"] if says_only_when or model is LimitChange else []
    )
    if contents and not any(name in table for name in contents):
        raise InputError(path, f"has none of the columns {', '.join(contents)}")
    return table


def read_columns(table: Table, model: type[Record], names: Sequence[str], zones: Zones) -> Rows:
    schemas, required = _columns(model)
    rows = {}
    for name in names:
        rows[name] = _read_column(table, name, (schemas | _TIMING_SCHEMAS)[name], zones)
        if name in required:
            table.refuse(pd.isna(rows[name]), name, "is missing")
    return rows


def read_rows(table: Table, model: type[Record], zone_of: Mapping[str, ZoneInfo]) -> dict[str, Rows]:
    """Each patient's rows with their `known_at`, in order of key and then of `known_at`."""
    patient, patient_ids = table.cells["patient_id"].factorize()
    zones = zones_by_row(patient, patient_ids, zone_of)
    rows = read_columns(table, model, table.cells.columns.drop("patient_id").tolist(), zones)

    _check_whole_rows(table, model, rows)
    as_received = rows.get(AS_RECEIVED, np.zeros(len(table))).astype(bool)

    own_time = earliest = rows[model.spec.dated_by]
    if model.spec.dated_by == "date":
        midnight_us = own_time.view(np.int64)
        earliest, own_time = (_times(wall_to_utc_us(midnight_us + shift, zones)) for shift in (0, DAY_US))
    if "end" in rows:
        was_checked = as_received & (model is not Episode)
        table.refuse(
            (rows["end"] < own_time) & ~was_checked, "end", f"comes before the row's {model.spec.dated_by}"
        )
    stated = rows.get("known_at", own_time)
    # Nothing is known before it happens, nor before the profile, which is known at 0.
    known_at = np.where(
        np.isnat(stated), own_time, np.where(as_received, stated, np.maximum(stated, earliest))
    )
    rows["known_at"] = np.maximum(known_at, np.datetime64(0, "us"))

    if "episode_id" in rows:
        rows["episode_id"] = np.where(pd.isna(rows["episode_id"]), _id_of_start(own_time), rows["episode_id"])

    key = ("patient_id", *_key(model, rows), "known_at")
    rows = merge_repeats(table.path, {"patient_id": patient, **rows}, key, table.cells.index.to_numpy())
    bounds = np.searchsorted(rows.pop("patient_id"), np.arange(len(patient_ids) + 1))
    return {
        patient_id: {name: values[first:last] for name, values in rows.items()}
        for patient_id, first, last in zip(patient_ids, bounds[:-1], bounds[1:], strict=True)
    }


def zones_by_row(patient: Int64s, patient_ids: Iterable[str], zone_of: Mapping[str, ZoneInfo]) -> Zones:
    """`patient` holds each row's place in `patient_ids`."""
    zone_list = [zone_of[patient_id] for patient_id in patient_ids]
    return {zone: np.array([own == zone for own in zone_list])[patient] for zone in set(zone_list)}


def merge_repeats(path: TableSource, rows: Rows, key: Sequence[str], row_numbers: Int64s) -> Rows:
    """One row for each key, in order of key. Rows that share a key fill each other's gaps and must agree."""
    ranks = np.array([_ranks(rows[name]) for name in key])
    order = np.lexsort(ranks[::-1])
    ranks = ranks[:, order]
    opens = np.ones(len(order), bool)
    opens[1:] = (ranks[:, 1:] != ranks[:, :-1]).any(axis=0)
    merged = {name: values[order[opens]] for name, values in rows.items()}
    if opens.all():
        return merged

    group = np.cumsum(opens) - 1
    for name, values in rows.items():
        filled = ~pd.isna(values[order])
        source, target = order[filled], group[filled]
        clash = (target[1:] == target[:-1]) & (values[source[1:]] != values[source[:-1]])
        if clash.any():
            first, second = row_numbers[source[clash.argmax() :][:2]]
            shared = " and ".join(column for column in key if column != "known_at")
            raise InputError(path, f"rows {first} and {second}: the same {shared}, but a different {name}")
        merged[name][target] = values[source]
    return merged


def to_fields(rows: Rows) -> list[dict[str, Any]]:
    """The cells of each row that are not missing, as Python values."""
    columns = []
    for name, values in rows.items():
        if values.dtype.kind == "M" and name != "known_at":
            # Pydantic parses text faster than Python builds aware datetimes.
            cells = np.datetime_as_string(values, "D" if name == "date" else "us", "UTC").astype(object)
        else:
            cells = (values.view(np.int64) if name == "known_at" else values).astype(object)
        cells[values != values] = None  # NaN and NaT
        columns.append(cells.tolist())
    return [
        {name: cell for name, cell in zip(rows, row, strict=True) if cell is not None}
        for row in zip(*columns, strict=True)
    ]


def to_records(patient_id: str, rows: Rows, model: type[Record], foresight: bool) -> Iterator[Known[Record]]:
    """One patient's events. No two have both the same key and the same `known_at_us`."""
    key = _key(model, rows)
    every_row = to_fields({"episode_id": _id_of_start(rows["start"])} | rows if model is Episode else rows)
    for index, fields in enumerate(every_row):
        known_at_us = fields.pop("known_at")
        fields["patient_id"] = patient_id
        if fields.pop(AS_RECEIVED, False) or not model.spec.hindsight:
            yield Known(model.model_validate(fields), known_at_us)
            continue

        end_us = int(rows["end"].view(np.int64)[index]) if "end" in fields else None
        if end_us is None or (foresight and end_us > known_at_us):
            so_far = {name: cell for name, cell in fields.items() if name not in model.spec.hindsight}
            yield Known(model.model_validate(so_far), known_at_us)
        # A row that was corrected before its end came must not come back to replace its correction.
        following = every_row[index + 1] if index + 1 < len(every_row) else {}
        corrected = all(following.get(name) == fields[name] for name in key)
        if end_us is not None and not (corrected and following["known_at"] <= end_us):
            yield Known(model.model_validate(fields), max(end_us, known_at_us))


def _key(model: type[Record], rows: Rows) -> list[str]:
    """With an id of its own, an episode stays the same one when its start is corrected."""
    if "episode_id" in rows:
        return ["episode_id"]
    return [name for name in dict.fromkeys([model.spec.dated_by, *model.spec.key]) if name in rows]


def _id_of_start(start: NDArray[np.datetime64]) -> NDArray[np.object_]:
    return np.array(
        [text.replace(".000000", "") for text in np.datetime_as_string(start, "us", "UTC").tolist()], object
    )


def _check_whole_rows(table: Table, model: type[Record], rows: Rows) -> None:
    """What no single column's type can say."""
    if model is Profile:
        for name in ("timezone", "known_at"):
            table.refuse(pd.isna(rows[name]), name, "is missing")
    elif model in (Action, LimitChange):
        own = {name: values for name, values in rows.items() if name not in _TIMING_SCHEMAS}
        for number, fields in zip(table.cells.index, to_fields(own), strict=True):
            try:
                model.model_validate({"patient_id": "any", **fields})
            except ValidationError as error:
                raise InputError(table.path, f"row {number}: {describe_invalid(error.errors())}") from None


@cache
def _columns(model: type[Record]) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """The JSON schema of each column, and the columns that no row may leave empty."""
    schema = model.model_json_schema()
    schemas = {
        name: field.get("anyOf", [field])[0]
        for name, field in schema["properties"].items()
        if name in table_columns(model)
    }
    return schemas, [name for name in schema["required"] if name in study_columns(model)]


def _read_column(table: Table, name: str, schema: Mapping[str, Any], zones: Zones) -> NDArray[Any]:
    if name == "timezone":
        return table.parsed(name, _zone_key)
    if name == "limit":
        return table.parsed(name, lambda cell: _limit_named(cell, schema["enum"]))
    match schema:
        case {"format": "date-time"}:
            return _times(table.times_us(name, zones))
        case {"format": "date"}:
            return _times(table.midnights_us(name))
        case {"enum": words}:
            nouns = {noun: word for noun, word in _NOUNS.items() if word in words}
            return table.choices(name, {word: word for word in words} | nouns)
        case {"type": "boolean"}:
            return table.choices(name, FLAGS)
        case {"type": "number" | "integer" as kind}:
            high = schema.get("maximum", schema.get("exclusiveMaximum", np.inf) - 1)
            numbers = table.numbers(name, schema.get("minimum", -np.inf), high)
            if kind == "integer":
                table.refuse(numbers % 1 > 0, name, "is not a whole number")
            return numbers
    cells = table.cells[name]
    if limit := schema.get("maxLength"):
        # The cell is not quoted, because it may be a note.
        too_long = (cells.str.len() > limit).to_numpy(bool)
        table.refuse(too_long, name, f"is over {limit:,} characters", quote=False)
    if pattern := schema.get("pattern"):
        broken = (~cells.str.contains(pattern) & (cells != "")).to_numpy(bool)
        table.refuse(broken, name, "holds a line break or another control character")
    return table.parsed(name, lambda cell: cell.replace("\r\n", "\n") or None)


def _limit_named(cell: str, names: Sequence[str]) -> str | None:
    """Spelled as freely as a column, since a rating's limit has the name of its column."""
    name = name_meant(cell, names)
    if cell and name is None:
        raise ValueError(f"is not one of {', '.join(names)}")
    return name


def _zone_key(cell: str) -> str | None:
    if not cell:
        return None
    key = _zone_keys().get(cell.lower().replace(" ", "_"))
    try:
        return key or zone_named(cell).key  # an event may name a zone that is not listed, such as right/UTC
    except UnknownZoneError:
        raise ValueError("is not an IANA time zone such as 'Europe/Oslo'") from None


@cache
def _zone_keys() -> dict[str, str]:
    return {key.lower(): key for key in available_timezones()}


def _times(time_us: Int64s) -> NDArray[np.datetime64]:
    return time_us.view("datetime64[us]")


def _ranks(values: NDArray[Any]) -> Int64s:
    return pd.factorize(values, sort=True)[0] if values.dtype == object else values.astype(np.int64)
