"""The stages in one process, on one SQLite file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from sqlalchemy import Connection, Engine

from moodwatch.events import Input, Rejection
from moodwatch.models import Scorer
from moodwatch.pipeline import Rules, SampleExpiry, Turn, run_stages, take_in_now, undo_false_jump
from moodwatch.store import reading
from moodwatch.store.data import Output, drop_unclaimed, move_mark
from moodwatch.times import wall_clock_us
from moodwatch_streams.metrics import count_work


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
        outputs = list(
            run_stages(Turn(self._rules, model, through_us), partial(reading, self._store), self._step)
        )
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
