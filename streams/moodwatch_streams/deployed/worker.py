"""Runs roles as Faust apps. Each role is a consumer group, so it scales by starting more workers."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError
from sqlalchemy import Engine

from moodwatch.events import INPUT_TOPICS, Tick, Topic, decode, topic_of
from moodwatch.models import Scorer
from moodwatch.pipeline import TICK_S, TOPICS_OF_ROLE
from moodwatch.store.data import Unsent, mark_sent
from moodwatch.times import wall_clock_us
from moodwatch_streams.client import KNOWN_AT_HEADER, Publisher, connection_options, tls_context
from moodwatch_streams.deployed.admin import check_topics
from moodwatch_streams.deployed.partitions import KafkaRecord, PartitionWork, SkippedOffsetsError
from moodwatch_streams.deployed.retry import retry_on_outage
from moodwatch_streams.settings import Settings
from moodwatch_streams.timekeeping import BrokerClock

_SKIPPED_PER_BATCH = 500
_BYTES_PER_RUN = 16 * 2**20
# Alerting mostly waits for the store and the broker. The other stages compute, and hold more memory.
_ALERTING_PARTITIONS_AT_ONCE = 4
# Faust counts records and not bytes, and a record can be nearly a megabyte.
_BATCH_RECORDS = 400
_BATCH_WAIT_S: dict[Topic, float] = {"sensors": 1.0}
_DEFAULT_BATCH_WAIT_S = 0.2


class TopicAgent:
    def __init__(self, work: PartitionWork, publisher: Publisher, settings: Settings) -> None:
        self._work = work
        self._publisher = publisher
        self._settings = settings
        self._turns = asyncio.Semaphore(_ALERTING_PARTITIONS_AT_ONCE if work.topic == "scores" else 1)

    async def process(self, messages: Sequence[Any]) -> None:
        """Returns once Faust's messages are safe to acknowledge."""
        by_partition = defaultdict(list)
        for message in messages:
            by_partition[message.partition].append(_record_of(message, round(message.timestamp * 1000)))
        await asyncio.gather(*(self._process_partition(*pair) for pair in by_partition.items()))

    async def _process_partition(self, partition: int, records: Sequence[KafkaRecord]) -> None:
        async with self._turns:
            for run in _runs(records):
                try:
                    await self._work_off(partition, run, is_contiguous=False)
                except SkippedOffsetsError:
                    await retry_on_outage(partial(self._catch_up, partition, run[0].offset))
                    await self._work_off(partition, run, is_contiguous=True)

    async def _work_off(self, partition: int, records: Sequence[KafkaRecord], is_contiguous: bool) -> None:
        while True:
            step = await retry_on_outage(
                partial(asyncio.to_thread, self._work.step, partition, records, is_contiguous)
            )
            if step.unsent:
                await retry_on_outage(partial(self._send, step.unsent))
            if not step.has_more:
                return
            records = ()

    async def _send(self, unsent: Sequence[Unsent]) -> None:
        outputs = (decode(item.payload) for item in unsent)
        await asyncio.gather(*[await self._publisher.enqueue(topic_of(output), output) for output in outputs])
        await asyncio.to_thread(self._mark_sent, unsent)

    def _mark_sent(self, unsent: Sequence[Unsent]) -> None:
        with self._work.store.begin() as db:
            mark_sent(db, unsent)

    async def _catch_up(self, partition: int, end_offset: int) -> None:
        """Faust's commits can step over records, and a restored store lags them. The store decides."""
        async for records in self._read_again(partition, end_offset):
            await self._work_off(partition, records, is_contiguous=True)

    async def _read_again(self, partition: int, end_offset: int) -> AsyncIterator[list[KafkaRecord]]:
        place = TopicPartition(self._settings.kafka_topic_prefix + self._work.topic, partition)
        # If more is dropped meanwhile, the read fails and starts again, so that no loss goes uncounted.
        async with AIOKafkaConsumer(
            **connection_options(self._settings), auto_offset_reset="none"
        ) as consumer:
            consumer.assign([place])
            consumer.seek(place, end_offset)
            first_offset = min((await consumer.beginning_offsets([place]))[place], end_offset)
            consumer.seek(place, await asyncio.to_thread(self._work.skip_to, partition, first_offset))
            while await consumer.position(place) < end_offset:
                fetched = await consumer.getmany(timeout_ms=1000, max_records=_SKIPPED_PER_BATCH)
                if records := [record for record in fetched.get(place, ()) if record.offset < end_offset]:
                    yield [_record_of(record, record.timestamp) for record in records]


