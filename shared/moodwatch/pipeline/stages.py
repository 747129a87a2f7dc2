"""What each stage does with its messages and with the passing of time, the same for every runner.

On Kafka each stage is a role that reads its own topics. Without a broker, `run_stages` runs them in turn.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

from more_itertools import map_reduce
from sqlalchemy import Connection

from moodwatch.events import Input, Known, Message, PolicyInput, topic_of
from moodwatch.models import Scorer
from moodwatch.pipeline.alerting import raise_alerts_in_isolation
from moodwatch.pipeline.cleaning import close_epochs, closed_through_us
from moodwatch.pipeline.intake import take_in
from moodwatch.pipeline.rules import TOPICS_OF_ROLE, Rules
from moodwatch.pipeline.scoring import draft_scores, issue_scores
from moodwatch.store.data import Output, due_wakeups, patients_to_wake

Write = Callable[[Connection], Sequence[Output]]
Transaction = Callable[[], AbstractContextManager[Connection]]


@dataclass(frozen=True)
class Turn:
    """One go of the stages at their share of the work."""

    rules: Rules
    model: Scorer
    now_us: int
    partition: int = 0
    partitions: int = 1
    only_patient: str | None = None  # whose history is being replayed or imported
    # A step holds its locks until it ends, so it is kept short.
    epochs_per_step: int = 150
    patients_per_step: int = 16


class Stage:
    """As it stands, this is the recorder: it stores inputs, and has no work that falls due."""

    def take(self, db: Connection, turn: Turn, messages: Sequence[tuple[Message, int]]) -> Sequence[Output]:
        """Deals with what came on its topics, each with the time from which it is known."""
        inputs = [Known(message, time_us) for message, time_us in messages if isinstance(message, Input)]
        return take_in(db, inputs, turn.rules, turn.partition) if inputs else ()

    def next_step(self, db: Connection, turn: Turn, through_us: int) -> Write | None:
        """Some of the work that is due by then, if any. It only reads, and returns what is left to write."""
        return None

    def done_through_us(self, db: Connection, turn: Turn, through_us: int) -> int:
        """How far the stages after it may go, once all that was known by `through_us` has been taken."""
        return through_us


class _Cleaning(Stage):
    def next_step(self, db: Connection, turn: Turn, through_us: int) -> Write | None:
        if turn.only_patient or self.done_through_us(db, turn, through_us) == through_us:
            return None
        return lambda db: close_epochs(db, through_us, turn.epochs_per_step, turn.rules, turn.partition)

    def done_through_us(self, db: Connection, turn: Turn, through_us: int) -> int:
        return closed_through_us(db, through_us, turn.partition)


class _Scoring(Stage):
    def next_step(self, db: Connection, turn: Turn, through_us: int) -> Write | None:
        if turn.only_patient:
            due = [one for one, own in due_wakeups(db, [turn.only_patient], through_us).items() if own]
        else:
            due = patients_to_wake(db, through_us, turn.patients_per_step, turn.partition, turn.partitions)
        if not due:
            return None
        drafts = draft_scores(db, due, through_us, turn.model, turn.rules, turn.now_us)
        return partial(issue_scores, drafts=drafts, through_us=through_us, rules=turn.rules)


class _Alerting(Stage):
    def take(self, db: Connection, turn: Turn, messages: Sequence[tuple[Message, int]]) -> Sequence[Output]:
        batch = [message for message, _ in messages if isinstance(message, PolicyInput)]
        return raise_alerts_in_isolation(db, batch, turn.rules, turn.now_us)


STAGE_OF_ROLE = {"cleaner": _Cleaning(), "recorder": Stage(), "scorer": _Scoring(), "alerter": _Alerting()}
STAGE_OF_TOPIC = {topic: STAGE_OF_ROLE[role] for role, topics in TOPICS_OF_ROLE.items() for topic in topics}


def run_stages(turn: Turn, reading: Transaction, writing: Transaction) -> Iterator[Output]:
    """All the work that is due by now. A step and all that follows from it share one transaction."""
    for stage in map(STAGE_OF_ROLE.__getitem__, TOPICS_OF_ROLE):
        while True:
            with reading() as db:
                if (write := stage.next_step(db, turn, turn.now_us)) is None:
                    break
            with writing() as db:
                outputs = [*write(db)]
                for topic, own in map_reduce(outputs, topic_of).items():
                    if later := STAGE_OF_TOPIC.get(topic):
                        outputs += later.take(db, turn, [(one, turn.now_us) for one in own])
            yield from outputs
