import asyncio
import json
import random
from itertools import cycle

import numpy as np
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic, RecordsToDelete

from moodwatch.events import SYSTEM, SelfReport, ZoneChange
from moodwatch.signals.cleaner import clean_epochs
from moodwatch.store import holds_patient
from moodwatch.store.data import list_rejections, read_alerts, read_chart, read_chunks, read_records
from moodwatch.times import EPOCH_US, MAX_TIME_US, floor_to, from_us, wall_clock_us
from moodwatch_streams.deployed import open_admin
from tests.servers import radar
from tests.timelines import wristband

QUESTIONS = [
    {"topic": "questionnaire_esm", "question": "esm_cheerful", "item": "mood", "at_0": 1, "at_100": 7},
    {"topic": "questionnaire_esm", "question": 1, "item": "energy", "at_0": 7, "at_100": 1},
    {
        "topic": "questionnaire_response",
        "name": "DIARY",
        "question": 0,
        "item": "mood",
        "at_0": 0,
        "at_100": 4,
    },
]


def questionnaire(time_s, *answers, name="ESM", topic="questionnaire_esm"):
    filled = [
        {"questionId": question, "value": value, "startTime": time_s, "endTime": time_s}
        for question, value in answers
    ]
    fields = {
        "time": time_s,
        "timeCompleted": time_s,
        "timeNotification": None,
        "name": name,
        "version": "1",
    }
    return topic, radar.framed("questionnaire_esm", {**fields, "answers": filled})


async def fill_radar(brokers, prefix, records):
    admin = AIOKafkaAdminClient(bootstrap_servers=brokers)
    await admin.start()
    # The broker compresses with Java's libraries, as RADAR-base's gateway does, and takes each codec in turn.
    topics = zip(sorted({record[1] for record in records}), cycle(["lz4", "snappy", "zstd", "gzip"]))
    await admin.create_topics(
        [NewTopic(prefix + topic, 2, 1, topic_configs={"compression.type": codec}) for topic, codec in topics]
    )
    await admin.close()
    async with AIOKafkaProducer(bootstrap_servers=brokers, linger_ms=50, enable_idempotence=True) as producer:
        await asyncio.gather(
            *[await producer.send(prefix + topic, value, key) for key, topic, value in records]
        )


def test_unordered_and_repeated_records_give_the_recordings_epoch(system):
    start_us = floor_to(wall_clock_us(), EPOCH_US) - 2 * EPOCH_US
    time_s, signals, key = start_us / 1e6, wristband(start_us, 360), radar.key_of("p1")
    samples = list(radar.sample_records(signals))
    shuffler = random.Random(0)
    samples += shuffler.sample(samples, 2000)
    shuffler.shuffle(samples)
    topic, value = samples[0]
    zone = "application_time_zone", radar.framed("application_time_zone", {"time": time_s, "offset": 19800})
    unreadable = {
        "not in Confluent's framing": (topic, b"{}"),
        "the registry has no such Avro schema": (topic, b"\0\0\0\0\1" + value[5:]),
        "does not match its Avro schema": (topic, value[:9]),
        "mood: Input should be less than or equal to 100": questionnaire(time_s + 1, ("esm_cheerful", 9)),
    }
    west = radar.framed("questionnaire_timezone", {"time": time_s, "offset": 18000})
    shared = [
        questionnaire(time_s + later_s, (None, "3"), name=name, topic="questionnaire_response")
        for later_s, name in enumerate(["DIARY", "PHQ8"])
    ]
    good = [*samples, zone, questionnaire(time_s, ("esm_cheerful", 4), (None, "1"))]
    records = [(key, *record) for record in (*unreadable.values(), *good)]
    records += [(radar.key_of("p2"), *record) for record in (("questionnaire_timezone", west), *shared)]
    # As release 0.1.0 stored it. Reading its topic again must put it right.
    system.publish([ZoneChange(patient_id="p2", time=from_us(start_us), utc_offset_s=18000)])
    prefix = f"radar-{system.settings.kafka_topic_prefix}"
    strangers = [(radar.key_of("stranger", project="another"), topic, value)]
    asyncio.run(fill_radar(system.settings.kafka_brokers, prefix, strangers + records))

    def bridged():
        return [run for chunk in system.read(read_chunks, "p1", 0, MAX_TIME_US) for run in chunk.signals]

    def is_whole():
        expected, found = (clean_epochs(runs, np.array([start_us])).values for runs in (signals, bridged()))
        return np.array_equal(expected, found, equal_nan=True) and system.read(read_chart, "p1").all_of(
            SelfReport
        )

    with radar.registry(failures=2) as url:
        system.serve(
            *("radar", "cleaner", "recorder"),
            radar_kafka_brokers=system.settings.kafka_brokers,
            radar_kafka_topic_prefix=prefix,
            radar_registry_url=url,
            radar_project="study",
            radar_questions=json.dumps(QUESTIONS),
            radar_batch_s=0.3,
        )
        system.wait_for(is_whole, "the bridge")
        system.wait_for(lambda: len(system.read(read_records, "p2", MAX_TIME_US)) >= 3, "the second patient")
        system.wait_until_processed()

    chart = system.read(read_chart, "p1")
    [report] = chart.all_of(SelfReport)
    assert (report.mood, report.energy) == (50, 100)
    assert report.time.astimezone(chart.profile.zone).utcoffset().seconds == 19800
    assert len(bridged()) < len(samples) / 50
    assert (
        system.read(lambda db: {rejection.reason for rejection in list_rejections(db)}) == unreadable.keys()
    )
    assert not system.read(holds_patient, "stranger")
    second = system.read(read_chart, "p2")
    assert [report.mood for report in second.all_of(SelfReport)] == [75]
    assert [change.utc_offset_s for change in second.all_of(ZoneChange)] == [-18000]


def test_records_that_radar_base_dropped_while_the_bridge_was_down_are_reported(system):
    brokers, prefix = system.settings.kafka_brokers, f"radar-{system.settings.kafka_topic_prefix}"
    topic, project = "application_time_zone", prefix
    changes = [radar.framed(topic, {"time": 1.7e9 + second, "offset": 0}) for second in range(12)]
    asyncio.run(fill_radar(brokers, prefix, [(radar.key_of("p1", project), topic, one) for one in changes]))

    async def read_two_and_drop_nine():
        partitions = [TopicPartition(prefix + topic, number) for number in (0, 1)]
        async with AIOKafkaConsumer(
            bootstrap_servers=brokers, group_id=f"moodwatch-bridge-{project}", enable_auto_commit=False
        ) as bridge:
            bridge.assign(partitions)
            [filled] = [one for one, end in (await bridge.end_offsets(partitions)).items() if end]
            await bridge.commit({filled: 2})
        async with open_admin(system.settings) as admin:
            await admin.delete_records({filled: RecordsToDelete(9)})

    asyncio.run(read_two_and_drop_nine())
    with radar.registry() as url:
        system.serve(
            "radar",
            radar_kafka_brokers=brokers,
            radar_kafka_topic_prefix=prefix,
            radar_registry_url=url,
            radar_project=project,
            radar_batch_s=0.3,
        )
        [alert] = system.wait_for(lambda: system.read(read_alerts, SYSTEM), "the report")
    assert "dropped 7 records before they were read: offsets 2 to 8" in alert.reasons[0]
