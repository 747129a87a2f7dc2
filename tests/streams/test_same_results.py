"""Kafka, Faust and TimescaleDB against the embedded runner and against replay."""

from dataclasses import replace
from datetime import timedelta

import numpy as np

import moodwatch
from moodwatch.events import INPUT_TOPICS, Known, decode
from moodwatch.features import study_history
from moodwatch.io import cut_chunks
from moodwatch.models import Detector
from moodwatch.pipeline import Rules, last_monitored_us, run_history, study_end_us
from moodwatch.pipeline.history import replay_patient
from moodwatch.simulation import simulate_patient
from moodwatch.store.data import read_alerts
from moodwatch.times import HOUR_US, MINUTE_US, SECOND_US, floor_to, from_us, wall_clock_us
from tests.bench import Bench
from tests.servers.system import System
from tests.timelines import history, outcome, reports


def recording_from(start_us, minutes):
    patient = simulate_patient(seed=1, index=0, weeks=1)
    first_us = int(patient.epochs.start_us[np.flatnonzero(patient.epochs["worn"] == 1)[200]])
    signals = patient.signals(first_us, first_us + minutes * MINUTE_US)
    return [replace(signal, start_us=signal.start_us - first_us + start_us) for signal in signals]


def test_a_live_recording_and_self_reports_give_what_the_embedded_runner_gives(kafka, timescale, tmp_path):
    with System.deployed(kafka, timescale) as system:
        system.serve("cleaner", "recorder", "alerter")
        chunks = cut_chunks("p1", recording_from(wall_clock_us() - HOUR_US, 45), 10 * SECOND_US)
        system.publish([known.event for known in chunks])
        system.wait_until_processed()

        # The real clock cannot be hurried, so three usual weeks are imported and the daily score is due soon.
        score_us = floor_to(wall_clock_us(), SECOND_US) + 20 * SECOND_US
        system.values["score_time"] = from_us(score_us).time()
        zero = from_us(score_us) - timedelta(days=24, hours=12)
        past, rules = history(reports(range(21), zero=zero)), system.settings.rules
        embedded = Bench(tmp_path, rules)
        for store in (system.store, embedded.store):
            with store.begin() as db:
                run_history(db, past, last_monitored_us(past), Detector(), replace(rules, mode="import"))
        system.publish([known.event for known in reports(range(21, 25), mood=90, zero=zero)])
        # Started earlier, the scorer would find yesterday's score the newest, and let that page.
        system.wait_until_processed(score_us)
        system.serve("scorer")

        # Samples that come this late are cleaned on the next full minute.
        until_us = max(score_us, floor_to(wall_clock_us(), MINUTE_US) + MINUTE_US)
        system.wait_until_processed(until_us, topics=["clock"])
        system.wait_for(lambda: any(a.kind == "onset" for a in system.read(read_alerts, "p1")), "the alert")
        deployed = system.read(outcome, "p1")
        logged = [(decode(r.value), r.timestamp * 1000) for r in system.kafka_records(*INPUT_TOPICS) if r.key]
        onset = deployed["alerts"][-1]
        system.wait_for(
            lambda: onset in [decode(r.value) for r in system.kafka_records("alerts")], "its topic"
        )

    embedded.feed(Known(*pair) for pair in logged)
    embedded.advance(until_us)

    assert deployed == embedded.outcome()
    assert len({start_us for start_us, *_ in deployed["epochs"]}) >= 9
    assert (onset.kind, onset.polarity, onset.live, onset.time) == ("onset", "manic", True, from_us(score_us))


def test_a_study_published_on_a_virtual_clock_gives_what_replay_gives(kafka, timescale, tmp_path):
    folder = tmp_path / "study"
    with System.deployed(kafka, timescale, clock="virtual") as system:
        system.serve()
        system.run(
            "simulate", "--out", folder, "--patients", 2, "--weeks", 5, "--seed", 4, "--raw", "--raw-days", 1
        )
        system.run("publish", folder)

        study, rules = moodwatch.read_study(folder), Rules("replay")
        histories = [study_history(study, patient_id) for patient_id in study.patient_ids]
        until_us = study_end_us(study, max(map(last_monitored_us, histories)), rules.schedule)
        for patient in histories:
            scores, alerts = replay_patient(patient, until_us, Detector(), rules)
            system.wait_for(lambda: system.read(read_alerts, patient.patient_id) == alerts, "alerts")  # noqa: B023
            found = system.read(outcome, patient.patient_id)

            assert found["scores"] == scores
            assert any(score.status == "scored" for score in scores)
            rows = zip(
                patient.epochs.start_us,
                patient.epochs_known_at_us,
                map(bytes, patient.epochs.values),
                strict=True,
            )
            assert found["epochs"] == sorted(rows)

        system.run("export", "--out", tmp_path / "export")
    exported = moodwatch.read_study(tmp_path / "export")
    assert replay_patient(study_history(exported, patient.patient_id), until_us, Detector(), rules) == (
        scores,
        alerts,
    )
