"""Small made-up patients whose right answers are plain to see."""

from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np

from moodwatch.epochs import Epochs
from moodwatch.events import Episode, Known, Profile, Score, SelfReport
from moodwatch.features import Chart, History
from moodwatch.io import cut_chunks
from moodwatch.recording import Signal
from moodwatch.store.data import read_alerts, read_epochs, read_scores
from moodwatch.times import MAX_TIME_US, SECOND_US, to_us

DAY_ZERO = datetime(2025, 3, 3, tzinfo=UTC)


def at(day, hour=0.0, zero=DAY_ZERO):
    return zero + timedelta(days=day, hours=hour)


def at_us(day, hour=0.0):
    return to_us(at(day, hour))


def reports(days, mood=50, patient_id="p1", zero=DAY_ZERO):
    """Two self-reports a day, each known when it was made."""
    made = []
    for day in days:
        for hour, wobble in ((8, -3), (10, 2)):
            rating = mood + wobble + day % 3
            report = SelfReport(patient_id=patient_id, time=at(day, hour, zero), mood=rating, energy=rating)
            made.append(Known(report, to_us(report.time)))
    return made


RISING = reports(range(20)) + reports(range(20, 26), mood=80)


def score(day, risk, **fields):
    status = "insufficient_data" if risk is None else "scored"
    defaults = {"status": status, "polarity": "manic", "reasons": ("why",)}
    defaults |= {"patient_id": "p1", "scorer": "test", "risk_scale": "ranking", "alert_threshold": 0.5}
    return Score(time=at(day), onset_risk=risk, **defaults | fields)


def episode(start_day, known_day, end_day=None, polarity="manic", patient_id="p1"):
    end = None if end_day is None else at(end_day)
    event = Episode(patient_id=patient_id, episode_id="e1", start=at(start_day), end=end, polarity=polarity)
    return Known(event, at_us(known_day))


def spans_in_hindsight(records):
    chart = Chart("p1", records)
    chart.advance(MAX_TIME_US)
    return chart.episode_spans_in_hindsight()


def history(records, epochs=None, known_at_us=None, **profile):
    epochs = Epochs.joined([]) if epochs is None else epochs
    known_at_us = epochs.start_us + 300 * SECOND_US if known_at_us is None else known_at_us
    return History("p1", [Known(Profile(patient_id="p1", **profile), 0), *records], epochs, known_at_us)


@cache
def wristband(start_us, seconds, bpm=72):
    """A worn E4 at rest, with the resolution of the real device."""
    rng = np.random.default_rng(0)

    def signal(channel, rate_hz, wave, steps):
        values = np.rint(wave(np.arange(seconds * rate_hz) / rate_hz) * steps) / steps
        return Signal(channel, start_us, rate_hz, values.astype(np.float32), "e4")

    def pulse(time_s):
        phase = 2 * np.pi * (bpm / 60 * time_s + 0.1 * np.sin(2 * np.pi * 0.25 * time_s))
        return 60 * np.sin(phase) + 15 * np.sin(2 * phase) + rng.normal(0, 1, len(time_s))

    return [
        signal("acc", 32, lambda t: rng.normal([0, 0, 1], 0.01, (len(t), 3)), 64),
        signal("bvp", 64, pulse, 100),
        signal("eda", 4, lambda t: 2 + 0.1 * np.sin(t / 40), 1e6),
        signal("temp", 4, lambda t: 33 + 0.1 * np.sin(t / 200), 100),
    ]


def chunks(start_us, seconds, span_s=10, patient_id="p1"):
    return list(cut_chunks(patient_id, wristband(start_us, seconds), span_s * SECOND_US))


def outcome(db, patient_id):
    """Everything that a run left for a patient, in a form that compares with `==`."""
    versions, known_at_us = read_epochs(db, patient_id)
    epochs = list(
        zip(versions.start_us.tolist(), known_at_us.tolist(), map(bytes, versions.values), strict=True)
    )
    return {"epochs": epochs, "scores": read_scores(db, patient_id), "alerts": read_alerts(db, patient_id)}


def without_paging(results):
    unheard = {"live": False, "live_since": None}
    return [one.model_copy(update={k: v for k, v in unheard.items() if hasattr(one, k)}) for one in results]
