"""When epochs close. A version known at time t is the cleaner's result for the samples known by t."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from tempfile import TemporaryFile

import numpy as np

from moodwatch.arrays import Float32s, Int64s
from moodwatch.epochs import DEADLINE_US, DueEpoch, Epochs
from moodwatch.events import MAX_CHUNK_SPAN_US, Chunk, EpochBlock, Known
from moodwatch.recording import MARGIN_US, Signal, margin_us
from moodwatch.signals.cleaner import clean_epochs
from moodwatch.signals.packing import PackedChunk, pack_samples
from moodwatch.times import EPOCH_US, HOUR_US, MINUTE_US, SECOND_US, ceil_to, floor_to

# Versions fall on these steps, so that samples arriving together make one version and not many.
_CLOSING_STEP_US = 5 * SECOND_US
_REPAIR_STEP_US = MINUTE_US
_STRETCH_US = 6 * HOUR_US  # of one patient's samples, held in memory at once
Versions = dict[int, list[tuple[int, Float32s]]]  # by start: when known, and the features


def epochs_due(known: Known[Chunk]) -> Iterator[DueEpoch]:
    """When each epoch that this chunk bears on should be closed or repaired."""
    chunk, margin = known.event, margin_us(run.channel for run in known.event.channels)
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


def in_stretches(dues: Iterable[DueEpoch]) -> Iterator[list[DueEpoch]]:
    """Sorted, and in groups whose samples are few enough to hold in memory."""
    for _, stretch in groupby(sorted(dues), key=lambda due: (due.patient_id, due.start_us // _STRETCH_US)):
        yield list(stretch)


def reach_us(dues: Sequence[DueEpoch]) -> tuple[int, int]:
    """The span of the samples that a stretch depends on."""
    return dues[0].start_us - MARGIN_US, dues[-1].start_us + EPOCH_US + MARGIN_US


def new_versions(
    chunks: Sequence[PackedChunk], dues: Sequence[DueEpoch], versions: Versions
) -> EpochBlock | None:
    """Those of a stretch that differ from the version before. They are added to `versions` too."""
    fresh = []
    for due, values in sorted(_clean(chunks, dues), key=lambda pair: pair[0]):
        own = versions.setdefault(due.start_us, [])
        earlier = bisect_right(own, due.due_us, key=lambda version: version[0])
        if not earlier or not np.array_equal(own[earlier - 1][1], values, equal_nan=True):
            own.insert(earlier, (due.due_us, values))
            fresh.append((due.start_us, due.due_us, values))
    if not fresh:
        return None
    start_us, known_at_us, rows = (np.array(column) for column in zip(*fresh, strict=True))
    return EpochBlock.pack(dues[0].patient_id, Epochs(start_us, rows), known_at_us)


def clean_chunks(chunks: Iterable[Known[Chunk]]) -> tuple[Epochs, Int64s]:
    """Every version that the stream would make of one patient's chunks, and when each would be known."""
    dues, places = set[DueEpoch](), []
    with TemporaryFile() as spool:  # recordings come in any order, and may run to gigabytes
        for known in chunks:
            dues.update(epochs_due(known))
            span_us = known.event.start_us, known.event.end_us
            places.append((*span_us, known.known_at_us, spool.tell(), spool.write(pack_samples(known.event))))
        index = np.array(sorted(places), np.int64).reshape(-1, 5)

        def read(from_us: int, until_us: int) -> Iterator[PackedChunk]:
            near = index[slice(*index[:, 0].searchsorted([from_us - MAX_CHUNK_SPAN_US, until_us]))]
            for start_us, end_us, known_at_us, offset, size in near[near[:, 1] > from_us].tolist():
                spool.seek(offset)
                yield PackedChunk(start_us, end_us, known_at_us, spool.read(size))

        blocks = (new_versions(list(read(*reach_us(own))), own, {}) for own in in_stretches(dues))
        parts = [block.unpack() for block in blocks if block]
    known_at_us = np.concatenate([np.empty(0, np.int64), *(times_us for _, times_us in parts)])
    return Epochs.joined([epochs for epochs, _ in parts]), known_at_us


def _clean(chunks: Sequence[PackedChunk], dues: Sequence[DueEpoch]) -> Iterator[tuple[DueEpoch, Float32s]]:
    """The features for each due epoch that has samples. `dues` are in order."""
    spans = [
        (chunk.start_us, chunk.end_us, margin_us(run.channel for run in chunk.signals), chunk.known_at_us)
        for chunk in chunks
    ]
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
