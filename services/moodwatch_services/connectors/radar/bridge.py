"""Reads RADAR-base's topics, and commits an offset only once its record is durable in moodwatch."""

import asyncio
import json
import time
from contextlib import suppress
from functools import cache, partial
from io import BytesIO
from typing import Any

import httpx
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError, KafkaError
from fastavro import parse_schema, schemaless_reader
from fastavro.types import Schema
from more_itertools import chunked
from sqlalchemy import Engine

from moodwatch.errors import MoodwatchError
from moodwatch.events import UnreadableMessageError, is_name
from moodwatch.pipeline import set_aside
from moodwatch.times import wall_clock_us
from moodwatch_services.connectors.radar.translation import (
    SENSOR_TOPICS,
    ZONE_TOPICS,
    RadarSettings,
    Translation,
)
from moodwatch_streams.client import broker_error, connection_options
from moodwatch_streams.deployed import OutageError, retry_on_outage
from moodwatch_streams.inlet import Inlet
from moodwatch_streams.metrics import RECORDS, REJECTIONS
from moodwatch_streams.stoppages import report_loss

_HEADER_BYTES = 5
_SCHEMA_NOT_FOUND = 40403
_RECORDS_PER_BATCH = 200_000
_EVENTS_PER_SEND = 500

Unreadable = tuple[Any, str | None, str]  # the record, its patient and the reason


class Registry:
    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client
        self._schemas: dict[bytes, Schema | None] = {}

    async def learn(self, payloads: list[bytes]) -> None:
        """Fetch the schemas that these payloads need and that are not known yet."""
        headers = {payload[:_HEADER_BYTES] for payload in payloads if _is_framed(payload)}
        for header in headers:
            if self._schemas.get(header) is None:
                self._schemas[header] = await self._fetch(int.from_bytes(header[1:], "big"))

    def decode(self, payload: bytes) -> dict[str, Any]:
        if (schema := self._schemas.get(payload[:_HEADER_BYTES])) is None:
            cause = (
                "the registry has no such Avro schema"
                if _is_framed(payload)
                else "not in Confluent's framing"
            )
            raise UnreadableMessageError(cause)
        try:
            record = schemaless_reader(BytesIO(payload[_HEADER_BYTES:]), schema, None)
        except (EOFError, ValueError, IndexError, OverflowError, MemoryError):
            record = None
        if not isinstance(record, dict):
            raise UnreadableMessageError("does not match its Avro schema")
        return record

    async def _fetch(self, schema_id: int) -> Schema | None:
        try:
            response = await self._client.get(f"schemas/ids/{schema_id}")
        except httpx.TransportError as error:
            raise OutageError from error
        if response.is_server_error or response.status_code == httpx.codes.TOO_MANY_REQUESTS:
            raise OutageError
        try:
            answer = response.json()
            # A wrong address gives 404 too, and must not send every record to `rejected`.
            if answer.get("error_code") == _SCHEMA_NOT_FOUND or answer.get("schemaType", "AVRO") != "AVRO":
                return None
            return parse_schema(json.loads(answer["schema"]))
        except (ValueError, KeyError, AttributeError):
            raise MoodwatchError(
                f"the schema registry answered {response.status_code} without a schema;"
                " check MOODWATCH_RADAR_REGISTRY_URL and its password"
            ) from None


def _is_framed(payload: bytes) -> bool:
    return len(payload) >= _HEADER_BYTES and payload[0] == 0


