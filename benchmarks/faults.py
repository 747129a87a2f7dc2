"""Seeded faults under load, compared with a fault-free run of the same events.

Wristbands and phones send through the HTTP gateway in real time. Before each fault a simulated patient's
history is imported unscored, so that the scorer and the alerter are at work when it strikes. Afterwards the
embedded runner is given Kafka's log, with the broker's times as `known_at`, and the stores are compared.
"""

import argparse
import asyncio
import json
import random
import sys
import time
from collections import Counter
from collections.abc import Callable
from datetime import timedelta
from itertools import cycle, islice

from aiokafka import AIOKafkaProducer
from support.installation import LocalKafka, LocalTimescale, System, outcome, without_paging
from support.traffic import Traffic

from moodwatch.events import INPUT_TOPICS, Alert, Chunk, Input, Known, decode
from moodwatch.features import History
from moodwatch.models import Detector
from moodwatch.pipeline import Rules, history_events, take_in
from moodwatch.simulation import simulate_patient
from moodwatch.store import open_embedded, read_health
from moodwatch.store.data import list_rejections, read_chunks, read_payload, read_records
from moodwatch.times import (
    EPOCH_US,
    MAX_TIME_US,
    SECOND_US,
    ceil_to,
    from_us,
    to_us,
    wall_clock_us,
)
from moodwatch_streams.embedded import EmbeddedRunner

WORKER_ROLES = ("cleaner", "recorder", "scorer", "alerter")
HISTORY_WEEKS = 10
MUST_BE_ZERO = ("events_lost", "epochs_differing", "scores_differing", "alerts_missing", "duplicate_alerts")


class Saboteur:
    def __init__(
        self, system: System, kafka: LocalKafka, postgres: LocalTimescale, traffic: Traffic, seed: int
    ):
        self.system, self.kafka, self.postgres, self.traffic = system, kafka, postgres, traffic
        self.random = random.Random(seed)
        self.workers = [system.serve(*WORKER_ROLES)]
        self.gateway = system.serve("gateway")
        self.poison: list[bytes] = []

    @property
    def faults(self) -> list[Callable[[], None]]:
        return [
            self.kill_worker,
            self.kill_gateway,
            self.kill_broker,
            self.kill_database,
            self.fail_writes,
            self.add_or_remove_worker,
            self.traffic.repeat_and_shuffle,
            self.send_poison,
        ]

    def kill_worker(self) -> None:
        self.random.choice(self.workers).kill()

    def kill_gateway(self) -> None:
        self.system.kill(self.gateway)
        self.gateway = self.system.serve("gateway", wait=False)

    def kill_broker(self) -> None:
        self.kafka.kill()
        time.sleep(self.random.uniform(0, 4))
        self.kafka.start()

    def kill_database(self) -> None:
        self.postgres.kill()
        time.sleep(self.random.uniform(0, 4))
        self.postgres.start()
        self.system.store.dispose()

    def fail_writes(self) -> None:
        # Workers wait out a full disk. An error that they do not know ends them.
        code = self.random.choice(["disk_full", "raise_exception"])
        table = self.random.choice(["chunks", "progress", "records", "outbox"])
        self._sql(
            "CREATE OR REPLACE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql"
            f" AS $$ BEGIN RAISE {code}; END $$;"
            f" CREATE TRIGGER fail BEFORE INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION fail()"
        )
        time.sleep(4)
        self._sql(f"DROP TRIGGER fail ON {table}")

    def add_or_remove_worker(self) -> None:
        if len(self.workers) == 1:
            self.workers.append(self.system.serve(*WORKER_ROLES))
        else:
            leaving = self.workers.pop(self.random.randrange(2))
            leaving.terminate()
            leaving.wait(120)
            self.system.kill(leaving)

    def send_poison(self) -> None:
        async def send() -> None:
            async with AIOKafkaProducer(
                bootstrap_servers=self.kafka.brokers, enable_idempotence=True
            ) as producer:
                for topic in INPUT_TOPICS:
                    valid = self.random.choice(self.traffic.acknowledged)
                    for payload in (self.random.randbytes(50), valid[: self.random.randrange(1, len(valid))]):
                        await producer.send_and_wait(
                            self.system.settings.kafka_topic_prefix + topic, payload, b"x"
                        )
                        self.poison.append(payload)

        asyncio.run(send())

    def supervise(self) -> None:
        """Restart whatever has died, as a process supervisor would."""
        for index, worker in enumerate(self.workers):
            if worker.poll() is not None:
                self.system.kill(worker)
                self.workers[index] = self.system.serve(*WORKER_ROLES)
        if self.gateway.poll() is not None:
            self.kill_gateway()

    def wait_for_progress(self, through_us: int) -> None:
        deadline_s = time.monotonic() + 300
        while self.system.read(read_health).through_us.get("clock", 0) < through_us:
            assert time.monotonic() < deadline_s, f"the workers did not recover:\n{self.system.log[-3000:]}"
            self.supervise()
            time.sleep(0.3)

    def _sql(self, statement: str) -> None:
        self.system.read(lambda db: db.exec_driver_sql(statement).close())


def simulated_history(seed: int, index: int) -> list[Known[Input]]:
    start = from_us(wall_clock_us()).date() - timedelta(weeks=HISTORY_WEEKS, days=2)
    patient = simulate_patient(seed, index, HISTORY_WEEKS, start=start)
    profile = patient.profile.model_copy(update={"timezone": "UTC"})  # so that today's score falls in the run
    records = [Known(profile, 0), *patient.records[1:]]
    return history_events(
        History(profile.patient_id, records, patient.epochs, patient.epochs.start_us + EPOCH_US)
    )


