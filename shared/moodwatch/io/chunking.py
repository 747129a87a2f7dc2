"""Cuts signals into the chunks that a gateway would send."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from moodwatch.errors import InputError
from moodwatch.events import MAX_CHUNK_BYTES, MAX_CHUNK_SPAN_US, Chunk, Known
from moodwatch.io.recordings import find_recordings, read_recording
from moodwatch.recording import Signal, margin_us
from moodwatch.times import EPOCH_US, SECOND_US, floor_to


def cut_chunks(patient_id: str, signals: Sequence[Signal], span_us: int) -> Iterator[Known[Chunk]]:
    """One device's signals in order of time, each chunk known when its last sample has been taken."""
    if not signals:
        return
    # Cuts fall where an epoch's margin ends, so that no epoch waits for a chunk that it hardly needs.
    margin = margin_us(signal.channel for signal in signals)
    first_us = floor_to(min(signal.start_us for signal in signals) - margin, span_us) + margin
    for start_us in range(first_us, max(signal.end_us for signal in signals), span_us):
        pieces = [signal.between(start_us, start_us + span_us) for signal in signals]
        if pieces := [piece for piece in pieces if len(piece.values)]:
            chunk = Chunk.pack(patient_id, pieces)
            yield Known(chunk, min(chunk.end_us, start_us + span_us))


def recorded_chunks(
    patient_id: str, folder: Path, timezone: str | None, notices: list[str]
) -> Iterator[Known[Chunk]]:
    """Every recording under `folder`, one after another. What their readers remark on joins `notices`."""
    if not (paths := find_recordings(folder)):
        raise InputError(folder, "holds no recording")
    for path in paths:
        yield from chunks_of_recording(patient_id, path, timezone, notices)


def chunks_of_recording(
    patient_id: str, path: Path, timezone: str | None, notices: list[str] | None = None
) -> Iterator[Known[Chunk]]:
    recording = read_recording(path, timezone)
    if notices is not None:
        notices += recording.notices
    for signal in recording.signals():
        yield from cut_chunks(patient_id, [signal], _span_us(signal))


def _span_us(signal: Signal) -> int:
    if signal.channel == "counts":
        return MAX_CHUNK_SPAN_US
    bytes_per_s = signal.rate_hz * signal.values[:1].nbytes
    return EPOCH_US if bytes_per_s * EPOCH_US / SECOND_US < MAX_CHUNK_BYTES else 30 * SECOND_US
