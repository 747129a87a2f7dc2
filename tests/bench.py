"""The embedded runner on a clock that the test moves."""

from sqlalchemy import Engine

from moodwatch.models import Detector
from moodwatch.pipeline import Rules
from moodwatch.store import open_embedded
from moodwatch.store.data import SCORER, Progress, write_progress
from moodwatch_streams.embedded import EmbeddedRunner
from tests.timelines import outcome


class Bench:
    """Given a store rather than a folder, it runs on that."""

    def __init__(self, folder, rules=None, model=None):
        self.now_us = 0
        self.store = folder if isinstance(folder, Engine) else open_embedded(folder)
        self.rules = rules or Rules("live")
        self.model = model or Detector()

    @property
    def runner(self):
        # A new one each time, so that every step is also a restart.
        return EmbeddedRunner(self.store, self.rules, lambda: self.now_us)

    def submit(self, events, time_us):
        self.now_us = time_us
        return self.runner.submit(events)

    def advance(self, time_us):
        self.now_us = time_us + 1
        return self.runner.advance(self.model)

    def run_until(self, time_us):
        """As `advance`, but as if the system had been running all along rather than been down."""
        self.read(write_progress, SCORER, 0, Progress(through_us=time_us))
        return self.advance(time_us)

    def feed(self, batch, eagerly=False):
        for known in sorted(batch, key=lambda known: known.known_at_us):
            if eagerly:
                self.advance(known.known_at_us - 1)
            self.submit([known.event], known.known_at_us)

    def read(self, reader, *arguments):
        with self.store.begin() as db:
            return reader(db, *arguments)

    def outcome(self, patient_id="p1"):
        return self.read(outcome, patient_id)
