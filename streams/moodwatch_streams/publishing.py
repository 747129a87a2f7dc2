"""Sends a study to a running system: as its gateways would, on a virtual clock, or as an import."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import chain
from operator import attrgetter
from typing import cast

from more_itertools import chunked
from sqlalchemy import Engine

from moodwatch.epochs import DEADLINE_US
from moodwatch.errors import InputError
from moodwatch.events import (
    INPUT_TOPICS,
    Action,
    Chunk,
    DailySummary,
    Input,
    Known,
    LimitChange,
    Profile,
    Tick,
    decode,
    encode,
    input_topic_of,
)
from moodwatch.features import History, study_history
from moodwatch.io import Study, recorded_chunks
from moodwatch.models import Scorer
from moodwatch.pipeline import Rules, history_events, import_history, last_monitored_us, refusal, study_end_us
from moodwatch.store import reading
from moodwatch.times import DAY_US, EPOCH_US, MAX_TIME_US, SECOND_US, floor_to, wall_clock_us
from moodwatch_streams.inlet import open_inlet
from moodwatch_streams.profiles import HeldProfiles, imported_profiles, updated_profile
from moodwatch_streams.settings import Settings

_EVENTS_PER_BATCH = 100
OnSent = Callable[[int], None]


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
def spooled(study: Study, is_rehearsal: bool) -> Iterator[Spool]:
    """Reads every file first, so that a bad one is found before anything is sent.

    Actions and changes of limits are left out, as no gateway may send them, unless it `is_rehearsal`.
    """
    # Without a name, SQLite spills to a private file that nothing outlives.
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE events (known_at_us, last_us, is_monitoring, payload)")
        db.execute("CREATE INDEX in_order ON events (known_at_us)")
        wanted = (
            known
            for known in chain(study.site_limits, study_events(study))
            if is_rehearsal or not isinstance(known.event, Action | LimitChange)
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


def profile_changes(store: Engine, study: Study, held: HeldProfiles) -> dict[str, Profile | None]:
    """For each patient who has a profile already, what a live sending makes of it, or None if it stays."""
    changes = {}
    with reading(store) as db:
        for patient_id in study.patient_ids:
            if versions := held.versions(db, patient_id):
                known_at_us, fields = study.stated_profiles(patient_id)[-1]
                has_zone = held.zone(db, patient_id) is not None
                # patients.csv has no dates, so it speaks of the present.
                changes[patient_id] = updated_profile(
                    versions[-1], fields, known_at_us or MAX_TIME_US, has_zone
                )
    return changes


async def publish_live(
    study: Study,
    spool: Spool,
    changes: Mapping[str, Profile | None],
    settings: Settings,
    speed: float | None,
    shift: bool,
    on_sent: OnSent,
) -> int:
    """Returns the number of events sent. `changes` take the place of their patients' profiles in the study.

    With `shift`, the study moves in time so that the sending catches up with the clock as it ends.
    """
    began_us = wall_clock_us()

    def send_time_us(known: Known[Input]) -> int:
        return began_us + (round(max(known.known_at_us - spool.first_us, 0) / speed) if speed else 0)

    ends_us = began_us + (round((spool.last_us - spool.first_us) / speed) if speed else 0)
    shift_us = floor_to(ends_us - spool.last_us, EPOCH_US) if shift else 0

    def timed_events() -> Iterator[Known[Input]]:
        yield from (Known(profile, began_us) for profile in changes.values() if profile)
        for known in spool.events():
            if not (isinstance(known.event, Profile) and known.event.patient_id in changes):
                yield Known(_shifted(known.event, shift_us), send_time_us(known))

    if reason := next(filter(None, (refusal(known, settings.rules) for known in timed_events())), None):
        raise InputError(study.path, f"{reason}. Nothing was sent; see --import and --shift")
    count = 0
    async with open_inlet(settings) as inlet:
        batch: list[Input] = []
        for known in timed_events():
            if batch and (len(batch) == _EVENTS_PER_BATCH or known.known_at_us > wall_clock_us()):
                await inlet(batch)
                on_sent(len(batch))
                batch = []
            await asyncio.sleep(max(known.known_at_us - wall_clock_us(), 0) / SECOND_US)
            batch.append(known.event)
            count += 1
        await inlet(batch)
    return count


async def publish_on_virtual_clock(study: Study, spool: Spool, settings: Settings, on_sent: OnSent) -> None:
    """Sends each event with its own `known_at`, and then moves the clock to the study's end."""
    from moodwatch_streams.client import Publisher
    from moodwatch_streams.deployed import check_topics

    partitions = await check_topics(settings)
    until_us = max(study_end_us(study, spool.last_us, settings.rules.schedule), spool.last_us + DEADLINE_US)
    async with Publisher(settings) as publisher:
        for batch in chunked(spool.events(), _EVENTS_PER_BATCH):
            await asyncio.gather(
                *[
                    await publisher.enqueue(input_topic_of(k.event), k.event, known_at_us=k.known_at_us)
                    for k in batch
                ]
            )
            on_sent(len(batch))
        for topic in INPUT_TOPICS:
            for partition in range(partitions):
                await (await publisher.enqueue(topic, Tick(), partition=partition, known_at_us=until_us + 1))


def import_patient(
    store: Engine, study: Study, patient_id: str, held: HeldProfiles, model: Scorer, rules: Rules
) -> None:
    history = study_history(study, patient_id)
    until_us = min(last_monitored_us(history) or 0, wall_clock_us())
    with reading(store) as db:
        versions, has_zone = held.versions(db, patient_id), held.zone(db, patient_id) is not None
    if versions:
        profiles = imported_profiles(versions, study.stated_profiles(patient_id), has_zone, wall_clock_us())
        others = (known for known in history.records if not isinstance(known.event, Profile))
        history = replace(history, records=sorted([*profiles, *others], key=attrgetter("known_at_us")))
    import_history(store, history, until_us, model, replace(rules, mode="import"))


def _shifted(event: Input, shift_us: int) -> Input:
    if not shift_us:
        return event
    changes: dict[str, object]
    if isinstance(event, Chunk):
        runs = (run.model_copy(update={"start_us": run.start_us + shift_us}) for run in event.channels)
        changes = {"channels": tuple(runs)}
    elif isinstance(event, DailySummary):
        changes = {"date": event.date + timedelta(days=shift_us // DAY_US)}
    else:
        step = timedelta(microseconds=shift_us)
        changes = {name: value + step for name, value in event if isinstance(value, datetime)}
    return event.model_copy(update=changes)
