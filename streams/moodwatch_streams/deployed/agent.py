"""Feeds one topic's records to its stages: write, then publish, then acknowledge."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import partial
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition

from moodwatch.events import decode, topic_of
from moodwatch.store.data import Unsent, mark_sent
from moodwatch_streams.client import Publisher, connection_options
from moodwatch_streams.deployed.partitions import Delivery, PartitionWork, SkippedOffsetsError
from moodwatch_streams.deployed.retry import patiently
from moodwatch_streams.settings import Settings
from moodwatch_streams.topics import KNOWN_AT_HEADER

_SKIPPED_PER_BATCH = 500
_BYTES_PER_RUN = 16 * 2**20
# Alerting mostly waits for the store and the broker. The other stages compute, and hold more memory.
_ALERTING_LANES_AT_ONCE = 4


class TopicAgent:
    def __init__(self, work: PartitionWork, publisher: Publisher, settings: Settings) -> None:
        self._work = work
        self._publisher = publisher
        self._settings = settings
        self._turns = asyncio.Semaphore(_ALERTING_LANES_AT_ONCE if work.topic == "scores" else 1)

    async def process(self, messages: Sequence[Any]) -> None:
        """Returns once Faust's messages are safe to acknowledge."""
        by_lane = defaultdict(list)
        for message in messages:
            by_lane[message.partition].append(_delivery(message, round(message.timestamp * 1000)))
        await asyncio.gather(*(self._process_lane(*pair) for pair in by_lane.items()))

    async def _process_lane(self, lane: int, deliveries: Sequence[Delivery]) -> None:
        async with self._turns:
            for run in _runs(deliveries):
                try:
                    await self._work_off(lane, run, follows_on=False)
                except SkippedOffsetsError:
                    await patiently(partial(self._catch_up, lane, run[0].offset))
                    await self._work_off(lane, run, follows_on=True)

    async def _work_off(self, lane: int, deliveries: Sequence[Delivery], follows_on: bool) -> None:
        while True:
            step = await patiently(partial(asyncio.to_thread, self._work.step, lane, deliveries, follows_on))
            if step.unsent:
                await patiently(partial(self._send, step.unsent))
            if not step.has_more:
                return
            deliveries = ()

    async def _send(self, unsent: Sequence[Unsent]) -> None:
        outputs = (decode(item.payload) for item in unsent)
        await asyncio.gather(*[await self._publisher.enqueue(topic_of(output), output) for output in outputs])
        await asyncio.to_thread(self._mark_sent, unsent)

    def _mark_sent(self, unsent: Sequence[Unsent]) -> None:
        with self._work.store.begin() as db:
            mark_sent(db, unsent)

    async def _catch_up(self, lane: int, end_offset: int) -> None:
        """Faust's commits can step over records, and a restored store lags them. The store decides."""
        async for deliveries in self._read_again(lane, end_offset):
            await self._work_off(lane, deliveries, follows_on=True)

    async def _read_again(self, lane: int, end_offset: int) -> AsyncIterator[list[Delivery]]:
        partition = TopicPartition(self._settings.kafka_topic_prefix + self._work.topic, lane)
        # If more is dropped meanwhile, the read fails and starts again, so that no loss goes uncounted.
        async with AIOKafkaConsumer(
            **connection_options(self._settings), auto_offset_reset="none"
        ) as consumer:
            consumer.assign([partition])
            consumer.seek(partition, end_offset)
            first_offset = min((await consumer.beginning_offsets([partition]))[partition], end_offset)
            consumer.seek(partition, await asyncio.to_thread(self._work.skip_to, lane, first_offset))
            while await consumer.position(partition) < end_offset:
                fetched = await consumer.getmany(timeout_ms=1000, max_records=_SKIPPED_PER_BATCH)
                records = [record for record in fetched.get(partition, ()) if record.offset < end_offset]
                if records:
                    yield [_delivery(record, record.timestamp) for record in records]


def _delivery(record: Any, appended_ms: int) -> Delivery:
    claimed_known_at = dict(record.headers or ()).get(KNOWN_AT_HEADER)
    return Delivery(record.offset, record.key, record.value, appended_ms * 1000, claimed_known_at)


def _runs(deliveries: Sequence[Delivery]) -> Iterator[list[Delivery]]:
    """Consecutive offsets, few enough that the copies made in storing them stay small."""
    run: list[Delivery] = []
    run_bytes = 0
    for delivery in deliveries:
        if run and (delivery.offset != run[-1].offset + 1 or run_bytes > _BYTES_PER_RUN):
            yield run
            run, run_bytes = [], 0
        run.append(delivery)
        run_bytes += len(delivery.value or b"")
    yield run
