import asyncio
import re
import urllib.request
from datetime import timedelta

import msgpack
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic, RecordsToDelete
from sqlalchemy import update

from moodwatch.events import SYSTEM, Known, Note, SelfReport, encode
from moodwatch.models import Detector
from moodwatch.pipeline import Rules, take_in
from moodwatch.store import holds_patient, progress
from moodwatch.store.data import Progress, list_rejections, read_alerts, read_records, write_progress
from moodwatch.times import MAX_TIME_US, SECOND_US, from_us, to_us, wall_clock_us
from moodwatch_streams.client import KNOWN_AT_HEADER
from moodwatch_streams.deployed import open_admin
from moodwatch_streams.deployed.partitions import KafkaRecord, PartitionWork
from moodwatch_streams.timekeeping import BrokerClock
from tests.servers.processes import free_port
from tests.servers.system import System, produce
from tests.timelines import RISING, at, at_us, chunks, score


def report(day, patient_id="p1"):
    return SelfReport(patient_id=patient_id, time=at(day), mood=50)


def stored(system, patient_id="p1"):
    return system.read(read_records, patient_id, MAX_TIME_US)


def test_bad_records_are_set_aside_with_their_reason_and_the_rest_go_on(system):
    metrics_port = free_port()
    system.serve("cleaner", "recorder", metrics_port=metrics_port)
    secret = Note(patient_id="p1", time=at(0), text="Mrs Secret sleeps badly")
    bad = {
        "not one MessagePack value": (b"p1", b"\xc1"),
        "type must be one of": (b"p1", msgpack.packb({"type": "Secret"})),
        "mood: Input should be less than or equal to 100": (
            b"p1",
            encode(report(0).model_copy(update={"mood": 777.0})),
        ),
        "its version is newer than 1": (b"p1", encode(report(0)).replace(b"version\x01", b"version\x02")),
        "belongs on the topic clinical": (b"p1", encode(secret)),
        "key must be its patient_id": (b"\xff\x00", encode(report(0))),
    }
    before_us = wall_clock_us() - SECOND_US
    produce(system, "ema", [*bad.values(), (b"p1", None)])
    produce(system, "ema", [(b"p1", encode(report(1)))], timestamp_ms=1, headers=[(KNOWN_AT_HEADER, b"1")])
    produce(system, "ema", [(b"p1", encode(report(day))) for day in (2, 3)], transactional=True)
    system.wait_until_processed()

    assert [known.event for known in stored(system)] == [report(1), report(2), report(3)]
    assert stored(system)[0].known_at_us > before_us  # the sender's word on it counts for nothing
    listing = system.run("rejected", "list").stdout
    assert all(reason in listing for reason in bad)
    assert len(system.kafka_records("rejected")) == len(bad) + 1
    metrics = urllib.request.urlopen(f"http://127.0.0.1:{metrics_port}/metrics").read().decode()
    assert f"moodwatch_rejected_records {len(bad) + 1}.0" in metrics
    lags_s = {topic: float(lag) for topic, lag in re.findall(r'lag_seconds{topic="(\w+)"} (\S+)', metrics)}
    assert lags_s["sensors"] < 600 < lags_s["scores"]  # no alerter runs
    assert not any(word in system.log + metrics + listing for word in ("Secret", " 777"))
    assert "p1" not in system.log + metrics

    # Whoever wrote the note had no right to the clinical topic, so it moves there only when named.
    assert "Took in 1 records; 6 still" in system.run("rejected", "resend").stdout
    [note_id] = [line.split()[0] for line in listing.splitlines() if "topic clinical" in line]
    system.run("rejected", "resend", note_id)
    system.wait_until_processed()
    redacted = secret.model_copy(update={"text": "[NAME] sleeps badly"})
    assert {redacted, report(0)} < {known.event for known in stored(system)}


def test_batches_in_every_codec_are_read(system):
    topic, codecs = f"{system.settings.kafka_topic_prefix}ema", ["gzip", "snappy", "lz4", "zstd"]

    async def send():
        for codec in codecs:
            options = {"compression_type": codec, "linger_ms": 100}
            async with AIOKafkaProducer(bootstrap_servers=system.settings.kafka_brokers, **options) as p:
                # One record alone would not shrink, and so would go uncompressed.
                values = [encode(report(day, codec)) for day in range(20)]
                await asyncio.gather(*[await p.send(topic, value, codec.encode()) for value in values])

    asyncio.run(send())
    system.serve("recorder")
    system.wait_until_processed(topics=["ema"])

    assert [len(stored(system, codec)) for codec in codecs] == [20] * 4


def test_erased_data_does_not_return_when_the_topics_are_read_again(system):
    system.serve("cleaner", "recorder")
    start_us = wall_clock_us() - 60 * SECOND_US
    for patient_id in ("p1", "p2"):
        system.publish(
            [report(0, patient_id), *(k.event for k in chunks(start_us, 30, patient_id=patient_id))]
        )
    system.wait_until_processed()
    produce(system, "ema", [(b"p1", b"\xc1"), (b"p1", encode(report(1, "misspelt")))])
    system.wait_until_processed()

    system.run("patient", "erase", "p1", "--yes")
    assert system.read(lambda db: list(list_rejections(db))) == []
    with system.store.begin() as db:
        db.execute(update(progress).values(next_offset=0))
        db.exec_driver_sql("DELETE FROM records")
    system.wait_until_processed(wall_clock_us() + SECOND_US)

    assert len(stored(system, "p2")) == 1
    assert not system.read(holds_patient, "p1")
    assert "has been erased" in system.run("patient", "enroll", "p1", "--timezone", "UTC", check=False).stderr


