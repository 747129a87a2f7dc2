"""Kafka, one layer at a time, since its client gives one error for all of them, and then its topics."""

import asyncio
import re
import socket
import ssl
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.conn import collect_hosts
from aiokafka.errors import TopicAuthorizationFailedError
from cryptography.x509 import load_der_x509_certificate

from moodwatch.errors import MoodwatchError
from moodwatch.events import TOPICS
from moodwatch.pipeline import TICK_S
from moodwatch.times import DAY_US, SECOND_US, wall_clock_us
from moodwatch_services.doctor.certificates import expiry_of
from moodwatch_services.doctor.findings import Finding, failed, ok, skipped, warning
from moodwatch_streams.client import BrokerError, connection_options, tls_context
from moodwatch_streams.deployed import check_topics, open_admin
from moodwatch_streams.settings import Settings

_ALTER = "Change it with kafka-configs.sh --alter."
_ADDRESS = re.compile(r"([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?")
_SKEW_NOTICED_S, _SKEW_HARMFUL_S = 5, 60  # a model switch's notice, and an epoch's margin


async def _check_topics(settings: Settings) -> tuple[list[str], list[Finding]]:
    """Also returns the topics that exist. No other is asked about, as a broker might then create it."""
    names = [settings.kafka_topic_prefix + topic for topic in TOPICS]
    async with open_admin(settings) as admin:
        listed = await admin.list_topics()
        if missing := [name for name in names if name not in listed]:
            remedy = "Run `moodwatch init`, or check MOODWATCH_KAFKA_TOPIC_PREFIX and this user's ACLs."
            return [], [failed(f"topics are missing: {', '.join(missing)}", remedy)]
        described = await admin.describe_topics(names)
        answers = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, n) for n in names])
    resources = [resource for answer in answers for resource in answer.resources]
    if any(code == TopicAuthorizationFailedError.errno for code, *_ in resources):
        return [], [failed("this user may not read the topics' settings", "Grant it DescribeConfigs.")]
    configs = {name: {entry[0]: entry[1] for entry in entries} for *_, name, entries in resources}

    try:
        findings = [ok(f"the topics have {await check_topics(settings)} partitions, and the broker's times")]
    except MoodwatchError as error:
        remedy = "Workers refuse to start on these topics. Mend them, or let `moodwatch init` make new ones."
        findings = [failed(str(error), remedy)]
    topics_with: dict[Finding, list[str]] = {}
    for topic in described:
        for finding in dict.fromkeys(judge(topic["partitions"], configs[topic["topic"]])):
            topics_with.setdefault(finding, []).append(topic["topic"])
    for finding, topics in topics_with.items():
        which = "every topic" if len(topics) == len(names) else ", ".join(sorted(topics))
        findings.append(finding._replace(text=f"{which}: {finding.text}"))
    return names, findings


def judge(partitions: Sequence[Mapping[str, Any]], config: Mapping[str, str]) -> Iterator[Finding]:
    if "compact" in config["cleanup.policy"]:
        yield failed(
            "compaction keeps only each patient's last record", f"Use cleanup.policy=delete. {_ALTER}"
        )
    if 0 <= int(config["retention.ms"]) < DAY_US // 1000 or int(config["retention.bytes"]) >= 0:
        yield warning(
            "records may be deleted within a day, while a worker is down",
            f"Raise retention.ms, and set retention.bytes=-1. {_ALTER}",
        )
    for partition in partitions:
        replicas, in_sync = len(partition["replicas"]), len(partition["isr"])
        if partition["leader"] < 0 or in_sync < min(int(config["min.insync.replicas"]), replicas):
            yield failed("a partition has too few replicas to be written to", "Bring its brokers back.")
        elif in_sync < replicas:
            yield warning("a replica is out of sync", "Bring its broker back.")
        elif replicas == 1 and config["flush.messages"] != "1":
            yield warning(
                "one replica, which answers before it writes, so a power cut loses records",
                "Use three brokers, or set log.flush.interval.messages=1 on this one.",
            )
        elif replicas > 1 and config["min.insync.replicas"] == "1":
            yield warning("a record may be on one broker only", f"Use min.insync.replicas=2. {_ALTER}")
        else:
            yield ok(f"replicas in sync: {replicas}")


