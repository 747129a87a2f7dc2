"""One transaction's work on one partition: its records, the stages that they feed, and its progress."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from aiokafka.partitioner import DefaultPartitioner
from sqlalchemy import Connection, Engine

from moodwatch.events import (
    INPUT_TOPICS,
    Alert,
    Input,
    Known,
    Message,
    OnsetConfirmed,
    PolicyInput,
    Tick,
    Topic,
    UnreadableMessageError,
    decode,
    input_topic_of,
    is_name,
)
from moodwatch.models import Scorer
from moodwatch.pipeline import (
    Rules,
    SampleExpiry,
    close_epochs,
    closed_through_us,
    draft_scores,
    issue_scores,
    raise_alerts_in_isolation,
    set_aside,
    take_in,
    weigh_stored_scores,
)
from moodwatch.store.data import (
    Jump,
    Output,
    Progress,
    Unsent,
    claim_outputs,
    furthest_through_us,
    known_among,
    lock_progress,
    note_jump,
    patients_to_wake,
    patients_with_state,
    processed_through_us,
    queue_outputs,
    read_unsent,
    write_progress,
)
from moodwatch.times import MAX_TIME_US, from_us, wall_clock_us
from moodwatch_streams.broker_clock import BrokerClock, known_at_us
from moodwatch_streams.losses import report_loss
from moodwatch_streams.metrics import count_work

_EPOCHS_PER_STEP = 400
_PATIENTS_PER_STEP = 64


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


@dataclass
class PartitionWork:
    store: Engine
    topic: Topic
    lanes: int
    rules: Rules
    model: Scorer
    broker_clock: BrokerClock

    def __post_init__(self) -> None:
        self._expiry = SampleExpiry(self.rules)
        self._is_live = self.rules.mode == "live"

    def step(self, lane: int, deliveries: Sequence[Delivery], follows_on: bool) -> Step:
        """`follows_on` vouches that no record lies between the store's offset and the first delivery."""
        with self.store.begin() as db:
            next_offset, through_us = reached = lock_progress(db, self.topic, lane)
            if deliveries and deliveries[0].offset > next_offset and not follows_on:
                raise SkippedOffsetsError
            deliveries = [delivery for delivery in deliveries if not self._is_repeat(delivery, reached)]

            messages, outputs = self._read(db, deliveries, through_us)
            has_more = False
            if self.topic == "clock":
                through_us = processed_through_us(db, INPUT_TOPICS, self.lanes)
                has_more = self._score(db, lane, through_us, outputs)
            elif self.topic == "scores":
                outputs += self._raise_alerts(db, [m for m, _ in messages if isinstance(m, PolicyInput)])
                claim_outputs(db, lane, lambda patient_id: self._lane_of(patient_id) == lane)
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

            is_expiring = (self.topic, lane) == ("sensors", 0)
            if is_expiring and self._is_live:
                note_jump(db, Jump(reached.through_us, through_us))
            next_offset = deliveries[-1].offset + 1 if deliveries else next_offset
            write_progress(db, self.topic, lane, Progress(next_offset, through_us))
            queue_outputs(db, self.topic, lane, outputs)
            unsent = read_unsent(db, self.topic, lane)

        count_work(self.topic, len(deliveries), outputs, self.rules)
        if is_expiring and self._expiry.is_due(through_us):
            # In a transaction of its own, because dropping a hypertable's chunk locks the whole table.
            with self.store.begin() as db:
                self._expiry.drop(db, processed_through_us(db, ["sensors"], self.lanes))
        return Step(unsent, has_more)

    def skip_to(self, lane: int, first_offset: int) -> int:
        """Given the first offset that Kafka still holds, reports any loss and returns the next to read."""
        with self.store.begin() as db:
            reached = lock_progress(db, self.topic, lane)
            if lost := range(reached.next_offset, first_offset):
                write_progress(db, self.topic, lane, reached._replace(next_offset=first_offset))
                if self.topic != "clock":  # that holds nothing but ticks
                    report_loss(db, self.topic, lane, lost)
                if self.topic == "scores":
                    own = [one for one in patients_with_state(db, "scoring") if self._lane_of(one) == lane]
                    queue_outputs(
                        db, self.topic, lane, weigh_stored_scores(db, own, self.rules, wall_clock_us())
                    )
        return max(reached.next_offset, first_offset)

    def _lane_of(self, patient_id: str) -> int:
        lanes = list(range(self.lanes))
        return int(DefaultPartitioner()(patient_id.encode(), lanes, lanes))

    def _is_repeat(self, delivery: Delivery, reached: Progress) -> bool:
        """Taken in again, it would be known anew. A recreated topic has low offsets too, but late stamps."""
        is_old = delivery.offset < reached.next_offset and delivery.appended_us <= reached.through_us
        return is_old and self._is_live

    def _score(self, db: Connection, lane: int, through_us: int, outputs: list[Output]) -> bool:
        """Returns whether more patients may be waiting."""
        if patient_ids := patients_to_wake(db, through_us, _PATIENTS_PER_STEP, lane, self.lanes):
            drafts = draft_scores(
                db, patient_ids, through_us, self.model, self.rules, self.broker_clock.now_us()
            )
            outputs += issue_scores(db, drafts, through_us, self.rules)
        return len(patient_ids) == _PATIENTS_PER_STEP

    def _raise_alerts(self, db: Connection, batch: Sequence[PolicyInput]) -> list[Alert]:
        if batch and self._is_live:
            # What a wrong clock had sent may still be on the topic, after a reset has set the scorers back.
            latest = from_us(furthest_through_us(db, "clock"))
            batch = [one for one in batch if isinstance(one, OnsetConfirmed) or one.time <= latest]
        return raise_alerts_in_isolation(db, batch, self.rules, wall_clock_us())

    def _read(
        self, db: Connection, deliveries: Sequence[Delivery], through_us: int
    ) -> tuple[list[tuple[Message, int]], list[Output]]:
        messages, rejections, now_us = [], list[Output](), wall_clock_us()
        for delivery in deliveries:
            arrived_us = delivery.appended_us
            if self._is_live:
                arrived_us = known_at_us(arrived_us, through_us, now_us)
                through_us = arrived_us - 1  # nothing is known before what came before it
            try:
                messages.append((self._message(delivery), self._known_at_us(delivery, arrived_us)))
            except UnreadableMessageError as error:
                key = (delivery.key or b"").decode(errors="replace")[:128]
                # An erasure finds the payload's patient in the payload, but the key's only here.
                owner = key if is_name(key) and known_among(db, [key]) else error.patient_id or key
                rejections += set_aside(db, delivery.value or b"", self.topic, owner, arrived_us, str(error))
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

    def _known_at_us(self, delivery: Delivery, arrived_us: int) -> int:
        if self._is_live or self.topic not in INPUT_TOPICS:
            return arrived_us
        claimed = (delivery.claimed_known_at or b"")[:20]
        if not claimed.isdigit() or int(claimed) >= MAX_TIME_US:
            raise UnreadableMessageError("on a virtual clock, every record needs the header known_at_us")
        return int(claimed)

    def _pass_time(self, db: Connection, lane: int, tick_us: int, outputs: list[Output]) -> int:
        """Returns the time up to which this partition's work is now done."""
        if self.topic != "sensors":
            return tick_us
        while True:
            outputs += close_epochs(db, tick_us, _EPOCHS_PER_STEP, self.rules, lane)
            through_us = closed_through_us(db, tick_us, lane)
            # Live, a backlog waits for the next tick, so that new samples keep coming in.
            if through_us == tick_us or self._is_live:
                return through_us
