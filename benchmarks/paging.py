"""How long an alert takes from its score to the `alerts` topic and to a webhook, singly and 500 together.

Embedded, the real scoring stage runs beside the pager, as in `moodwatch serve`, and the clock starts when the
model has given the patient's risk. Deployed, it starts before the score is published on `scores`, and
`moodwatch serve alerter` and `moodwatch serve pager` do the rest. The webhook is on loopback.
"""

import argparse
import asyncio
import json
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from support.installation import LocalKafka, LocalTimescale, Receiver, Site, System, timelines

from moodwatch.features import Week
from moodwatch.models import Prediction, Scorer, ScorerInfo
from moodwatch.pipeline import Rules, take_in
from moodwatch.store import open_embedded, reading
from moodwatch.store.care import channel_health, pseudonyms_of
from moodwatch_streams.client import Publisher
from moodwatch_streams.embedded import EmbeddedRunner

TARGET_S = 2.0
HISTORY_DAYS = 12
Times = dict[str, float]  # by patient


class Stopwatch(Scorer):
    """Calm while the history is imported. Afterwards it warns of everybody, and notes when."""

    info = ScorerInfo("stopwatch", "probability", 0.5)

    def __init__(self) -> None:
        self.risk = 0.1
        self.scored_s: Times = {}

    def predict(self, weeks: Sequence[Week]) -> list[Prediction]:
        self.scored_s |= {week.profile.patient_id: time.time() for week in weeks}
        return [Prediction(self.risk, "manic", ("for the benchmark",)) for _ in weeks]


def receive(pipe: Connection) -> None:
    with Receiver() as hook:
        pipe.send(hook.url)
        while pipe.recv():
            pipe.send({one.json["data"]["pseudonym"]: one.time_s for one in reversed(hook.accepted)})


@contextmanager
def webhook() -> Iterator[tuple[str, Connection]]:
    """In a process of its own, as a real one would be."""
    context = get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=receive, args=[theirs], daemon=True)
    process.start()
    yield ours.recv(), ours
    ours.send(False)
    process.join()


def arrivals_s(site: Site, hook: Connection, patient_ids: Sequence[str]) -> Times:
    """Waits for them, quietly enough not to slow them."""
    for _ in range(240):
        time.sleep(0.5)
        with reading(site.store) as db:
            pseudonyms, is_idle = pseudonyms_of(db, patient_ids), not channel_health(db)[0].waiting
        if is_idle and len(pseudonyms) == len(patient_ids):
            hook.send(True)
            received_s = hook.recv()
            return {patient_id: received_s[pseudonym] for patient_id, pseudonym in pseudonyms.items()}
    raise TimeoutError("the pages did not arrive")


def p99_s(started_s: Times, ended_s: Times, patient_ids: Sequence[str]) -> float:
    return round(float(np.percentile([ended_s[one] - started_s[one] for one in patient_ids], 99)), 3)


def embedded(rounds: Sequence[Sequence[str]]) -> dict[str, tuple[Times, Times]]:
    """Each round is a store of its own, whose patients' noon has just come."""
    model, paged_s = Stopwatch(), Times()
    with TemporaryDirectory() as folder, webhook() as (url, hook):
        for number, patient_ids in enumerate(rounds):
            site = Site(open_embedded(Path(folder) / str(number)))
            for patient_id in patient_ids:
                site.run(
                    take_in, timelines.reports(range(HISTORY_DAYS), patient_id=patient_id), Rules("import")
                )
            model.risk = 0.1
            EmbeddedRunner(site.store, Rules("import"), lambda: timelines.at_us(HISTORY_DAYS - 1)).advance(
                model
            )
            site.route("hook", "webhook", url)
            model.risk = 0.9
            with site.pager():
                time.sleep(random.uniform(0.1, 0.2))
                EmbeddedRunner(site.store, Rules("live"), lambda: timelines.at_us(HISTORY_DAYS)).advance(
                    model
                )
                paged_s |= arrivals_s(site, hook, patient_ids)
    return {"webhook": (model.scored_s, paged_s)}


def deployed(rounds: Sequence[Sequence[str]]) -> dict[str, tuple[Times, Times]]:
    scored_s, paged_s, announced_s = Times(), Times(), Times()

    async def publish(patient_ids: Sequence[str]) -> None:
        async with Publisher(system.settings) as publisher:
            for patient_id in patient_ids:
                scored_s[patient_id] = time.time()
                await publisher.enqueue("scores", timelines.score(0, 0.9, patient_id=patient_id, live=True))

    with (
        LocalKafka() as kafka,
        LocalTimescale() as postgres,
        System.deployed(kafka.brokers, postgres.url, kafka_partitions=8) as system,
        webhook() as (url, hook),
    ):
        site = Site(system.store)
        site.route("hook", "webhook", url)
        system.serve("alerter")
        system.serve("pager")
        system.wait_until_processed(topics=["scores"])
        for patient_ids in (["warm-up"], *rounds):
            time.sleep(random.uniform(0, 0.5))
            asyncio.run(publish(patient_ids))
            paged_s |= arrivals_s(site, hook, patient_ids)
        for record in system.kafka_records("alerts"):
            announced_s.setdefault(record.key.decode(), record.timestamp / 1000)
    return {"topic": (scored_s, announced_s), "webhook": (scored_s, paged_s)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--singles", type=int, default=25)
    parser.add_argument("--together", type=int, default=500)
    parser.add_argument("--only", choices=["embedded", "deployed"])
    options = parser.parse_args()
    random.seed(1)
    groups = {
        "single": [f"single-{number}" for number in range(options.singles)],
        "together": [f"crowd-{number}" for number in range(options.together)],
    }
    rounds = [*([one] for one in groups["single"]), groups["together"]]
    figures = {
        f"{run.__name__}_{group}_{destination}_p99_s": p99_s(*times_s, patient_ids)
        for run in (embedded, deployed)
        if options.only in (None, run.__name__)
        for destination, times_s in run(rounds).items()
        for group, patient_ids in groups.items()
    }
    print(
        json.dumps(
            {"singles": options.singles, "together": options.together, "target_s": TARGET_S, **figures}
        )
    )


if __name__ == "__main__":
    main()