async def run_bridge(radar: RadarSettings, store: Engine, inlet: Inlet) -> None:
    topics = {*SENSOR_TOPICS, *ZONE_TOPICS, *(question.topic for question in radar.questions)}
    consumer = AIOKafkaConsumer(
        **connection_options(radar),
        group_id=f"moodwatch-bridge-{radar.project}",
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        metadata_max_age_ms=30_000,
        session_timeout_ms=30_000,
    )
    # A pattern also finds the topics that are only created later.
    consumer.subscribe(pattern=f"^{radar.kafka_topic_prefix}({'|'.join(sorted(topics))})$")
    password = radar.registry_password.get_secret_value() if radar.registry_password else ""
    login = (radar.registry_username, password) if radar.registry_username else None
    async with httpx.AsyncClient(base_url=str(radar.registry_url), auth=login) as client:
        registry = Registry(client)
        try:
            await consumer.start()
            while True:
                await _carry_batch(consumer, radar, registry, store, inlet)
        except KafkaError as error:
            raise broker_error(radar, error) from None
        finally:
            await consumer.stop()


async def _carry_batch(
    consumer: AIOKafkaConsumer, radar: RadarSettings, registry: Registry, store: Engine, inlet: Inlet
) -> None:
    records, next_offsets = list[Any](), dict[TopicPartition, int]()
    ends_s = time.monotonic() + radar.batch_s
    while len(records) < _RECORDS_PER_BATCH and (left_s := ends_s - time.monotonic()) > 0:
        fetched = await consumer.getmany(
            timeout_ms=round(1000 * left_s), max_records=_RECORDS_PER_BATCH // 10
        )
        for partition, found in fetched.items():
            records += found
            expected = next_offsets.get(partition) or await consumer.committed(partition)
            if expected is not None and found[0].offset > expected:
                await _report_gap(consumer, partition, range(expected, found[0].offset), store)
            next_offsets[partition] = found[-1].offset + 1
    if not records:
        return
    await retry_on_outage(
        partial(registry.learn, [part or b"" for r in records for part in (r.key, r.value)])
    )
    translation, unreadable = await asyncio.to_thread(_translate, records, radar, registry)
    batches = chunked(translation.events(), _EVENTS_PER_SEND)
    while batch := await asyncio.to_thread(next, batches, None):
        await retry_on_outage(partial(inlet, batch))
    if unreadable:
        await retry_on_outage(partial(asyncio.to_thread, _set_aside, store, unreadable))
    RECORDS.labels("radar").inc(len(records))
    with suppress(CommitFailedError, IllegalStateError):  # the partition's new owner repeats the batch
        await consumer.commit(next_offsets)


async def _report_gap(
    consumer: AIOKafkaConsumer, partition: TopicPartition, gap: range, store: Engine
) -> None:
    """Only of what lies before the partition's start. The ends of transactions leave gaps too."""

    def report(lost: range) -> None:
        with store.begin() as db:
            report_loss(db, partition.topic, partition.partition, lost)

    first_offset = (await consumer.beginning_offsets([partition]))[partition]
    if lost := range(gap.start, min(gap.stop, first_offset)):
        await retry_on_outage(partial(asyncio.to_thread, report, lost))


def _translate(
    records: list[Any], radar: RadarSettings, registry: Registry
) -> tuple[Translation, list[Unreadable]]:
    @cache
    def source_of(key: bytes) -> tuple[str, str] | None:
        fields = registry.decode(key)
        if fields.get("projectId") != radar.project:
            return None
        if not is_name(patient_id := str(fields.get("userId") or "")):
            raise UnreadableMessageError("the key's userId cannot be a patient id")
        return patient_id, str(fields.get("sourceId", ""))

    translation, unreadable = Translation(radar.questions), []
    for record in records:
        source = None
        try:
            if source := source_of(record.key or b""):
                topic = record.topic.removeprefix(radar.kafka_topic_prefix)
                translation.add(topic, *source, registry.decode(record.value or b""))
        except UnreadableMessageError as error:
            unreadable.append((record, source[0] if source else None, str(error)))
    return translation, unreadable


def _set_aside(store: Engine, unreadable: list[Unreadable]) -> None:
    with store.begin() as db:
        for record, patient_id, reason in unreadable:
            set_aside(db, record.value or b"", record.topic, patient_id, wall_clock_us(), reason)
    REJECTIONS.inc(len(unreadable))
