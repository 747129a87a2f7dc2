"""From a score on Kafka to the topic and to a webhook, with two pagers on PostgreSQL."""

import asyncio
import subprocess
import sys

from moodwatch.events import decode
from moodwatch_streams.client import Publisher
from tests.manual.examples import examples_of
from tests.servers.receiver import Receiver
from tests.servers.site import PATIENT, Site
from tests.timelines import score


def test_each_alert_is_paged_once_and_its_steps_reach_the_manuals_consumer_in_order(system):
    site, patient_ids = Site(system.store), [PATIENT, *(f"p{number}" for number in range(39))]

    async def publish_scores():
        async with Publisher(system.settings) as publisher:
            for patient_id in patient_ids:
                await publisher.enqueue("scores", score(0, 0.6, patient_id=patient_id, live=True))

    def statuses_on_topic():
        return [decode(r.value).status for r in system.kafka_records("alerts") if r.key == PATIENT.encode()]

    system.serve("alerter")
    with Receiver() as hook, site.pager(), site.pager():
        site.route("hook", "webhook", hook.url)
        asyncio.run(publish_scores())
        system.wait_for(lambda: len(hook.accepted) == 40 and site.alert.status == "delivered", "the pages")
        site.act("resolve", outcome="care_adjusted")
        system.wait_for(lambda: len(hook.accepted) == 41 and "resolved" in statuses_on_topic(), "the topic")
    assert len({one.headers["webhook-id"] for one in hook.received}) == len(hook.received) == 41
    assert statuses_on_topic() == ["open", "delivered", "resolved"]

    [example] = examples_of("docs/reference/paging.md", "Reading the `alerts` topic")
    command = [sys.executable, "-u", "-c", example.code]
    with subprocess.Popen(command, env=system.environment(), stdout=subprocess.PIPE, text=True) as consumer:
        try:
            own = (line.split()[-1] for line in consumer.stdout if PATIENT in line)
            assert [next(own) for _ in range(3)] == ["open", "delivered", "resolved"]
        finally:
            consumer.kill()
