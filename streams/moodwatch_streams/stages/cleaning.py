"""Closes epochs. A version known at time t is the cleaner's result for the samples known by t."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
from sqlalchemy import Connection

from moodwatch.alerts.faults import Fault
from moodwatch.arrays import Float32s
from moodwatch.epochs import Epochs
from moodwatch.events import Chunk, EpochBlock, Known, Samples
from moodwatch.recording import Signal
from moodwatch.signals.cleaner import MARGIN_US, clean_epochs
from moodwatch.store.agenda import DueEpoch, earliest_due_epoch_us, schedule_epochs, take_due_epochs
from moodwatch.store.chunks import StoredChunk, drop_chunks, newest_chunk_known_at_us, read_chunks
from moodwatch.store.epochs import read_epochs, write_epochs
from moodwatch.store.jumps import running_time_before_us
from moodwatch.times import DAY_US, EPOCH_US, HOUR_US, MINUTE_US, SECOND_US, ceil_to, floor_to
from moodwatch_streams.rules import Rules
from moodwatch_streams.stages.alerting import report_faults
from moodwatch_streams.stages.isolation import isolate

DEADLINE_US = 10 * MINUTE_US  # after an epoch's end, when it closes even without its margin
# Versions fall on these steps, so that samples arriving together make one version and not many.
_CLOSING_STEP_US = 5 * SECOND_US
_REPAIR_STEP_US = MINUTE_US
_STRETCH_US = 6 * HOUR_US  # of one patient's samples, held in memory at once
_RETRY_US = HOUR_US  # after a failure, for as long as the samples are kept
_UNCLEANED = (
    "moodwatch failed to clean some of this patient's samples, so scores lack them. Tell your operator"
)

Versions = dict[int, list[tuple[int, Float32s]]]  # by start: when known, and the features


def margin_us(runs: Iterable[Samples | Signal]) -> int:
    return 0 if all(run.channel == "counts" for run in runs) else MARGIN_US


def epochs_due(known: Known[Chunk]) -> Iterator[DueEpoch]:
    """When each epoch that this chunk bears on should be closed or repaired."""
    chunk, margin = known.event, margin_us(known.event.channels)
    chunk_end_us = chunk.end_us
    for start_us in range(floor_to(chunk.start_us - margin, EPOCH_US), chunk_end_us + margin, EPOCH_US):
        end_us = start_us + EPOCH_US
        if known.known_at_us > end_us + DEADLINE_US:
            due_us = ceil_to(known.known_at_us, _REPAIR_STEP_US)
        elif chunk_end_us >= end_us + margin:
            due_us = ceil_to(known.known_at_us, _CLOSING_STEP_US)
        else:
            due_us = end_us + DEADLINE_US
        yield DueEpoch(chunk.patient_id, start_us, due_us)


def close_epochs(
    db: Connection, through_us: int, limit: int, rules: Rules, lane: int = 0
) -> list[EpochBlock]:
    """Work off at most `limit` of the lane's due epochs. All samples known by `through_us` must be stored."""
    dues = sorted(take_due_epochs(db, lane, through_us, limit))
    blocks, failed = isolate("cleaning", dues, partial(_close, db), rules, db)
    schedule_epochs(db, lane, {due._replace(due_us=through_us + _RETRY_US) for due in failed})
    report_faults(db, [Fault(due.patient_id, "cleaning_failed", _UNCLEANED) for due in failed], through_us)
    return blocks


def closed_through_us(db: Connection, through_us: int, lane: int = 0) -> int:
    """How far the lane's epochs are closed. It is `through_us` once none that was due by then still waits."""
    earliest_us = earliest_due_epoch_us(db, lane)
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
        """Every lane's epochs must be closed through this time."""
        if self.is_due(through_us):
            # The oldest chunk that may still arrive needs its neighbours.
            kept_us = self.rules.raw_retention_days * DAY_US + 2 * HOUR_US
            drop_chunks(db, running_time_before_us(db, through_us, kept_us))
            self._dropped_at_us = through_us


def _close(db: Connection, dues: Sequence[DueEpoch]) -> list[EpochBlock]:
    stretches = groupby(dues, key=lambda due: (due.patient_id, due.start_us // _STRETCH_US))
    blocks = [block for _, stretch in stretches if (block := _close_stretch(db, list(stretch)))]
    write_epochs(db, blocks)
    return blocks


def _close_stretch(db: Connection, dues: Sequence[DueEpoch]) -> EpochBlock | None:
    patient_id, first_us, end_us = dues[0].patient_id, dues[0].start_us, dues[-1].start_us + EPOCH_US
    reach = first_us - MARGIN_US, end_us + MARGIN_US
    versions: Versions = defaultdict(list)
    stored, stored_known_at_us = read_epochs(db, patient_id, first_us, end_us)
    for start_us, known_at_us, values in zip(stored.start_us, stored_known_at_us, stored.values, strict=True):
        versions[int(start_us)].append((int(known_at_us), values))

    # Most deadlines find their epoch closed already, with nothing new. That needs no samples to tell.
    closed_us = min(versions[due.start_us][-1][0] if versions[due.start_us] else 0 for due in dues)
    if closed_us and newest_chunk_known_at_us(db, patient_id, *reach) <= closed_us:
        return None

    fresh = []
    for due, values in sorted(_clean(read_chunks(db, patient_id, *reach), dues), key=lambda pair: pair[0]):
        own = versions[due.start_us]
        earlier = bisect_right(own, due.due_us, key=lambda version: version[0])
        if not earlier or not np.array_equal(own[earlier - 1][1], values, equal_nan=True):
            own.insert(earlier, (due.due_us, values))
            fresh.append((due.start_us, due.due_us, values))
    if not fresh:
        return None
    start_us, known_at_us, rows = (np.array(column) for column in zip(*fresh, strict=True))
    return EpochBlock.pack(patient_id, Epochs(start_us, rows), known_at_us)


def _clean(chunks: Sequence[StoredChunk], dues: Sequence[DueEpoch]) -> Iterator[tuple[DueEpoch, Float32s]]:
    """The features for each due epoch that has samples. `dues` are in order."""
    spans = [(chunk.start_us, chunk.end_us, margin_us(chunk.signals), chunk.known_at_us) for chunk in chunks]
    start_us, end_us, margin, known_at_us = np.array(spans, np.int64).reshape(-1, 4).T

    def signals_of(rows: Iterable[int]) -> list[Signal]:
        return [signal for row in rows for signal in chunks[row].signals]

    complete: dict[int, DueEpoch] = {}
    for epoch_us, own_dues in groupby(dues, key=lambda due: due.start_us):
        bearing = np.flatnonzero((start_us - margin < epoch_us + EPOCH_US) & (end_us + margin > epoch_us))
        has_samples = (start_us < epoch_us + EPOCH_US) & (end_us > epoch_us)
        for due in own_dues:
            known = bearing[known_at_us[bearing] <= due.due_us]
            if not has_samples[known].any():
                continue
            if len(known) == len(bearing):
                complete[epoch_us] = due
                break
            yield due, clean_epochs(signals_of(known), np.array([epoch_us])).values[0]
    # Epochs with nothing left to hide from them are cleaned together.
    if complete:
        cleaned = clean_epochs(signals_of(range(len(chunks))), np.array(list(complete)))
        yield from zip(complete.values(), cleaned.values, strict=True)
