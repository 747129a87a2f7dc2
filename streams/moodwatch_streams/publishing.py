"""Sends a study to a running system: as its gateways would, on a virtual clock, or as an import."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from operator import attrgetter

from more_itertools import chunked
from sqlalchemy import Engine

from moodwatch.errors import InputError
from moodwatch.events import INPUT_TOPICS, Chunk, DailySummary, Input, Known, Profile, Tick, input_topic_of
from moodwatch.features import study_history
from moodwatch.io import Study
from moodwatch.models import Scorer
from moodwatch.pipeline import Rules, import_history, last_monitored_us, refusal, study_end_us
from moodwatch.signals import DEADLINE_US
from moodwatch.store import reading
from moodwatch.times import DAY_US, EPOCH_US, MAX_TIME_US, SECOND_US, floor_to, wall_clock_us
from moodwatch_streams.inlet import open_inlet
from moodwatch_streams.profiles import HeldProfiles, imported_profiles, updated_profile
from moodwatch_streams.settings import Settings
from moodwatch_streams.spool import Spool

_EVENTS_PER_BATCH = 100
OnSent = Callable[[int], None]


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

    lanes = await check_topics(settings)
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
            for lane in range(lanes):
                await (await publisher.enqueue(topic, Tick(), partition=lane, known_at_us=until_us + 1))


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
