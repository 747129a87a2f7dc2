"""Gives rejected records another try."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress

import numpy as np
from more_itertools import chunked
from sqlalchemy import Engine

from moodwatch.epochs import Epochs
from moodwatch.events import Chunk, EpochBlock, Input, Known, UnreadableMessageError, decode, input_topic_of
from moodwatch.pipeline import Rules, refusal, take_in
from moodwatch.store import reading
from moodwatch.store.data import (
    forget_rejections,
    list_rejections,
    read_epochs,
    read_payload,
    require_rejections,
)
from moodwatch.times import EPOCH_US, wall_clock_us
from moodwatch_streams.inlet import open_inlet
from moodwatch_streams.settings import Settings

_EVENTS_PER_BATCH = 50


async def resend_rejected(
    store: Engine, settings: Settings, ids: Collection[str] | None, patient_id: str | None, import_old: bool
) -> tuple[int, int]:
    """Returns how many were taken in, and how many are left."""
    with reading(store) as db:
        require_rejections(db, ids or ())
        topics = {rejection.rejection_id: rejection.topic for rejection in list_rejections(db, patient_id)}
    chosen = [one for one in dict.fromkeys(ids or topics) if one in topics]
    taken, too_old, readable = 0, defaultdict(list), _readable(store, chosen)
    async with open_inlet(settings) as inlet:
        for batch in chunked(readable, _EVENTS_PER_BATCH):
            usable, now_us = {}, wall_clock_us()
            for rejection_id, event in batch:
                if not ids and input_topic_of(event) != topics[rejection_id]:
                    continue  # its sender may have had no right to the topic where it belongs
                if refusal(Known(event, now_us), settings.rules) is None:
                    usable[rejection_id] = event
                elif import_old and isinstance(event, Chunk) and event.end_us < now_us:
                    too_old[event.patient_id].append(rejection_id)
            # Of one record's versions, which would now be known at once, the last stands.
            latest = {(e.patient_id, e.type, getattr(e, "key", one)): e for one, e in usable.items()}
            await inlet(list(latest.values()))
            with store.begin() as db:
                taken += forget_rejections(db, usable)
    taken += sum(_import_chunks(store, patient, own_ids) for patient, own_ids in too_old.items())
    return taken, len(chosen) - taken


def _readable(store: Engine, rejection_ids: Collection[str]) -> Iterator[tuple[str, Input]]:
    for rejection_id in rejection_ids:
        with reading(store) as db:
            payload = read_payload(db, rejection_id)
        with suppress(UnreadableMessageError):
            if isinstance(event := decode(payload or b""), Input):
                yield rejection_id, event


def _import_chunks(store: Engine, patient_id: str, rejection_ids: Collection[str]) -> int:
    from moodwatch.signals import clean_chunks  # it loads the readers and the cleaner

    chunks = (event for _, event in _readable(store, rejection_ids) if isinstance(event, Chunk))
    versions = clean_chunks(Known(chunk, chunk.end_us) for chunk in chunks)[0].newest()
    with store.begin() as db:
        # The samples behind an epoch that is there already are gone, so these could only make it worse.
        stored, _ = read_epochs(
            db, patient_id, int(versions.start_us[0]), int(versions.start_us[-1]) + EPOCH_US
        )
        if (new := ~np.isin(versions.start_us, stored.start_us)).any():
            now_us = wall_clock_us()
            epochs = Epochs(versions.start_us[new], versions.values[new])
            block = EpochBlock.pack(patient_id, epochs, np.full(len(epochs), now_us))
            take_in(db, [Known(block, now_us)], Rules("import"))
        return forget_rejections(db, rejection_ids)
