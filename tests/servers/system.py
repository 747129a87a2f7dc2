"""A moodwatch installation, run through its own command as an operator would."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
import uuid
import weakref
from pathlib import Path

import psutil
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from moodwatch.events import INPUT_TOPICS
from moodwatch.store.data import processed_through_us
from moodwatch.times import wall_clock_us
from moodwatch_streams.client import Publisher, connection_options
from moodwatch_streams.deployed import create_topics
from moodwatch_streams.resources import open_store
from moodwatch_streams.settings import Settings
from tests.servers.processes import free_port, wait_for
from tests.servers.timescale import new_database

MOODWATCH = Path(sys.executable).with_name("moodwatch")


class System:
    """Keyword arguments are settings. Use as a context manager, which stops whatever it started."""

    def __init__(self, **settings):
        self.folder = Path(tempfile.mkdtemp(prefix="moodwatch-system-"))
        self._remove_folder = weakref.finalize(
            self, shutil.rmtree, self.folder
        )  # also if it is never entered
        self.values = {"data": self.folder / "data", "port": free_port(), **settings}
        self.url = f"http://127.0.0.1:{self.values['port']}"
        self.processes = []
        self.variables = {}  # of its processes' environment, besides the settings

    @classmethod
    def deployed(cls, brokers, server_url, **settings):
        """With topics and a database of its own."""
        own = {"kafka_topic_prefix": f"{uuid.uuid4().hex[:8]}.", "kafka_partitions": 2}
        return cls(kafka_brokers=brokers, database_url=new_database(server_url), **own | settings)

    def __enter__(self):
        self.store = open_store(self.settings)  # as `moodwatch init`, without a process
        if self.settings.is_deployed:
            asyncio.run(create_topics(self.settings))
        return self

    def __exit__(self, *_):
        self.kill_all()
        self.store.dispose()
        self._remove_folder()

    @property
    def settings(self):
        return Settings(
            **{name: value for name, value in self.values.items() if name in Settings.model_fields}
        )

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def environment(self, **settings):
        return (
            os.environ
            | self.variables
            | {f"MOODWATCH_{k.upper()}": str(v) for k, v in (self.values | settings).items()}
        )

    def run(self, *arguments, check=True, **settings):
        command = [MOODWATCH, *map(str, arguments)]
        done = subprocess.run(command, env=self.environment(**settings), capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stderr
        return done

    def serve(self, *roles, wait=True, **settings):
        with (self.folder / "log").open("a") as log:
            logged = log.tell()
            process = psutil.Popen([MOODWATCH, "serve", *roles], env=self.environment(**settings), stderr=log)
        self.processes.append(process)
        if wait and ("gateway" in roles or (not roles and self.values.get("clock") != "virtual")):
            self.wait_for(lambda: "listening on" in self.log[logged:], "the gateway")
        return process

    def kill(self, process):
        self.processes.remove(process)
        if process.poll() is None:
            process.kill()
        process.wait()

    def kill_all(self):
        for process in list(self.processes):
            self.kill(process)

    def wait_for(self, condition, what, timeout_s=120):
        def checked():
            assert all(process.poll() is None for process in self.processes), self.log
            return condition()

        return wait_for(checked, what, timeout_s)

    def read(self, reader, *arguments):
        with self.store.begin() as db:
            return reader(db, *arguments)

    def wait_until_processed(self, through_us=None, topics=INPUT_TOPICS, timeout_s=120):
        through_us, partitions = through_us or wall_clock_us(), self.settings.kafka_partitions
        self.wait_for(
            lambda: self.read(processed_through_us, topics, partitions) >= through_us, "workers", timeout_s
        )

    def publish(self, events):
        async def send():
            async with Publisher(self.settings) as publisher:
                await publisher.publish(events)

        asyncio.run(send())

    def kafka_records(self, *topics):
        return kafka_records(self.settings, *topics)


def kafka_records(settings, *topics):
    """All that the topics hold now, in the order in which the broker took it."""

    async def read():
        records = []
        names = [settings.kafka_topic_prefix + topic for topic in topics]
        partitions = [
            TopicPartition(name, partition)
            for name in names
            for partition in range(settings.kafka_partitions)
        ]
        async with AIOKafkaConsumer(**connection_options(settings), auto_offset_reset="earliest") as consumer:
            consumer.assign(partitions)
            for partition, end in (await consumer.end_offsets(partitions)).items():
                while await consumer.position(partition) < end:
                    records += (await consumer.getmany(partition, timeout_ms=1000)).get(partition, [])
        return sorted(records, key=lambda record: record.timestamp)

    return asyncio.run(read())


def produce(system, topic, records, transactional=False, **options):
    """As a gateway with its own Kafka client would."""

    async def send():
        name, identity = system.settings.kafka_topic_prefix + topic, "gateway" if transactional else None
        async with AIOKafkaProducer(
            bootstrap_servers=system.settings.kafka_brokers, transactional_id=identity
        ) as p:
            for key, value in records:
                if transactional:
                    await p.begin_transaction()
                await p.send_and_wait(name, value, key, **options)
                if transactional:
                    await p.commit_transaction()

    asyncio.run(send())
