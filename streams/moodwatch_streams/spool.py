"""A study's events in the order in which they became known. They wait on disk, so each file is read once."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import cast

from moodwatch.errors import InputError
from moodwatch.events import Action, Input, Known, Profile, decode, encode
from moodwatch.features import History
from moodwatch.io import Study, recorded_chunks
from moodwatch.pipeline import history_events


@dataclass(frozen=True)
class Spool:
    events: Callable[[], Iterator[Known[Input]]]
    count: int
    # The span of the monitoring data or, in a study without any, of the records.
    first_us: int
    last_us: int


def study_events(study: Study) -> Iterator[Known[Input]]:
    """One patient after another, with only a little of each recording in memory."""
    for patient_id in study.patient_ids:
        yield from history_events(History(patient_id, study.records(patient_id), *study.epochs(patient_id)))
        if folder := study.recordings_folder(patient_id):
            yield from recorded_chunks(patient_id, folder, study.profile(patient_id).timezone, study.notices)


@contextmanager
def spooled(study: Study, with_actions: bool) -> Iterator[Spool]:
    """Reads every file first, so that a bad one is found before anything is sent."""
    # Without a name, SQLite spills to a private file that nothing outlives.
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE events (known_at_us, last_us, is_monitoring, payload)")
        db.execute("CREATE INDEX in_order ON events (known_at_us)")
        wanted = (
            known for known in study_events(study) if with_actions or not isinstance(known.event, Action)
        )
        count = db.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", map(_row, wanted)).rowcount
        span_us = db.execute(
            "SELECT min(known_at_us), max(last_us) FROM events WHERE last_us IS NOT NULL"
            " GROUP BY is_monitoring ORDER BY is_monitoring DESC"
        ).fetchone()
        if span_us is None:
            raise InputError(study.path, "holds no recordings, epochs or records to send")

        def events() -> Iterator[Known[Input]]:
            rows = db.execute("SELECT payload, known_at_us FROM events ORDER BY known_at_us, rowid")
            return (Known(cast(Input, decode(payload)), known_at_us) for payload, known_at_us in rows)

        yield Spool(events, count, *span_us)


def _row(known: Known[Input]) -> tuple[int, int | None, bool, bytes]:
    event = known.event
    last_us = int(event.unpack()[1].max()) if event.type == "epochs" else known.known_at_us
    return (
        known.known_at_us,
        None if isinstance(event, Profile) else last_us,
        event.spec.starts_monitoring,
        encode(event),
    )