def check(settings: Settings, patience_s: float) -> Iterator[Finding]:
    addresses = connection_options(settings)["bootstrap_servers"]
    if not all(map(_ADDRESS.fullmatch, addresses)):
        yield failed("MOODWATCH_KAFKA_BROKERS is not a list of host:port", "Leave out any scheme or login.")
        return
    wait_s, is_reached = patience_s / 2, False
    for host, port, _ in collect_hosts(addresses, randomize=False):
        finding = _reach(settings, host, port, wait_s)
        is_reached |= finding.level != "failed"
        yield finding
    if not is_reached:
        return
    try:
        brokers = asyncio.run(asyncio.wait_for(_count_brokers(settings), patience_s))
    except (BrokerError, TimeoutError):
        yield failed("the port is open, but Kafka does not let this client in", _how_to_get_in(settings))
        return
    login = f"signed in by {settings.kafka_sasl_mechanism}" if settings.kafka_password else "needs no login"
    yield ok(f"{login}; brokers in the cluster: {brokers}")
    if settings.kafka_password and not settings.kafka_uses_tls:
        yield warning("the login and the health data travel without TLS", "Set MOODWATCH_KAFKA_TLS=true.")
    existing, findings = asyncio.run(_check_topics(settings))
    yield from findings
    if settings.clock == "wall" and (ticking := f"{settings.kafka_topic_prefix}clock") in existing:
        yield _judge_skew(asyncio.run(_measure_skew_s(settings, ticking)))


def _reach(settings: Settings, host: str, port: int, wait_s: float) -> Finding:
    try:
        connection = socket.create_connection((host, port), wait_s)
    except (OSError, OverflowError) as error:
        return failed(
            f"cannot connect to {host}:{port}: {getattr(error, 'strerror', None) or error}",
            "Start the broker, or check MOODWATCH_KAFKA_BROKERS and the firewall.",
        )
    with connection:
        if (context := tls_context(settings)) is None:
            return ok(f"{host}:{port} takes connections")
        try:
            with context.wrap_socket(connection, server_hostname=host) as secured:
                certificate = load_der_x509_certificate(secured.getpeercert(binary_form=True) or b"")
        except ssl.SSLCertVerificationError as error:
            return failed(
                f"the certificate of {host}:{port} is not trusted: {error.verify_message}",
                "Name its authority in MOODWATCH_KAFKA_CA_FILE, or have it renewed for this host name.",
            )
        except OSError:
            return failed(f"{host}:{port} does not speak TLS", "Use the port of the broker's TLS listener.")
    return expiry_of(certificate, f"the certificate of {host}:{port}", "Have it renewed.")


async def _count_brokers(settings: Settings) -> int:
    async with open_admin(settings) as admin:
        return len((await admin.describe_cluster())["brokers"])


def _how_to_get_in(settings: Settings) -> str:
    login = "MOODWATCH_KAFKA_USERNAME, MOODWATCH_KAFKA_PASSWORD and MOODWATCH_KAFKA_SASL_MECHANISM"
    tls = "" if settings.kafka_uses_tls else " If it wants TLS, set MOODWATCH_KAFKA_TLS=true."
    return f"Check {login}, and that its advertised.listeners can be reached from here.{tls}"


async def _measure_skew_s(settings: Settings, topic: str) -> float | None:
    """By the stamps on the scorer's next ticks. Without a group, this reader leaves no trace."""
    async with AIOKafkaConsumer(**connection_options(settings), enable_auto_commit=False) as consumer:
        consumer.assign([partition := TopicPartition(topic, 0)])
        await consumer.seek_to_end()
        fetched = await consumer.getmany(timeout_ms=round(2000 * TICK_S))
        return fetched[partition][-1].timestamp / 1000 - wall_clock_us() / SECOND_US if fetched else None


def _judge_skew(skew_s: float | None) -> Finding:
    if skew_s is None:
        return skipped("its clock can be read only while a scorer runs")
    if abs(skew_s) < _SKEW_NOTICED_S:
        return ok(f"its clock is within {_SKEW_NOTICED_S} s of this machine's")
    return (warning if abs(skew_s) < _SKEW_HARMFUL_S else failed)(
        f"its clock is {abs(skew_s):.0f} s {'ahead of' if skew_s > 0 else 'behind'} this machine's",
        "Synchronize both by NTP. The broker's clock says when data became known, and when scores are due.",
    )