def compare(
    system: System, histories: list[list[Known[Input]]], saboteur: Saboteur, until_us: int
) -> dict[str, int]:
    reference = open_embedded(system.folder / "reference")
    with reference.begin() as db:
        for history in histories:
            take_in(db, history, Rules("import"))
        logged = []
        for record in system.kafka_records(*INPUT_TOPICS):
            if record.key not in (None, b"x"):
                event = decode(record.value)
                assert isinstance(event, Input)
                logged.append(Known(event, record.timestamp * 1000))
        take_in(db, logged, system.settings.rules)
    EmbeddedRunner(reference, system.settings.rules, lambda: until_us + 1).advance(Detector())

    announced = [decode(record.value) for record in system.kafka_records("alerts")]
    on_topic = set(without_paging(announced))
    counts = Counter[str](dict.fromkeys(MUST_BE_ZERO, 0))
    stored: set[object] = set()
    expected_ids = set()
    for patient_id in {known.event.patient_id for known in (*logged, *(history[0] for history in histories))}:
        found = system.read(outcome, patient_id)
        with reference.begin() as db:
            expected = outcome(db, patient_id)
        epochs = {version for version in found["epochs"] if version[1] <= until_us}
        scores = {score for score in without_paging(found["scores"]) if to_us(score.time) <= until_us}
        alerts = set(without_paging(expected["alerts"]))
        expected_ids |= {alert.alert_id for alert in alerts}
        counts["cleaned_epochs"] += len(expected["epochs"]) if patient_id.startswith("band") else 0
        counts["scores"] += len(expected["scores"])
        counts["alerts"] += len(alerts)
        counts["onset_alerts"] += sum(alert.kind == "onset" for alert in alerts)
        counts["epochs_differing"] += len(epochs ^ set(expected["epochs"]))
        counts["scores_differing"] += len(scores ^ set(without_paging(expected["scores"])))
        # Which score is live depends on the outages, and only a live one reopens an alert that nobody heard.
        reopened = {
            alert.alert_id
            for alert in (*alerts, *found["alerts"])
            if any(step.cause == "returned" for step in alert.history)
        } & {alert.alert_id for alert in on_topic}
        differing = alerts - (on_topic & set(without_paging(found["alerts"])))
        counts["alerts_missing"] += sum(alert.alert_id not in reopened for alert in differing)
        stored |= {known.event for known in system.read(read_records, patient_id, MAX_TIME_US)}
        stored |= {
            (patient_id, chunk.start_us) for chunk in system.read(read_chunks, patient_id, 0, MAX_TIME_US)
        }

    sent = [decode(payload) for payload in set(saboteur.traffic.acknowledged)]
    kept_aside = system.read(lambda db: {read_payload(db, r.rejection_id) for r in list(list_rejections(db))})
    counts["events"] = len(sent)
    counts["events_lost"] = len(set(saboteur.poison) - kept_aside) + sum(
        ((event.patient_id, event.start_us) if isinstance(event, Chunk) else event) not in stored
        for event in sent
    )
    unexpected = {a.alert_id: a for a in announced if isinstance(a, Alert) and a.alert_id not in expected_ids}
    for alert in unexpected.values():
        print(f"unexpected alert for {alert.patient_id}: {alert.reasons}", file=sys.stderr)
    counts["duplicate_alerts"] = len(unexpected)
    # The topic is at-least-once: these repeat a message under its own id.
    counts["alert_redeliveries"] = len(announced) - len(set(announced))
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=32)
    parser.add_argument("--wristbands", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    # Today's score falls among the faults.
    score_us = ceil_to(wall_clock_us() + (45 + 5 * options.faults) * SECOND_US, SECOND_US)
    with (
        LocalKafka() as kafka,
        LocalTimescale() as postgres,
        System.deployed(
            kafka.brokers, postgres.url, kafka_partitions=4, score_time=from_us(score_us).time()
        ) as system,
    ):
        histories = [simulated_history(options.seed, index) for index in range(options.faults)]
        with Traffic(system, options.wristbands, options.seed) as traffic:
            saboteur = Saboteur(system, kafka, postgres, traffic, options.seed)
            faults = list(islice(cycle(saboteur.faults), options.faults))
            saboteur.random.shuffle(faults)
            saboteur.wait_for_progress(wall_clock_us())
            system.wait_for(traffic.is_flowing, "the first chunks")
            for number, (fault, history) in enumerate(zip(faults, histories, strict=True), 1):
                system.read(take_in, history, Rules("import"))
                time.sleep(saboteur.random.uniform(0, 2.5))
                print(f"fault {number}: {fault.__name__}", file=sys.stderr)
                fault()
                # A third of the faults strike before the system has got over the last.
                if number % 3:
                    saboteur.wait_for_progress(wall_clock_us())
                saboteur.supervise()
            saboteur.wait_for_progress(max(score_us, wall_clock_us()))
            system.wait_for(lambda: saboteur.supervise() or traffic.is_flowing(), "the gateway")  # type: ignore[func-returns-value]

        until_us = wall_clock_us()
        saboteur.wait_for_progress(until_us)
        saboteur.wait_for_progress(wall_clock_us() + 5 * SECOND_US)  # the last scores' alerts
        figures = {"faults": len(faults), **compare(system, histories, saboteur, until_us)}
    print(json.dumps(figures))
    sys.exit(any(figures[name] for name in MUST_BE_ZERO) or not figures["onset_alerts"])


if __name__ == "__main__":
    main()
