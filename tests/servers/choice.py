"""A server in a container where Docker runs, and else as a local process."""

import shutil
import subprocess
from contextlib import contextmanager
from functools import cache

from tests.servers.kafka import LocalKafka
from tests.servers.timescale import LocalTimescale


@cache
def docker_runs():
    return (
        bool(shutil.which("docker"))
        and subprocess.run(["docker", "info"], capture_output=True).returncode == 0
    )


@contextmanager
def kafka_brokers():
    if docker_runs():
        from testcontainers.community.kafka import KafkaContainer

        with KafkaContainer("confluentinc/cp-kafka:7.9.0").with_kraft() as container:
            yield container.get_bootstrap_server()
    else:
        with LocalKafka() as kafka:
            yield kafka.brokers


@contextmanager
def timescale_url():
    if docker_runs():
        from testcontainers.community.postgres import PostgresContainer

        with PostgresContainer("timescale/timescaledb:2.19.3-pg17-oss", driver=None) as container:
            yield container.get_connection_url()
    else:
        with LocalTimescale() as timescale:
            yield timescale.url
