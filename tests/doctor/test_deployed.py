"""The doctor on real Kafka and TimescaleDB, and on ports of the test's own that are closed or silent."""

import asyncio
import socket
import threading
import uuid
from contextlib import contextmanager

import psycopg
import pytest
from aiokafka.admin import NewTopic

from moodwatch.errors import MoodwatchError
from moodwatch.events import Tick
from moodwatch.store import open_postgres
from moodwatch.times import HOUR_US, wall_clock_us
from moodwatch_services.doctor.broker import judge
from moodwatch_streams.client import Publisher
from moodwatch_streams.deployed import create_topics, open_admin
from moodwatch_streams.settings import Settings
from tests.servers.timescale import new_database


@pytest.fixture
def settings(kafka, timescale):
    own = {"kafka_topic_prefix": f"{uuid.uuid4().hex[:8]}.", "kafka_partitions": 1}
    return {"kafka_brokers": kafka, "database_url": new_database(timescale), **own}


@pytest.fixture
def dead_port():
    """A socket that holds the port, and refuses connections until it is told to listen."""
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        yield dead, f"127.0.0.1:{dead.getsockname()[1]}"


def with_admin(settings, work):
    async def run():
        async with open_admin(Settings(**settings)) as admin:
            return await work(admin)

    return asyncio.run(run())


@contextmanager
def ticking(settings):
    """As a scorer does."""

    async def tick():
        async with Publisher(settings) as publisher:
            while not stop.wait(0.1):
                await (await publisher.enqueue("clock", Tick(), partition=0))

    stop, thread = threading.Event(), threading.Thread(target=asyncio.run, args=[tick()])
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def sql(url, *statements):
    with psycopg.connect(url, autocommit=True) as db:
        return [db.execute(statement).rowcount for statement in statements]


def test_before_init_it_creates_no_topic_and_no_table(doctor, settings):
    report = doctor(**settings)
    assert all("moodwatch init" in report("failed", subject) for subject in ("broker", "store"))
    topics = with_admin(settings, lambda admin: admin.list_topics())
    assert not any(name.startswith(settings["kafka_topic_prefix"]) for name in topics)
    assert sql(settings["database_url"], "SELECT * FROM pg_tables WHERE schemaname = 'public'") == [0]


def test_after_init_it_passes_until_the_clock_or_the_database_is_wrong(doctor, settings, monkeypatch):
    url, name = settings["database_url"], settings["database_url"].rpartition("/")[2]
    open_postgres(url).dispose()
    asyncio.run(create_topics(Settings(**settings)))
    with ticking(Settings(**settings)):
        report = doctor(**settings)
        assert report("failed") == ""
        assert all(words in report("ok") for words in ("TimescaleDB 2", "1 partitions", "clock is within"))
        assert "every topic: one replica" in report("warning")

        monkeypatch.setattr(
            "moodwatch_services.doctor.broker.wall_clock_us", lambda: wall_clock_us() + HOUR_US
        )
        sql(url, f"ALTER DATABASE {name} SET synchronous_commit = off")
        failures = doctor(**settings)("failed")
        assert all(words in failures for words in (" s behind this machine's", "synchronous_commit is off"))


def test_a_user_who_is_not_the_owner_is_told_what_is_still_to_be_granted(doctor, timescale):
    open_postgres(url := new_database(timescale)).dispose()
    name = url.rpartition("/")[2]
    sql(url, f"CREATE ROLE {name} LOGIN PASSWORD 's3cret'")
    own_url = f"postgresql://{name}:s3cret@{url.partition('@')[2]}"

    for objects, refused in (("TABLES", "write accounts"), ("SEQUENCES", "_seq")):
        assert refused in doctor(database_url=own_url)("failed", "store")
        sql(url, f"GRANT ALL ON ALL {objects} IN SCHEMA public TO {name}")
    report = doctor(database_url=own_url)
    assert (report("failed", "store"), "s3cret" in report.text) == ("", False)
    assert "cannot be seen from here" in report("skipped", "store")


def test_a_topic_made_by_hand_is_held_against_the_guarantees(doctor, settings):
    name = f"{settings['kafka_topic_prefix']}ema"
    by_hand = NewTopic(name, 1, 1, topic_configs={"cleanup.policy": "compact", "retention.ms": "3600000"})
    with_admin(settings, lambda admin: admin.create_topics([by_hand]))
    with pytest.raises(MoodwatchError, match="LogAppendTime"):
        asyncio.run(create_topics(Settings(**settings)))

    report = doctor(**settings, clock="virtual")
    assert all(words in report("failed", "broker") for words in ("LogAppendTime", f"{name}: compaction"))
    assert f"{name}: records may be deleted" in report("warning")


@pytest.mark.parametrize(
    ("in_sync", "least", "level"),
    [(3, "2", "ok"), (2, "2", "warning"), (1, "2", "failed"), (3, "1", "warning")],
)
def test_three_replicas_are_judged_by_how_many_are_in_sync(in_sync, least, level):
    config = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
    partition = {"leader": 0, "replicas": [0, 1, 2], "isr": list(range(in_sync))}
    assert [found.level for found in judge([partition], config | {"min.insync.replicas": least})] == [level]


@pytest.mark.parametrize(
    ("is_listening", "of_broker", "of_store"),
    [(False, "cannot connect", "refused"), (True, "does not let this client in", "no answer within 1 s")],
)
def test_a_closed_or_silent_port_is_reported_and_the_rest_is_checked(
    doctor, dead_port, is_listening, of_broker, of_store
):
    dead, address = dead_port
    if is_listening:
        dead.listen()
    login = {"kafka_username": "me", "kafka_password": "s3cret"}
    url = f"postgresql://me:s3cret@{address}/db?sslpassword=s3cret"
    report = doctor("--timeout-s", "1", kafka_brokers=address, database_url=url, **login)

    assert (of_broker in report("failed", "broker"), of_store in report("failed", "store")) == (True, True)
    assert (" gpu " in report.text, "s3cret" in report.text) == (True, False)


def test_a_password_in_the_wrong_place_is_not_printed(doctor, dead_port):
    _, address = dead_port
    report = doctor(
        kafka_brokers=f"me:s3cret@{address}", database_url=f"postgresql://me:p@s3cret@{address}/db"
    )
    assert all(words in report("failed") for words in ("host:port", "%40"))
    assert "s3cret" not in report.text
