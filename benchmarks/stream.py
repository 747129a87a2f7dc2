"""Wristbands through Kafka and the cleaner into TimescaleDB, in real time, with everything on this machine.

It takes about 35 minutes, because epochs close only every five.
"""

import argparse
import asyncio
import json
import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

import aiohttp
import msgpack
import numpy as np
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from fastavro import schemaless_reader
from support.installation import LocalKafka, LocalTimescale, System, radar
from support.wristbands import CHUNK_US, Wristbands, patient_of

from moodwatch.events import decode
from moodwatch.recording import MARGIN_US
from moodwatch.store.data import processed_through_us
from moodwatch.times import DAY_US, EPOCH_US, SECOND_US, ceil_to, floor_to, wall_clock_us

COHORT = 2847
CLEANERS = 2
RECORDS_PER_WRISTBAND_S = 32 + 64 + 4 + 4
CAUGHT_UP_S = 15
# As in docker-compose.yml.
KAFKA = {"log.flush.interval.messages": 1}
POSTGRES = {"shared_buffers": "2GB", "max_wal_size": "2GB"}


@contextmanager
def installation(**settings: object) -> Iterator[System]:
    """On servers of its own, so that each run's disk is freed before the next."""
    with (
        LocalKafka(**KAFKA) as kafka,
        LocalTimescale(**POSTGRES) as postgres,
        System.deployed(kafka.brokers, postgres.url, kafka_partitions=8, **settings) as system,
    ):
        yield system


def producer_for(system: System) -> AIOKafkaProducer:
    brokers = system.settings.kafka_brokers
    return AIOKafkaProducer(
        bootstrap_servers=brokers, enable_idempotence=True, linger_ms=100, max_batch_size=2**19
    )


async def baseline_wristbands(system: System, bands: Wristbands) -> int:
    """How many a bare loop can merely decode, with a record for each sample. The best of three."""
    first_us = min(signal.start_us for signal in bands.signals)
    records = list(
        radar.sample_records([s.between(first_us, first_us + 3000 * SECOND_US) for s in bands.signals])
    )
    partition = TopicPartition(system.settings.kafka_topic_prefix + "ema", 0)
    async with producer_for(system) as producer:
        for _, value in records:
            await producer.send(partition.topic, value, radar.key_of("band"), partition.partition)
    schemas = {radar.SCHEMA_IDS[name].to_bytes(4, "big"): schema for name, schema in radar.PARSED.items()}
    rates = []
    async with AIOKafkaConsumer(bootstrap_servers=system.settings.kafka_brokers) as consumer:
        consumer.assign([partition])
        for _ in range(3):
            consumer.seek(partition, 0)
            left, began_s = len(records), time.perf_counter()
            while left:
                for record in (await consumer.getmany(timeout_ms=1000)).get(partition, ()):
                    for part in (record.key, record.value):
                        schemaless_reader(BytesIO(part[5:]), schemas[part[1:5]], None)
                    left -= 1
            rates.append(len(records) / (time.perf_counter() - began_s))
    return round(max(rates) / RECORDS_PER_WRISTBAND_S)


async def gateway_chunks_per_s(system: System, token: str, bands: Wristbands, per_request: int) -> int:
    start_us = floor_to(wall_clock_us(), CHUNK_US) - CHUNK_US
    body = msgpack.packb([msgpack.unpackb(bands.message(band, start_us)) for band in range(per_request)])
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/msgpack"}
    began_s = time.perf_counter()

    async def keep_posting(session: aiohttp.ClientSession) -> int:
        accepted = 0
        while time.perf_counter() < began_s + 10:
            async with session.post(f"{system.url}/v1/chunks", data=body, raise_for_status=True) as answer:
                accepted += (await answer.json())["accepted"]
        return accepted

    async with aiohttp.ClientSession(headers=headers) as session:
        accepted = await asyncio.gather(*(keep_posting(session) for _ in range(32)))
    return round(sum(accepted) / (time.perf_counter() - began_s))


@dataclass
class Run:
    """Every wristband sends each ten seconds as they end, at its own phase."""

    system: System
    bands: Wristbands
    count: int
    chunks_sent: int = 0
    sender_lag_s: float = 0
    worker_peak_mb: int = 0
    # The last reading before each burst of closing epochs, by the time of that burst.
    lags_s: dict[int, float] = field(default_factory=dict)

    async def play(self, first_us: int, until_us: int) -> None:
        watching = asyncio.create_task(self._watch())
        topic = self.system.settings.kafka_topic_prefix + "sensors"
        async with producer_for(self.system) as producer:
            for step_us in range(first_us, until_us, CHUNK_US):
                for band in range(self.count):
                    start_us = step_us + band * CHUNK_US // self.count
                    self.sender_lag_s = (wall_clock_us() - start_us - CHUNK_US) / SECOND_US
                    if self.sender_lag_s < 0:
                        await asyncio.sleep(0.05 - self.sender_lag_s)
                    await producer.send(topic, self.bands.message(band, start_us), patient_of(band).encode())
                self.chunks_sent += self.count
        watching.cancel()

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(5)
            through_us = await asyncio.to_thread(self.system.read, processed_through_us, ["sensors"], 8)
            now_us = wall_clock_us()
            lag_s = round((now_us - through_us) / SECOND_US + max(self.sender_lag_s, 0), 1)
            sizes_mb = (worker.memory_info().rss >> 20 for worker in self.system.processes)
            self.worker_peak_mb = max(self.worker_peak_mb, *sizes_mb)
            print(f"{self.count} wristbands: lag {lag_s} s, {self.worker_peak_mb} MB", file=sys.stderr)
            self.lags_s[ceil_to(now_us - MARGIN_US, EPOCH_US) + MARGIN_US] = lag_s

    def latencies_s(self, starts_us: range) -> list[float]:
        """Up to the epoch's appearance on its topic, which follows its commit. A missing one is infinite."""
        stored_us: dict[tuple[str | None, int], int] = {}
        for record in self.system.kafka_records("epochs"):
            block: Any = decode(record.value)
            for start_us in block.unpack()[0].start_us.tolist():
                stored_us[block.patient_id, start_us] = record.timestamp * 1000
        return [
            (stored_us.get((patient_of(band), start_us), math.inf) - start_us - EPOCH_US - MARGIN_US)
            / SECOND_US
            for band in range(self.count)
            for start_us in starts_us
        ]


