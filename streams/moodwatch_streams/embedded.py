"""The stages in one process, on one SQLite file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import Connection, Engine

from moodwatch.events import Input, Rejection
from moodwatch.models import Scorer
from moodwatch.pipeline import (
    Rules,
    SampleExpiry,
    close_epochs,
    closed_through_us,
    draft_scores,
    issue_scores,
    raise_alerts_in_isolation,
    take_in_now,
    undo_false_jump,
)
from moodwatch.store import reading
from moodwatch.store.data import Output, drop_unclaimed, move_mark, patients_to_wake
from moodwatch.times import wall_clock_us
from moodwatch_streams.metrics import count_work

# Each step holds the file's only write lock, so it is kept short, and the model runs between steps.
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
        with self._store.begin() as db:
            undo_false_jump(db, self._clock_us())
            drop_unclaimed(db)
            through_us = move_mark(db, self._clock_us())
        outputs = [*self._close_epochs(through_us), *self._score(through_us, model)]
        if self._expiry.is_due(through_us):
            with self._step() as db:
                self._expiry.drop(db, through_us)
        count_work("embedded", 0, outputs, self._rules)
        return outputs

    @contextmanager
    def _step(self) -> Iterator[Connection]:
        with self._store.begin() as db:
            yield db
            move_mark(db, self._clock_us())  # so that a busy noon is not taken for a stopped scorer

    def _close_epochs(self, through_us: int) -> Iterator[Output]:
        has_more = True
        while has_more:
            with self._step() as db:
                blocks = close_epochs(db, through_us, _EPOCHS_PER_STEP, self._rules)
                has_more = closed_through_us(db, through_us) < through_us
            yield from blocks

    def _score(self, through_us: int, model: Scorer) -> Iterator[Output]:
        while True:
            with reading(self._store) as db:
                if not (patient_ids := patients_to_wake(db, through_us, _PATIENTS_PER_STEP)):
                    return
                drafts = draft_scores(db, patient_ids, through_us, model, self._rules, through_us)
            with self._step() as db:
                scores = issue_scores(db, drafts, through_us, self._rules)
                alerts = raise_alerts_in_isolation(db, scores, self._rules, through_us)
            yield from (*scores, *alerts)
