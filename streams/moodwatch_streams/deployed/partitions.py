"""One transaction's work on one partition: its records, the stages that they feed, and its progress."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from aiokafka.partitioner import DefaultPartitioner
from sqlalchemy import Connection, Engine

from moodwatch.events import (
    INPUT_TOPICS,
    ActionDue,
    Departure,
    Message,
    Score,
    Tick,
    Topic,
    UnreadableMessageError,
    decode,
    input_topic_of,
    is_name,
)
from moodwatch.models import Scorer
from moodwatch.pipeline import STAGE_OF_TOPIC, Rules, SampleExpiry, Turn, set_aside, weigh_stored_scores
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
    patients_with_state,
    processed_through_us,
    queue_outputs,
    read_unsent,
    write_progress,
)
from moodwatch.times import LARGE_STEP_US, MAX_TIME_US, from_us, wall_clock_us
from moodwatch_streams.metrics import count_work
from moodwatch_streams.stoppages import report_loss
from moodwatch_streams.timekeeping import BrokerClock, known_at_us

_EPOCHS_PER_STEP = 400
_PATIENTS_PER_STEP = 64
Timed = list[tuple[Message, int]]  # each with the time from which it is known


class KafkaRecord(NamedTuple):
    offset: int
    key: bytes | None
    value: bytes | None
    appended_us: int
    claimed_known_at: bytes | None


class StepResult(NamedTuple):
    unsent: list[Unsent]
    has_more: bool  # call again, with no records


class SkippedOffsetsError(Exception):
    """The records start after records that the store has not seen."""


@dataclass
class PartitionWork:
    store: Engine
    topic: Topic
    partitions: int
    rules: Rules
    model: Scorer
    broker_clock: BrokerClock

    def __post_init__(self) -> None:
        self._stage = STAGE_OF_TOPIC[self.topic]
        self._expiry = SampleExpiry(self.rules)
        self._is_live = self.rules.mode == "live"

    def step(self, partition: int, records: Sequence[KafkaRecord], is_contiguous: bool) -> StepResult:
        """`is_contiguous` vouches that no record lies between the store's offset and the first record."""
        with self.store.begin() as db:
            next_offset, through_us = reached = lock_progress(db, self.topic, partition)
            if records and records[0].offset > next_offset and not is_contiguous:
                raise SkippedOffsetsError
            records = [record for record in records if not self._is_repeat(record, reached)]

            messages, outputs = self._read(db, records, through_us)
            turn = Turn(
                self.rules,
                self.model,
                self.broker_clock.now_us(),
                partition,
                self.partitions,
                epochs_per_step=_EPOCHS_PER_STEP,
                patients_per_step=_PATIENTS_PER_STEP,
            )
            outputs += self._stage.take(db, turn, self._without_withdrawn(db, messages))
            has_more = False
            if (time_us := self._time_reached_us(db, messages)) is not None:
                has_more = self._work_due(db, turn, time_us, outputs)
                through_us = self._stage.done_through_us(db, turn, time_us)
            if self.topic == "scores":
                claim_outputs(db, partition, lambda patient_id: self._partition_of(patient_id) == partition)

            is_expiring = (self.topic, partition) == ("sensors", 0)
            if is_expiring and self._is_live:
                note_jump(db, Jump(reached.through_us, through_us))
            next_offset = records[-1].offset + 1 if records else next_offset
            write_progress(db, self.topic, partition, Progress(next_offset, through_us))
            queue_outputs(db, self.topic, partition, outputs)
            unsent = read_unsent(db, self.topic, partition)

        count_work(self.topic, len(records), outputs, self.rules)
        if is_expiring and self._expiry.is_due(through_us):
            # In a transaction of its own, because dropping a hypertable's chunk locks the whole table.
            with self.store.begin() as db:
                self._expiry.drop(db, processed_through_us(db, ["sensors"], self.partitions))
        return StepResult(unsent, has_more)

    def skip_to(self, partition: int, first_offset: int) -> int:
        """Given the first offset that Kafka still holds, reports any loss and returns the next to read."""
        with self.store.begin() as db:
            reached = lock_progress(db, self.topic, partition)
            if lost := range(reached.next_offset, first_offset):
                write_progress(db, self.topic, partition, reached._replace(next_offset=first_offset))
                if self.topic != "clock":  # that holds nothing but ticks
                    report_loss(db, self.topic, partition, lost)
                if self.topic == "scores":
                    own = [
                        one
                        for one in patients_with_state(db, "scoring")
                        if self._partition_of(one) == partition
                    ]
                    queue_outputs(
                        db, self.topic, partition, weigh_stored_scores(db, own, self.rules, wall_clock_us())
                    )
        return max(reached.next_offset, first_offset)

    def _partition_of(self, patient_id: str) -> int:
        partitions = list(range(self.partitions))
        return int(DefaultPartitioner()(patient_id.encode(), partitions, partitions))

    def _is_repeat(self, record: KafkaRecord, reached: Progress) -> bool:
        """Taken in again, it would be known anew. A recreated topic has low offsets too, but late stamps."""
        is_old = record.offset < reached.next_offset and record.appended_us <= reached.through_us
        return is_old and self._is_live

    def _time_reached_us(self, db: Connection, messages: Timed) -> int | None:
        """Everything that the stage needs and that was known by then is in the store."""
        if self.topic == "clock":
            return processed_through_us(db, INPUT_TOPICS, self.partitions)
        # A record may share its tick's millisecond and still come after it.
        return max((time_us - 1 for message, time_us in messages if isinstance(message, Tick)), default=None)

    def _work_due(self, db: Connection, turn: Turn, time_us: int, outputs: list[Output]) -> bool:
        """Returns whether more may be due, which should follow at once in a transaction of its own."""
        while write := self._stage.next_step(db, turn, time_us):
            outputs += write(db)
            if self.topic == "clock":
                return True
            if self._is_live:
                break  # a backlog waits for the next tick, so that new samples keep coming in
        return False

    def _without_withdrawn(self, db: Connection, messages: Timed) -> Timed:
        """What a wrong clock had sent may still be on its topic, after a reset has set the scorers back."""
        if self.topic != "scores" or not (self._is_live and (reached_us := furthest_through_us(db, "clock"))):
            return messages
        latest = from_us(reached_us + LARGE_STEP_US)
        timed = Score, ActionDue, Departure
        return [pair for pair in messages if not (isinstance(pair[0], timed) and pair[0].time > latest)]

    def _read(
        self, db: Connection, records: Sequence[KafkaRecord], through_us: int
    ) -> tuple[Timed, list[Output]]:
        messages, rejections, now_us = [], list[Output](), wall_clock_us()
        for record in records:
            arrived_us = record.appended_us
            if self._is_live:
                arrived_us = known_at_us(arrived_us, through_us, now_us)
                through_us = arrived_us - 1  # nothing is known before what came before it
            try:
                messages.append((self._message(record), self._known_at_us(record, arrived_us)))
            except UnreadableMessageError as error:
                key = (record.key or b"").decode(errors="replace")[:128]
                # An erasure finds the payload's patient in the payload, but the key's only here.
                owner = key if is_name(key) and known_among(db, [key]) else error.patient_id or key
                rejections += set_aside(db, record.value or b"", self.topic, owner, arrived_us, str(error))
        return messages, rejections

    def _message(self, record: KafkaRecord) -> Message:
        message = decode(record.value or b"")
        if isinstance(message, Tick):
            return message
        if input_topic_of(message) != self.topic:
            cause = f"a {message.type} belongs on the topic {input_topic_of(message)}"
            raise UnreadableMessageError(cause, message.patient_id)
        if record.key != (message.patient_id or "").encode():
            raise UnreadableMessageError(
                "the record's key must be its patient_id in UTF-8", message.patient_id
            )
        return message

    def _known_at_us(self, record: KafkaRecord, arrived_us: int) -> int:
        if self._is_live or self.topic not in INPUT_TOPICS:
            return arrived_us
        claimed = (record.claimed_known_at or b"")[:20]
        if not claimed.isdigit() or int(claimed) >= MAX_TIME_US:
            raise UnreadableMessageError("on a virtual clock, every record needs the header known_at_us")
        return int(claimed)