def start_cleaners(system: System) -> None:
    for _ in range(CLEANERS):
        system.serve("cleaner")
    system.wait_until_processed(topics=["sensors"])
    time.sleep(5)  # for the group to settle


def at_the_cohorts_pace(bands: Wristbands) -> dict[str, object]:
    with installation() as system:
        start_cleaners(system)
        # The first epoch's earlier samples are sent at once, at least a minute before it closes.
        first_us = floor_to(wall_clock_us(), EPOCH_US)
        starts_us = range(first_us, first_us + 3 * EPOCH_US, EPOCH_US)
        run = Run(system, bands, COHORT)
        asyncio.run(run.play(first_us - MARGIN_US - CHUNK_US, starts_us.stop + MARGIN_US + 50 * SECOND_US))
        system.wait_until_processed(topics=["sensors"])
        latencies_s = run.latencies_s(starts_us)
        size = "SELECT hypertable_size('chunks') + hypertable_size('epochs')"
        stored_bytes = system.read(lambda db: db.exec_driver_sql(size).scalar())
    return {
        "epoch_latency_p50_s": round(np.quantile(latencies_s, 0.5, method="higher"), 1),
        "epoch_latency_p99_s": round(np.quantile(latencies_s, 0.99, method="higher"), 1),
        "worker_peak_mb": run.worker_peak_mb,
        "stored_mb_per_patient_day": round(stored_bytes / 1e6 / (run.chunks_sent * CHUNK_US / DAY_US), 1),
    }


def at_full_load(bands: Wristbands, count: int) -> dict[str, object]:
    """Sustained means caught up before each of three bursts, with every chunk and epoch stored."""
    with installation() as system:
        start_cleaners(system)
        first_us = floor_to(wall_clock_us(), CHUNK_US)
        first_end_us = ceil_to(first_us + 2 * CHUNK_US, EPOCH_US)
        run = Run(system, bands, count)
        asyncio.run(run.play(first_us, first_end_us + 2 * EPOCH_US + MARGIN_US - CHUNK_US))
        system.wait_until_processed(topics=["sensors"], timeout_s=900)
        latencies_s = run.latencies_s(range(first_end_us - EPOCH_US, first_end_us + EPOCH_US, EPOCH_US))
        stored = system.read(lambda db: db.exec_driver_sql("SELECT count(*) FROM chunks").scalar())
    lags_s = [run.lags_s[first_end_us + burst * EPOCH_US + MARGIN_US] for burst in range(3)]
    is_sustained = max(lags_s) <= CAUGHT_UP_S and stored == run.chunks_sent and max(latencies_s) < math.inf
    return {
        "wristbands": count if is_sustained else None,
        "wristbands_tried": count,
        "full_load_lags_before_bursts_s": lags_s,
        "full_load_latency_p99_s": round(np.quantile(latencies_s, 0.99, method="higher"), 1),
        "full_load_worker_peak_mb": run.worker_peak_mb,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--wristbands", type=int, help="the full load; by default 10 times the baseline's, or 10,000"
    )
    wanted = parser.parse_args().wristbands
    bands = Wristbands()
    figures: dict[str, Any] = {"signals": bands.source}
    with installation(requests_per_s=100_000) as system:
        figures["baseline_wristbands"] = asyncio.run(baseline_wristbands(system, bands))
        token = system.run("gateway", "add", "hub").stdout.strip()
        system.run("gateway", "assign", "hub", *map(patient_of, range(100)))
        system.serve("gateway")
        for name, per_request in (("http_requests_per_s", 1), ("http_chunks_per_s_in_batches_of_100", 100)):
            figures[name] = asyncio.run(gateway_chunks_per_s(system, token, bands, per_request))
    print(json.dumps(figures), file=sys.stderr)
    figures |= at_the_cohorts_pace(bands)
    print(json.dumps(figures), file=sys.stderr)
    figures |= at_full_load(bands, wanted or max(10_000, ceil_to(10 * figures["baseline_wristbands"], 500)))
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
