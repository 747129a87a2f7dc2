"""Runs roles as Faust apps. Each role is a consumer group, so it scales by starting more workers."""

import asyncio
from collections.abc import Collection
from contextlib import AsyncExitStack, suppress
from tempfile import TemporaryDirectory
from typing import Any

import faust
from aiokafka.errors import KafkaError
from sqlalchemy import Engine

from moodwatch.events import INPUT_TOPICS, Tick, Topic
from moodwatch.models import Scorer
from moodwatch.pipeline import TICK_S, TOPICS_OF_ROLE
from moodwatch.times import wall_clock_us
from moodwatch_streams.client import Publisher, connection_options, tls_context
from moodwatch_streams.deployed.admin import check_topics
from moodwatch_streams.deployed.agent import TopicAgent
from moodwatch_streams.deployed.partitions import PartitionWork
from moodwatch_streams.settings import Settings
from moodwatch_streams.timekeeping import BrokerClock

# Faust counts records and not bytes, and a record can be nearly a megabyte.
_BATCH_RECORDS = 400
_BATCH_WAIT_S: dict[Topic, float] = {"sensors": 1.0}
_DEFAULT_BATCH_WAIT_S = 0.2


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
