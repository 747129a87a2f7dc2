"""The stages in one process, on one SQLite file."""

from collections.abc import Callable, Iterator, Sequence

from sqlalchemy import Engine

from moodwatch.events import Input, Known, Rejection
from moodwatch.models.scorer import Scorer
from moodwatch.store.agenda import earliest_due_epoch_us, patients_to_wake
from moodwatch.store.outbox import Output
from moodwatch.store.progress import Progress, write_progress
from moodwatch.times import HOUR_US, wall_clock_us
from moodwatch_streams.metrics import count_work
from moodwatch_streams.rules import Rules
from moodwatch_streams.stages.alerting import raise_alerts
from moodwatch_streams.stages.cleaning import close_epochs, drop_expired_samples
from moodwatch_streams.stages.intake import take_in
from moodwatch_streams.stages.scoring import score_patients

# Each step holds the file's only write lock, so it is kept short.
_EPOCHS_PER_STEP = 150
_PATIENTS_PER_STEP = 16


class EmbeddedRunner:
    def __init__(self, store: Engine, rules: Rules, clock_us: Callable[[], int] = wall_clock_us) -> None:
        self._store = store
        self._rules = rules
        self._clock_us = clock_us
        self._dropped_at_us = 0

    def submit(self, events: Sequence[Input]) -> list[Rejection]:
        """Returns once the events are on disk. They are known from this moment."""
        with self._store.begin() as db:
            now_us = self._clock_us()
            return take_in(db, [Known(event, now_us) for event in events], self._rules)

    def advance(self, model: Scorer) -> list[Output]:
        """Do all the work that has fallen due."""
        with self._store.begin():
            # With the lock held, nobody is still writing something that was known before now.
            now_us = self._clock_us()
        outputs = [*self._close_epochs(now_us - 1), *self._score(now_us - 1, model)]
        with self._store.begin() as db:
            write_progress(db, "clock", 0, Progress(through_us=now_us - 1))  # the heartbeat watches it
        count_work("embedded", 0, outputs, self._rules)
        return outputs

    def _close_epochs(self, through_us: int) -> Iterator[Output]:
        while True:
            with self._store.begin() as db:
                earliest_us = earliest_due_epoch_us(db, lane=0)
                if earliest_us is None or earliest_us > through_us:
                    if through_us > self._dropped_at_us + HOUR_US:
                        drop_expired_samples(db, through_us, self._rules)
                        self._dropped_at_us = through_us
                    return
                blocks = close_epochs(db, through_us, _EPOCHS_PER_STEP)
            yield from blocks

    def _score(self, through_us: int, model: Scorer) -> Iterator[Output]:
        while True:
            with self._store.begin() as db:
                if not (patient_ids := patients_to_wake(db, through_us, _PATIENTS_PER_STEP)):
                    return
                scores = score_patients(db, patient_ids, through_us, model, self._rules, through_us)
                alerts = raise_alerts(db, scores)
            yield from (*scores, *alerts)
