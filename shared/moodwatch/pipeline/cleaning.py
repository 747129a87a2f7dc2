"""Closes the epochs that have fallen due, and drops the samples that are no longer needed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection

from moodwatch.alerts import Fault
from moodwatch.epochs import DueEpoch
from moodwatch.events import EpochBlock
from moodwatch.pipeline.alerting import report_faults
from moodwatch.pipeline.isolation import isolate
from moodwatch.pipeline.rules import Rules
from moodwatch.signals import Versions, in_stretches, new_versions, reach_us
from moodwatch.store.data import (
    drop_chunks,
    earliest_due_epoch_us,
    newest_chunk_known_at_us,
    read_chunks,
    read_epochs,
    running_time_before_us,
    schedule_epochs,
    take_due_epochs,
    write_epochs,
)
from moodwatch.times import DAY_US, EPOCH_US, HOUR_US

_RETRY_US = HOUR_US  # after a failure, for as long as the samples are kept
_UNCLEANED = (
    "moodwatch failed to clean some of this patient's samples, so scores lack them. Tell your operator"
)


def close_epochs(
    db: Connection, through_us: int, limit: int, rules: Rules, partition: int = 0
) -> list[EpochBlock]:
    """At most `limit` of the partition's due epochs. All samples known by `through_us` must be stored."""
    dues = sorted(take_due_epochs(db, partition, through_us, limit))
    blocks, failed = isolate("cleaning", dues, partial(_close, db), rules, db)
    schedule_epochs(db, partition, {due._replace(due_us=through_us + _RETRY_US) for due in failed})
    report_faults(db, [Fault(due.patient_id, "cleaning_failed", _UNCLEANED) for due in failed], through_us)
    return blocks


def closed_through_us(db: Connection, through_us: int, partition: int = 0) -> int:
    """How far the partition's epochs are closed. It is `through_us` once none due by then still waits."""
    earliest_us = earliest_due_epoch_us(db, partition)
    return through_us if earliest_us is None else min(through_us, earliest_us - 1)


@dataclass
class SampleExpiry:
    """Drops the samples that are past their retention, once an hour.

    Only time in which the system ran counts, since what looks like an outage may be a wrong clock.
    """

    rules: Rules
    _dropped_at_us: int = 0

    def is_due(self, through_us: int) -> bool:
        return abs(through_us - self._dropped_at_us) > HOUR_US

    def drop(self, db: Connection, through_us: int) -> None:
        """Every partition's epochs must be closed through this time."""
        if self.is_due(through_us):
            # The oldest chunk that may still arrive needs its neighbours.
            kept_us = self.rules.raw_retention_days * DAY_US + 2 * HOUR_US
            drop_chunks(db, running_time_before_us(db, through_us, kept_us))
            self._dropped_at_us = through_us


def _close(db: Connection, dues: Sequence[DueEpoch]) -> list[EpochBlock]:
    blocks = [block for stretch in in_stretches(dues) if (block := _close_stretch(db, stretch))]
    write_epochs(db, blocks)
    return blocks


def _close_stretch(db: Connection, dues: Sequence[DueEpoch]) -> EpochBlock | None:
    patient_id, first_us, end_us = dues[0].patient_id, dues[0].start_us, dues[-1].start_us + EPOCH_US
    versions: Versions = defaultdict(list)
    stored, stored_known_at_us = read_epochs(db, patient_id, first_us, end_us)
    for start_us, known_at_us, values in zip(stored.start_us, stored_known_at_us, stored.values, strict=True):
        versions[int(start_us)].append((int(known_at_us), values))

    # Most deadlines find their epoch closed already, with nothing new. That needs no samples to tell.
    closed_us = min(versions[due.start_us][-1][0] if versions[due.start_us] else 0 for due in dues)
    if closed_us and newest_chunk_known_at_us(db, patient_id, *reach_us(dues)) <= closed_us:
        return None
    return new_versions(read_chunks(db, patient_id, *reach_us(dues)), dues, versions)
