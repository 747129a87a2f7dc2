"""One transaction's work on one partition: its records, the stages that they feed, and its progress."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, Engine

from moodwatch.events import Input, Known, PolicyInput, Tick
from moodwatch.events.wire import Message, UnreadableMessageError, decode
from moodwatch.models.scorer import Scorer
from moodwatch.store.outbox import Output, Unsent, queue_outputs, read_unsent
from moodwatch.store.progress import Progress, lock_progress, processed_through_us, write_progress
from moodwatch.times import MAX_TIME_US, MINUTE_US, wall_clock_us
from moodwatch_streams.metrics import count_work
from moodwatch_streams.rules import Rules
from moodwatch_streams.stages.alerting import raise_alerts
from moodwatch_streams.stages.cleaning import SampleExpiry, close_epochs, closed_through_us
from moodwatch_streams.stages.intake import set_aside, take_in
from moodwatch_streams.stages.scoring import score_next_patients
from moodwatch_streams.stages.watchdog import report_long_wait
from moodwatch_streams.topics import INPUT_TOPICS, Topic, input_topic_of

_EPOCHS_PER_STEP = 400
_PATIENTS_PER_STEP = 64
_START_UP_US = 5 * MINUTE_US  # the other roles may still be starting too


class Delivery(NamedTuple):
    offset: int
    key: bytes | None
    value: bytes | None
    appended_us: int
    claimed_known_at: bytes | None


class Step(NamedTuple):
    unsent: list[Unsent]
    has_more: bool  # call again, with no deliveries


class SkippedOffsetsError(Exception):
    """The deliveries start after records that the store has not seen."""

    def __init__(self, next_offset: int) -> None:
        self.next_offset = next_offset


@dataclass
class PartitionWork:
    store: Engine
    topic: Topic
    lanes: int
    rules: Rules
    model: Scorer

    def __post_init__(self) -> None:
        self._expiry = SampleExpiry(self.rules)
        self._started_us = wall_clock_us()

    def step(self, lane: int, deliveries: Sequence[Delivery], follows_on: bool) -> Step:
        """`follows_on` vouches that no record lies between the store's offset and the first delivery."""
        with self.store.begin() as db:
            next_offset, through_us = lock_progress(db, self.topic, lane)
            if deliveries and deliveries[0].offset > next_offset and not follows_on:
                raise SkippedOffsetsError(next_offset)
            messages, outputs = self._read(db, deliveries)
            has_more = False
            if self.topic == "clock":
                through_us = processed_through_us(db, INPUT_TOPICS, self.lanes)
                has_more = self._score(db, lane, through_us, outputs)
            elif self.topic == "scores":
                outputs += raise_alerts(db, [m for m, _ in messages if isinstance(m, PolicyInput)])
            else:
                inputs = [
                    Known(message, time_us) for message, time_us in messages if isinstance(message, Input)
                ]
                outputs += take_in(db, inputs, self.rules, lane)
            if self.topic != "clock" and (
                ticks_us := [time_us for m, time_us in messages if isinstance(m, Tick)]
            ):
                # A record may share its tick's millisecond and still come after it.
                through_us = self._pass_time(db, lane, max(ticks_us) - 1, outputs)
            next_offset = deliveries[-1].offset + 1 if deliveries else next_offset
            write_progress(db, self.topic, lane, Progress(next_offset, through_us))
            queue_outputs(db, self.topic, lane, outputs)
            unsent = read_unsent(db, self.topic, lane)
        count_work(self.topic, len(deliveries), outputs, self.rules)
        if (self.topic, lane) == ("sensors", 0) and self._expiry.is_due(through_us):
            # In a transaction of its own, because dropping a hypertable's chunk locks the whole table.
            with self.store.begin() as db:
                self._expiry.drop(db, processed_through_us(db, ["sensors"], self.lanes))
        return Step(unsent, has_more)

    def _score(self, db: Connection, lane: int, through_us: int, outputs: list[Output]) -> bool:
        """Returns whether more patients may be waiting."""
        now_us = wall_clock_us()
        if lane == 0 and self.rules.mode == "live" and now_us > self._started_us + _START_UP_US:
            outputs += report_long_wait(db, through_us, now_us)
        scores, has_more = score_next_patients(
            db, through_us, self.model, self.rules, now_us, _PATIENTS_PER_STEP, lane, self.lanes
        )
        outputs += scores
        return has_more

    def _read(
        self, db: Connection, deliveries: Sequence[Delivery]
    ) -> tuple[list[tuple[Message, int]], list[Output]]:
        messages, rejections = [], list[Output]()
        for delivery in deliveries:
            try:
                messages.append((self._message(delivery), self._known_at_us(delivery)))
            except UnreadableMessageError as error:
                key = (delivery.key or b"").decode(errors="replace")[:128]
                rejections += set_aside(
                    db,
                    delivery.value or b"",
                    self.topic,
                    error.patient_id or key,
                    delivery.appended_us,
                    str(error),
                )
        return messages, rejections

    def _message(self, delivery: Delivery) -> Message:
        message = decode(delivery.value or b"")
        if isinstance(message, Tick):
            return message
        if input_topic_of(message) != self.topic:
            cause = f"a {message.type} belongs on the topic {input_topic_of(message)}"
            raise UnreadableMessageError(cause, message.patient_id)
        if delivery.key != (message.patient_id or "").encode():
            raise UnreadableMessageError(
                "the record's key must be its patient_id in UTF-8", message.patient_id
            )
        return message

    def _known_at_us(self, delivery: Delivery) -> int:
        if self.rules.mode == "live" or self.topic not in INPUT_TOPICS:
            return delivery.appended_us
        claimed = (delivery.claimed_known_at or b"")[:20]
        if not claimed.isdigit() or int(claimed) >= MAX_TIME_US:
            raise UnreadableMessageError("on a virtual clock, every record needs the header known_at_us")
        return int(claimed)

    def _pass_time(self, db: Connection, lane: int, tick_us: int, outputs: list[Output]) -> int:
        """Returns the time up to which this partition's work is now done."""
        if self.topic != "sensors":
            return tick_us
        while True:
            outputs += close_epochs(db, tick_us, _EPOCHS_PER_STEP, lane)
            through_us = closed_through_us(db, tick_us, lane)
            # Live, a backlog waits for the next tick, so that new samples keep coming in.
            if through_us == tick_us or self.rules.mode == "live":
                return through_us
