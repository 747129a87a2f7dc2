"""Feeds one topic's records to its stages: write, then publish, then acknowledge."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import partial
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition

from moodwatch.events import decode, topic_of
from moodwatch.store.data import Unsent, mark_sent
from moodwatch_streams.client import KNOWN_AT_HEADER, Publisher, connection_options
from moodwatch_streams.deployed.partitions import KafkaRecord, PartitionWork, SkippedOffsetsError
from moodwatch_streams.deployed.retry import retry_on_outage
from moodwatch_streams.settings import Settings

_SKIPPED_PER_BATCH = 500
_BYTES_PER_RUN = 16 * 2**20
# Alerting mostly waits for the store and the broker. The other stages compute, and hold more memory.
_ALERTING_PARTITIONS_AT_ONCE = 4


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