def _record_of(record: Any, appended_ms: int) -> KafkaRecord:
    claimed_known_at = dict(record.headers or ()).get(KNOWN_AT_HEADER)
    return KafkaRecord(record.offset, record.key, record.value, appended_ms * 1000, claimed_known_at)


def _runs(records: Sequence[KafkaRecord]) -> Iterator[list[KafkaRecord]]:
    """Consecutive offsets, few enough that the copies made in storing them stay small."""
    run: list[KafkaRecord] = []
    run_bytes = 0
    for record in records:
        if run and (record.offset != run[-1].offset + 1 or run_bytes > _BYTES_PER_RUN):
            yield run
            run, run_bytes = [], 0
        run.append(record)
        run_bytes += len(record.value or b"")
    yield run


async def run_workers(
    settings: Settings, store: Engine, model: Scorer, roles: Collection[str], broker_clock: BrokerClock
) -> None:
    """Runs until cancelled. An error that waiting cannot mend ends it, with nothing acknowledged."""
    partitions = await check_topics(settings)
    failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    async with AsyncExitStack() as stack:
        publisher = await stack.enter_async_context(Publisher(settings))
        apps = {role: _app(settings, role, stack.enter_context(TemporaryDirectory())) for role in roles}
        for role, app in apps.items():
            for topic in TOPICS_OF_ROLE[role]:
                work = PartitionWork(store, topic, partitions, settings.rules, model, broker_clock)
                _attach(
                    app,
                    settings.kafka_topic_prefix + topic,
                    topic,
                    TopicAgent(work, publisher, settings),
                    failure,
                )
            stack.push_async_callback(app.stop)
        await asyncio.gather(*(app.start() for app in apps.values()))
        while not failure.done():
            for role, app in apps.items():
                if app.crashed:
                    raise RuntimeError(f"the {role} has crashed") from app.crash_reason
                await _tick(app, publisher, settings, broker_clock)
            await asyncio.wait([failure], timeout=TICK_S)
        failure.result()


def _app(settings: Settings, role: str, scratch_folder: str) -> faust.App:
    credentials: Any = tls_context(settings)
    if settings.kafka_password:
        credentials = faust.SASLCredentials(
            username=settings.kafka_username,
            password=settings.kafka_password.get_secret_value(),
            mechanism=settings.kafka_sasl_mechanism,
            ssl_context=credentials,
        )
    app = faust.App(
        f"{settings.kafka_topic_prefix}moodwatch-{role}",
        broker=[f"kafka://{broker}" for broker in connection_options(settings)["bootstrap_servers"]],
        broker_credentials=credentials,
        broker_session_timeout=10,
        broker_heartbeat_interval=2,
        broker_max_poll_interval=24 * 3600,  # waiting for the store is no reason to leave the group
        consumer_auto_offset_reset="earliest",
        stream_buffer_maxsize=_BATCH_RECORDS // 2,
        stream_processing_timeout=24 * 3600,
        stream_wait_empty=False,  # what a rebalance cuts off is read again
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
        datadir=scratch_folder,
        loop=asyncio.get_running_loop(),
    )
    app.finalize()
    return app


def _attach(
    app: faust.App, name: str, topic: Topic, agent: TopicAgent, failure: "asyncio.Future[None]"
) -> None:
    async def consume(stream: Any) -> None:
        # Every other style of Faust agent acknowledges records whose write has failed.
        async for events in stream.noack_take(
            _BATCH_RECORDS, _BATCH_WAIT_S.get(topic, _DEFAULT_BATCH_WAIT_S)
        ):
            try:
                await agent.process([event.message for event in events])
            except Exception as error:
                if not failure.done():
                    failure.set_exception(error)
                await asyncio.Future()  # Faust would restart the agent on the next batch
            for event in events:
                await stream.ack(event)

    app.agent(app.topic(name, key_serializer="raw", value_serializer="raw"), name=topic)(consume)


async def _tick(app: faust.App, publisher: Publisher, settings: Settings, broker_clock: BrokerClock) -> None:
    """The broker stamps each tick, so a partition's time moves on the same clock as its records."""
    sent_us = wall_clock_us()

    def note(answer: "asyncio.Future[Any]") -> None:
        if not (answer.cancelled() or answer.exception()):  # a lost tick is made good by the next
            broker_clock.note_answer(sent_us, 1000 * answer.result().timestamp)

    with suppress(KafkaError, faust.exceptions.ConsumerNotStarted):
        for name, partition in app.consumer.assignment():
            topic = name.removeprefix(settings.kafka_topic_prefix)
            if topic not in INPUT_TOPICS or settings.clock == "wall":
                answer = await publisher.enqueue(topic, Tick(), partition=partition)
                answer.add_done_callback(note)
