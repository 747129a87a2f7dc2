"""A patient with ordinary noise, whose days a test changes, and the alerts that a replay gives them."""

import numpy as np

from moodwatch.epochs import Epochs
from moodwatch.events import SELF_REPORT_ITEMS, Assessment, DailySummary, Episode, Known, SelfReport
from moodwatch.models import Detector
from moodwatch.pipeline import Rules
from moodwatch.pipeline.history import replay_patient
from moodwatch.times import EPOCH_US
from tests.timelines import at, at_us, history

TRACKER = {"sleep_hours": (7.2, 0.7), "steps": (8000, 1800), "resting_hr": (60, 2)}
PHONE = {"mood": (52, 7), "energy": (50, 7), "depressive": (14, 6), "manic": (10, 5), "irritability": (18, 7)}
MANIA = {"sleep_hours": 2.2, "steps": 18_000, "resting_hr": 70, "mood": 92, "energy": 93, "manic": 88}
DEPRESSION = {"sleep_hours": 10.2, "steps": 2400, "mood": 9, "energy": 12, "depressive": 86}


def daily(days, measures=TRACKER | PHONE, arrives=lambda day: day + 1, source=None, **exactly):
    """A summary and a morning's self-report on each day. What is named is exactly so, or missing."""
    records = []
    for day in days:
        rng = np.random.default_rng([day + 1000, 7])
        drawn = {name: max(rng.normal(*usual), 0) for name, usual in (TRACKER | PHONE).items()} | exactly
        if summary := {name: drawn[name] for name in measures if name in TRACKER}:
            event = DailySummary(patient_id="p1", date=at(day).date(), source=source, **summary)
            records.append(Known(event, at_us(arrives(day))))
        if report := {name: drawn[name] for name in measures if name in SELF_REPORT_ITEMS}:
            records.append(Known(SelfReport(patient_id="p1", time=at(day, 9), **report), at_us(day, 9)))
    return records


def partway(state, share):
    usual = TRACKER | PHONE
    return {name: usual[name][0] + share * (value - usual[name][0]) for name, value in state.items()}


def rated(day, hour=15, known_day=None, **points):
    rating = Assessment(patient_id="p1", time=at(day, hour), **points)
    return Known(rating, at_us(day if known_day is None else known_day, hour))


def in_episode(polarity, start_day, end_day=None):
    end = None if end_day is None else at(end_day)
    event = Episode(
        patient_id="p1", episode_id=str(start_day), start=at(start_day), end=end, polarity=polarity
    )
    return Known(event, at_us(max(start_day if end_day is None else end_day, 0)))


def worn(days, activity=300.0, sleep_hours=8, pulse=None):
    """Epochs of somebody who sleeps from midnight."""
    epochs = Epochs.masked(np.arange(at_us(days.start), at_us(days.stop), EPOCH_US))
    is_asleep = np.arange(len(epochs)) % 288 < 12 * sleep_hours
    levels = np.random.default_rng(days.start).lognormal(0, 0.15, len(days)).repeat(288)
    epochs["worn"][:], epochs["still"][:] = 1, 0.95 * is_asleep
    epochs["activity"][:] = activity * levels * np.where(is_asleep, 0.02, 1)
    epochs["heart_rate_bpm"][:] = np.nan if pulse is None else pulse + 15 * ~is_asleep
    return epochs


class Replayed:
    def __init__(self, records, last_day, epochs=(), model=None):
        patient = history(records, Epochs.joined(epochs))
        self.scores, self.alerts = replay_patient(
            patient, at_us(last_day, 23), model or Detector(), Rules("replay")
        )
        self.onsets = [alert for alert in self.alerts if alert.kind == "onset"]
        self.technical = [
            alert for alert in self.alerts if alert.kind == "technical" and alert.causes != ("run_in",)
        ]

    @property
    def pages(self):
        """The day, the polarity and the limits of each opening of an onset alert."""
        found = (
            (day_of(one.time), alert.polarity, one.limits) for alert in self.onsets for one in alert.openings
        )
        return sorted(found)

    @property
    def limit_pages(self):
        return [page for page in self.pages if page[2]]


def day_of(time):
    return (time - at(0)).days
