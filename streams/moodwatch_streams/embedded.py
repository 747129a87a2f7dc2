"""The stages in one process, on one SQLite file."""

from collections.abc import Callable, Iterator, Sequence

from sqlalchemy import Engine

from moodwatch.events import Input, Rejection
from moodwatch.models.scorer import Scorer
from moodwatch.store.outbox import Output
from moodwatch.store.progress import Progress, write_progress
from moodwatch.times import wall_clock_us
from moodwatch_streams.metrics import count_work
from moodwatch_streams.rules import Rules
from moodwatch_streams.stages.alerting import raise_alerts
from moodwatch_streams.stages.cleaning import SampleExpiry, close_epochs, closed_through_us
from moodwatch_streams.stages.intake import take_in_now, taken_in_through_us
from moodwatch_streams.stages.scoring import score_next_patients

# Each step holds the file's only write lock, so it is kept short.
_EPOCHS_PER_STEP = 150
_PATIENTS_PER_STEP = 16


class EmbeddedRunner:
    def __init__(self, store: Engine, rules: Rules, clock_us: Callable[[], int] = wall_clock_us) -> None:
        self._store = store
        self._rules = rules
        self._clock_us = clock_us
        self._expiry = SampleExpiry(rules)

    def submit(self, events: Sequence[Input]) -> list[Rejection]:
        """Returns once the events are on disk. They are known from this moment."""
        return take_in_now(self._store, events, self._rules, self._clock_us)

    def advance(self, model: Scorer) -> list[Output]:
        """Do all the work that has fallen due."""
        through_us = taken_in_through_us(self._store, self._clock_us)
        outputs = [*self._close_epochs(through_us), *self._score(through_us, model)]
        with self._store.begin() as db:
            self._expiry.drop(db, through_us)
            write_progress(db, "clock", 0, Progress(through_us=through_us))  # the heartbeat watches it
        count_work("embedded", 0, outputs, self._rules)
        return outputs

    def _close_epochs(self, through_us: int) -> Iterator[Output]:
        has_more = True
        while has_more:
            with self._store.begin() as db:
                blocks = close_epochs(db, through_us, _EPOCHS_PER_STEP)
                has_more = closed_through_us(db, through_us) < through_us
            yield from blocks

    def _score(self, through_us: int, model: Scorer) -> Iterator[Output]:
        has_more = True
        while has_more:
            with self._store.begin() as db:
                scores, has_more = score_next_patients(
                    db, through_us, model, self._rules, through_us, _PATIENTS_PER_STEP
                )
                alerts = raise_alerts(db, scores)
            yield from (*scores, *alerts)
