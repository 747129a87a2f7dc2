"""Creates the topics, and checks the two things about them that the guarantees rest on."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import KafkaError, TopicAlreadyExistsError, for_code

from moodwatch.errors import MoodwatchError
from moodwatch.events import INPUT_TOPICS, TOPICS
from moodwatch.times import DAY_US
from moodwatch_streams.client import broker_error, connection_options
from moodwatch_streams.settings import Settings

_DAY_MS = DAY_US // 1000


async def create_topics(settings: Settings) -> int:
    """Topics that exist are left as they are. Returns the number of partitions."""
    configs = {
        "message.timestamp.type": "LogAppendTime",
        "retention.ms": str(settings.kafka_retention_days * _DAY_MS),
        "segment.ms": str(_DAY_MS),  # Kafka deletes whole segments only
    }
    async with open_admin(settings) as admin:
        existing = set(await admin.list_topics())
        replicas = settings.kafka_replicas or min(3, len((await admin.describe_cluster())["brokers"]))
        configs["min.insync.replicas"] = str(min(2, replicas))
        names = [settings.kafka_topic_prefix + topic for topic in TOPICS]
        missing = [
            NewTopic(name, settings.kafka_partitions, replicas, topic_configs=configs)
            for name in names
            if name not in existing
        ]
        for name, code, *_ in (await admin.create_topics(missing)).topic_errors if missing else ():
            if code not in (0, TopicAlreadyExistsError.errno):
                raise MoodwatchError(f"cannot create the topic {name}: {for_code(code).__name__}")
        # Brokers learn of a new topic a moment after the controller has answered.
        for _ in range(100):
            if set(names) <= set(await admin.list_topics()):
                break
            await asyncio.sleep(0.1)
    return await check_topics(settings)


async def check_topics(settings: Settings) -> int:
    """Returns the number of partitions, which every topic that a worker reads must share."""
    names = [settings.kafka_topic_prefix + topic for topic in (*INPUT_TOPICS, "clock", "scores")]
    async with open_admin(settings) as admin:
        if missing := set(names) - set(await admin.list_topics()):
            raise MoodwatchError(f"the topic {min(missing)} does not exist; run `moodwatch init`")
        counts = {len(topic["partitions"]) for topic in await admin.describe_topics(names)}
        wanted = {"message.timestamp.type": None}
        answers = await admin.describe_configs(
            [ConfigResource(ConfigResourceType.TOPIC, n, wanted) for n in names]
        )
    for *_, name, entries in (resource for answer in answers for resource in answer.resources):
        if [entry[1] for entry in entries] != ["LogAppendTime"]:
            raise MoodwatchError(f"the topic {name} must have message.timestamp.type=LogAppendTime")
    if len(counts) > 1:
        raise MoodwatchError(f"the topics {', '.join(names)} must have the same number of partitions")
    return counts.pop()


@asynccontextmanager
async def open_admin(settings: Settings) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(**connection_options(settings))
    try:
        await admin.start()
        yield admin
    except KafkaError as error:
        raise broker_error(settings, error) from None
    finally:
        await admin.close()
