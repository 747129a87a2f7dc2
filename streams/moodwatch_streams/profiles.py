"""The profiles that a running system holds, and how a study adds to them.

A profile event replaces the whole profile, so whoever sends a few fields must carry the others over.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Engine, select

from moodwatch.errors import require_extra
from moodwatch.events import Enrollment, Known, Profile, Record, UnreadableMessageError, decode
from moodwatch.store import progress, reading
from moodwatch.store.data import read_records
from moodwatch.times import MAX_TIME_US, SECOND_US
from moodwatch_streams.settings import Settings

Fields = Mapping[str, object]


@dataclass(frozen=True)
class HeldProfiles:
    """Those in the store, and those that Kafka has taken but the recorder has not yet written."""

    unrecorded: Mapping[str, Sequence[Known[Record]]]

    def versions(self, db: Connection, patient_id: str) -> list[Known[Profile]]:
        """Oldest first, so that the last is the one that stands."""
        records = self._records(db, patient_id)
        return [Known(k.event, k.known_at_us) for k in records if isinstance(k.event, Profile)]

    def current(self, db: Connection, patient_id: str) -> Profile | None:
        return versions[-1].event if (versions := self.versions(db, patient_id)) else None

    def zone(self, db: Connection, patient_id: str) -> str | None:
        """None also for a patient who was never enrolled, and is in UTC for want of a zone."""
        if (profile := self.current(db, patient_id)) is None:
            return None
        is_enrolled = any(isinstance(known.event, Enrollment) for known in self._records(db, patient_id))
        return profile.timezone if is_enrolled or profile.timezone != "UTC" else None

    def _records(self, db: Connection, patient_id: str) -> list[Known[Record]]:
        stored = read_records(db, patient_id, MAX_TIME_US, ["profile", "enrollment"])
        return [*stored, *self.unrecorded.get(patient_id, ())]


def held_profiles(settings: Settings, store: Engine) -> HeldProfiles:
    if not settings.is_deployed:
        return HeldProfiles({})
    require_extra("deployed")
    with reading(store) as db:
        rows = db.execute(select(progress.c.partition, progress.c.next_offset).filter_by(topic="clinical"))
        next_offsets = {row.partition: row.next_offset for row in rows}
    return HeldProfiles(asyncio.run(_read_unrecorded(settings, next_offsets)))


def updated_profile(
    held: Known[Profile], stated: Fields, stated_at_us: int, has_zone: bool
) -> Profile | None:
    """None if nothing changes. What was stated before `held` was known only fills its gaps."""
    if stated_at_us < held.known_at_us and not _is_undated(held):
        own = vars(held.event) | ({} if has_zone else {"timezone": None})
        stated = {name: value for name, value in stated.items() if own[name] is None}
    profile = held.event.model_copy(update=stated)
    return None if profile == held.event else profile


def imported_profiles(
    held: Sequence[Known[Profile]], stated: Sequence[tuple[int, Fields]], has_zone: bool, now_us: int
) -> Iterator[Known[Profile]]:
    """A study's versions count at their own times, but only before and after those that the system holds."""
    first, last = held[0], held[-1]
    for known_at_us, fields in stated:
        if known_at_us < first.known_at_us:
            yield Known(first.event.model_copy(update=fields), known_at_us)
        elif known_at_us > last.known_at_us:
            yield Known(last.event.model_copy(update=fields), known_at_us)
    known_at_us, fields = stated[-1]
    if known_at_us <= last.known_at_us and (profile := updated_profile(last, fields, known_at_us, has_zone)):
        yield Known(profile, max(0 if _is_undated(last) else now_us, last.known_at_us + 1))


def _is_undated(held: Known[Profile]) -> bool:
    """An imported patients.csv is known from time zero, and each correction of it a microsecond later."""
    return held.known_at_us < SECOND_US


async def _read_unrecorded(
    settings: Settings, next_offsets: Mapping[int, int]
) -> dict[str, list[Known[Record]]]:
    from aiokafka import AIOKafkaConsumer, TopicPartition
    from aiokafka.errors import KafkaError

    from moodwatch_streams.client import broker_error, connection_options
    from moodwatch_streams.deployed import check_topics

    topic = f"{settings.kafka_topic_prefix}clinical"
    partitions = [TopicPartition(topic, partition) for partition in range(await check_topics(settings))]
    found: defaultdict[str, list[Known[Record]]] = defaultdict(list)
    try:
        async with AIOKafkaConsumer(**connection_options(settings), auto_offset_reset="earliest") as consumer:
            consumer.assign(partitions)
            for partition in partitions:
                consumer.seek(partition, next_offsets.get(partition.partition, 0))
            for partition, end_offset in (await consumer.end_offsets(partitions)).items():
                while await consumer.position(partition) < end_offset:
                    fetched = await consumer.getmany(partition, timeout_ms=1000)
                    for known in _profiles_and_enrollments(fetched.get(partition, ())):
                        found[known.event.patient_id].append(known)
    except KafkaError as error:
        raise broker_error(settings, error) from None
    return found


def _profiles_and_enrollments(records: Sequence[Any]) -> Iterator[Known[Record]]:
    for record in records:
        with suppress(UnreadableMessageError):  # the recorder will set it aside, as it will a wrong key
            event = decode(record.value or b"")
            if isinstance(event, Profile | Enrollment) and record.key == event.patient_id.encode():
                yield Known(event, record.timestamp * 1000)