def test_of_versions_in_one_batch_the_last_stands_also_when_the_topic_is_read_again(system):
    recorder = system.serve("cleaner", "recorder")
    system.publish([report(0).model_copy(update={"mood": mood}) for mood in (90.0, 9.0, 90.0, 5.0)])
    system.wait_until_processed()
    before = stored(system)
    assert [known.event.mood for known in before] == [90, 9, 90, 5]
    system.kill(recorder)

    work = PartitionWork(system.store, "ema", 2, system.settings.rules, Detector(), BrokerClock())
    first = next(record for record in system.kafka_records("ema") if record.key)
    work.step(
        first.partition,
        [KafkaRecord(first.offset, first.key, first.value, 1000 * first.timestamp, None)],
        False,
    )
    assert stored(system) == before


def test_records_that_kafka_dropped_before_they_were_read_are_counted_and_reported(system):
    system.publish([report(day) for day in range(50)])
    [partition] = {record.partition for record in system.kafka_records("ema")}

    async def drop():
        async with open_admin(system.settings) as admin:
            await admin.delete_records(
                {TopicPartition(f"{system.settings.kafka_topic_prefix}ema", partition): RecordsToDelete(45)}
            )

    asyncio.run(drop())
    system.serve("cleaner", "recorder", metrics_port=(metrics_port := free_port()))
    system.wait_until_processed()

    assert len(stored(system)) == 5
    [alert] = system.read(read_alerts, SYSTEM)
    words = "Kafka dropped 45 records before they were read: offsets 0 to 44 of ema"
    assert (alert.causes, alert.pages, len(alert.reasons)) == (("lost_records",), True, 1)
    assert all(
        words in text for text in (alert.reasons[0], system.log, system.run("doctor", check=False).stdout)
    )
    metrics = urllib.request.urlopen(f"http://127.0.0.1:{metrics_port}/metrics").read().decode()
    assert 'moodwatch_lost_records_total{topic="ema"} 45.0' in metrics
    assert 'moodwatch_open_faults{cause="lost_records"} 1.0' in metrics


def scored_with_no_alerter(system):
    """Leaves a live score that calls for an alert in the store and on its topic."""
    system.values["score_time"] = (from_us(wall_clock_us()) - timedelta(hours=1)).strftime("%H:%M")
    shift = timedelta(days=(from_us(wall_clock_us()) - at(24)).days)
    moved = [known.event.model_copy(update={"time": known.event.time + shift}) for known in RISING[:48]]
    system.read(take_in, [Known(one, to_us(one.time)) for one in moved], Rules("import"))
    system.serve("cleaner", "recorder", "scorer")
    system.wait_for(lambda: any(record.key for record in system.kafka_records("scores")), "the scores")


def wait_for_page(system):
    system.wait_for(
        lambda: any(a.kind == "onset" and a.pages for a in system.read(read_alerts, "p1")), "the alert"
    )


def test_scores_that_kafka_dropped_still_raise_their_alert(system):
    scored_with_no_alerter(system)
    [partition] = {record.partition for record in system.kafka_records("scores") if record.key}

    async def drop():
        async with open_admin(system.settings) as admin:
            topic = TopicPartition(f"{system.settings.kafka_topic_prefix}scores", partition)
            await admin.delete_records({topic: RecordsToDelete(-1)})

    asyncio.run(drop())
    system.serve("alerter")
    wait_for_page(system)


def test_an_alerter_whose_clock_is_slow_weighs_every_score(system, monkeypatch):
    scored_with_no_alerter(system)
    monkeypatch.setattr("moodwatch_streams.deployed.partitions.wall_clock_us", lambda: at_us(0))
    work = PartitionWork(system.store, "scores", 2, system.settings.rules, Detector(), BrokerClock())
    for one in system.kafka_records("scores"):
        work.step(
            one.partition, [KafkaRecord(one.offset, one.key, one.value, 1000 * one.timestamp, None)], True
        )
    wait_for_page(system)


def test_a_score_from_before_a_reset_that_is_still_on_its_topic_is_passed_over(system):
    system.read(write_progress, "clock", 0, Progress(through_us=at_us(1)))
    work = PartitionWork(system.store, "scores", 2, system.settings.rules, Detector(), BrokerClock())
    for offset, day in enumerate((30, 0)):
        work.step(0, [KafkaRecord(offset, b"p1", encode(score(day, 0.9)), wall_clock_us(), None)], True)
    assert [alert.time for alert in system.read(read_alerts, "p1")] == [score(0, 0.9).time]


def test_a_topic_that_trusts_the_senders_clock_is_refused(kafka, timescale):
    system = System.deployed(kafka, timescale)

    async def create():
        admin = AIOKafkaAdminClient(bootstrap_servers=kafka)
        await admin.start()
        await admin.create_topics([NewTopic(f"{system.settings.kafka_topic_prefix}ema", 2, 1)])
        await admin.close()

    assert "run `moodwatch init`" in system.run("serve", "recorder", check=False).stderr
    asyncio.run(create())
    assert "must have message.timestamp.type=LogAppendTime" in system.run("init", check=False).stderr
