"""Whether the topics keep what they are given."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import TopicAuthorizationFailedError

from moodwatch.errors import MoodwatchError
from moodwatch.events import TOPICS
from moodwatch.times import DAY_US
from moodwatch_services.doctor.findings import Finding, failed, ok, warning
from moodwatch_streams.deployed import check_topics, open_admin
from moodwatch_streams.settings import Settings

_ALTER = "Change it with kafka-configs.sh --alter."


async def check(settings: Settings) -> tuple[list[str], list[Finding]]:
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
