"""What the store holds about some patients, as a study folder that replays to the same scores and alerts."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain, count
from pathlib import Path

from sqlalchemy import Connection, Table, select, union

from moodwatch.errors import InputError
from moodwatch.events import SYSTEM, Admission, Chunk, Known, Profile, Record, encode
from moodwatch.files import written_whole
from moodwatch.io import (
    ADMISSIONS_FILE,
    AS_RECEIVED,
    DIAGNOSES_FILE,
    DIAGNOSIS_COLUMNS,
    PATIENTS_FILE,
    WriteRows,
    csv_table,
    diagnosis_rows,
    table_columns,
    write_epochs_file,
)
from moodwatch.reports import ALERT_COLUMNS, SCORE_COLUMNS, alert_rows, score_rows
from moodwatch.store import schema
from moodwatch.store.data import (
    export_switches,
    list_rejections,
    read_alerts,
    read_chart,
    read_epochs,
    read_payload,
    read_records,
    read_scores,
    stream_chunks,
)
from moodwatch.times import MAX_TIME_US, from_us

_CARE_TABLES = ("suppressions", "onsets", "deliveries")
# A patient's export has the first six in a form of their own. The rest are the stages' bookkeeping.
_NOT_COPIED = (
    *("chunks", "epochs", "records", "scores", "alerts", "rejected"),
    *("first_inputs", "due_epochs", "due_estimates", "wakeups", "stage_states", "outbox", "escalations"),
    *("epoch_writes", "measured_days"),
)


def stored_patients(db: Connection) -> list[str]:
    tables = schema.records, schema.first_inputs
    return sorted(set(db.scalars(union(*(select(table.c.patient_id) for table in tables)))) - {SYSTEM})


def export_system(db: Connection, patient_ids: Iterable[str], out: Path) -> None:
    with _new_folder(out) as folder:
        _write_study(db, patient_ids, folder, [schema.metadata.tables[name] for name in _CARE_TABLES])
        export_switches(db, folder)


def export_patient(db: Connection, patient_id: str, out: Path) -> None:
    """With everything else that is held about them. Bundles stay out, since they name other patients."""
    tables = [
        t for t in schema.metadata.tables.values() if "patient_id" in t.columns and t.name not in _NOT_COPIED
    ]
    with _new_folder(out) as folder:
        _write_study(db, [patient_id], folder, tables)
        export_switches(db, folder, with_bundles=False)
        rest = folder / "store"
        with (rest / "records.jsonl").open("w", encoding="utf-8") as lines:
            for known in read_records(db, patient_id, MAX_TIME_US):
                fields = {"known_at_us": known.known_at_us, **known.event.model_dump(mode="json")}
                print(json.dumps(fields), file=lines)
        with (rest / "chunks.msgpack").open("wb") as messages:
            messages.writelines(
                encode(Chunk.pack(patient_id, c.signals)) for c in stream_chunks(db, patient_id)
            )
        for rejection in list(list_rejections(db, patient_id)):
            payload = read_payload(db, rejection.rejection_id) or b""
            (rest / f"rejected-{rejection.rejection_id}").write_bytes(payload)


@contextmanager
def _new_folder(out: Path) -> Iterator[Path]:
    """It gets its name only once it is whole, since half a study would read as a smaller one."""
    if out.exists():
        raise InputError(out, "exists already; name a new folder")
    with written_whole(out) as folder:
        folder.mkdir(mode=0o700)
        yield folder


def _write_study(db: Connection, patient_ids: Iterable[str], out: Path, copied: Sequence[Table]) -> None:
    (out / "store").mkdir()
    admission_owners: dict[str, str] = {}
    with ExitStack() as files:

        @cache
        def table(name: str, *columns: str) -> WriteRows:
            return files.enter_context(csv_table(out / name, columns))

        def write_record(known: Known[Record], **cells: object) -> None:
            kind, timing = type(known.event), {"known_at": from_us(known.known_at_us), AS_RECEIVED: True}
            table(kind.spec.table, *table_columns(kind), *timing)([vars(known.event) | timing | cells])

        for known in read_records(db, SYSTEM, MAX_TIME_US, ["limit_change"]):
            write_record(known, patient_id=None)
        for patient_id in patient_ids:
            records = read_records(db, patient_id, MAX_TIME_US)
            profile = read_chart(db, patient_id, ["profile"]).profile
            table(PATIENTS_FILE, *table_columns(Profile))([vars(profile)])
            stays = []
            for known in records:
                if isinstance(known.event, Admission):
                    stay = _with_id_of_its_own(known.event, admission_owners)
                    row = vars(stay) | {"known_at": from_us(known.known_at_us)}
                    table(ADMISSIONS_FILE, *table_columns(Admission), "known_at")([row])
                    stays.append(Known(stay, known.known_at_us))
                elif not _is_blank(known.event):
                    write_record(known)
            if stays:
                table(DIAGNOSES_FILE, *DIAGNOSIS_COLUMNS)(diagnosis_rows(stays))
            _write_epochs(db, patient_id, out / "epochs")
            table("store/scores.csv", *SCORE_COLUMNS)(score_rows(read_scores(db, patient_id)))
            table("store/alerts.csv", *ALERT_COLUMNS)(alert_rows(read_alerts(db, patient_id)))
            for own in copied:
                query = select(own).filter_by(patient_id=patient_id).order_by(*own.primary_key)
                table(f"store/{own.name}.csv", *own.columns.keys())(map(dict, db.execute(query).mappings()))


def _with_id_of_its_own(stay: Admission, owners: dict[str, str]) -> Admission:
    """Two hospitals may number their admissions alike, but in a study the id says whose a diagnosis is."""
    names = chain([stay.admission_id], (f"{stay.admission_id} ({number})" for number in count(2)))
    free = next(name for name in names if owners.setdefault(name, stay.patient_id) == stay.patient_id)
    return stay.model_copy(update={"admission_id": free})


def _is_blank(record: Record) -> bool:
    """A table cannot tell text that is only spaces from a missing cell."""
    return any(getattr(record, field, "").isspace() for field in ("text", "drug"))


def _write_epochs(db: Connection, patient_id: str, folder: Path) -> None:
    versions, known_at_us = read_epochs(db, patient_id)
    if not len(versions):
        return
    name = re.sub(r'^[._~]|[/\\%:*?"<>|]', lambda unsafe: f"%{ord(unsafe[0]):02X}", patient_id.strip())
    folder.mkdir(exist_ok=True)
    # Two ids may share a file name, as where letter case is ignored. One must not replace the other.
    with (folder / f"{name}.parquet").open("xb") as file:
        write_epochs_file(file, versions, known_at_us)
