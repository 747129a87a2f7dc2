"""Cleans a whole recording into tables, a few hours at a time, so that memory does not grow with it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from more_itertools import sliced

from moodwatch.arrays import Float32s, Int64s
from moodwatch.epochs import FEATURES, Epochs
from moodwatch.io import MAX_DISORDER_US, Recording
from moodwatch.recording import MARGIN_US, Signal
from moodwatch.signals.cleaner import clean_epochs, is_readable
from moodwatch.signals.heart_rate import FRAME_CENTRES_S
from moodwatch.signals.masks import Reason, Reasons
from moodwatch.signals.wear import mask_long_stillness
from moodwatch.signals.window import EPOCH_SECONDS, GRID_HZ, IN_EPOCH, MARGIN_S
from moodwatch.signals.wristband import CleanedWindow
from moodwatch.times import EPOCH_S, EPOCH_US, SECOND_US, floor_to

_NAMES = pa.array([reason.name.lower() for reason in Reason])
TIME = pa.timestamp("us", "UTC")
_BATCH_EPOCHS = 36
_OWN_FRAMES = IN_EPOCH[FRAME_CENTRES_S]


class SpanJoiner:
    """Takes a timeline piece by piece, and gives back each span once it has ended."""

    def __init__(self, channels: list[str]) -> None:
        self._channels = pa.array(channels)
        self._since_us = np.zeros(len(channels), np.int64)
        self._reasons = np.full(len(channels), Reason.USABLE.value, np.uint8)
        self._end_us: int | None = None

    def add(self, start_us: Int64s, step_us: int, reasons: Reasons) -> pa.Table:
        """`reasons` is (channels, steps). A recording runs from its first sample to its last."""
        sampled = (reasons != Reason.MISSING.value).any(axis=0)
        start_us, reasons = start_us[sampled], reasons[:, sampled]
        if len(start_us):
            due_us = np.concatenate(([self._end_us or start_us[0]], start_us[:-1] + step_us))
            self._end_us = int(start_us[-1]) + step_us
            gaps = np.flatnonzero(due_us < start_us)
            start_us = np.insert(start_us, gaps, due_us[gaps])
            reasons = np.insert(reasons, gaps, Reason.MISSING.value, axis=1)
        return self._ended(start_us, reasons)

    def finish(self) -> pa.Table:
        return self._ended(np.array([self._end_us or 0]), np.zeros_like(self._reasons)[:, None])

    def _ended(self, start_us: Int64s, reasons: Reasons) -> pa.Table:
        parts = []
        for channel, own in enumerate(reasons):
            held = np.concatenate((self._reasons[channel : channel + 1], own))
            changes = np.flatnonzero(held[1:] != held[:-1])
            edges_us = np.concatenate((self._since_us[channel : channel + 1], start_us[changes]))
            self._since_us[channel], self._reasons[channel] = edges_us[-1], held[-1]
            parts.append(
                np.stack((edges_us[:-1], edges_us[1:], np.full(len(changes), channel), held[changes]))
            )
        spans = np.concatenate(parts, axis=1)
        spans = spans[:, spans[3] != Reason.USABLE.value]
        since_us, until_us, channels, codes = spans[:, np.argsort(spans[1], kind="stable")]
        return pa.table(
            {
                "start": pa.array(since_us, TIME),
                "end": pa.array(until_us, TIME),
                "channel": self._channels.take(channels),
                "reason": _NAMES.take(codes),
            }
        )


SCHEMAS = {
    "epochs": pa.schema({"start": TIME} | dict.fromkeys(FEATURES, pa.float32())),
    "heart_rate": pa.schema({"time": TIME, "bpm": pa.float32(), "trusted": pa.bool_()}),
    "beats": pa.schema({"time": TIME, "interval_s": pa.float64()}),
    "spans": pa.schema({"start": TIME, "end": TIME, "channel": pa.string(), "reason": pa.string()}),
}


@dataclass(frozen=True)
class Cleaned:
    """What `moodwatch clean` writes. Times are in UTC, and NaN is masked."""

    epochs: pd.DataFrame
    days: pd.DataFrame
    heart_rate: pd.DataFrame
    beats: pd.DataFrame
    spans: pd.DataFrame


@dataclass(frozen=True)
class Excerpt:
    """A stretch of a recording in even steps, with a row for each channel."""

    start_us: Int64s
    step_us: int
    reasons: Reasons
    levels: Float32s  # movement, the pulse's range, EDA, temperature and heart rate; or counts alone


def clean_in_pieces(
    recording: Recording, on_excerpt: Callable[[Excerpt], None] = lambda _: None
) -> Iterator[tuple[str, pa.Table]]:
    """The next rows of each table in SCHEMAS. Epochs come last, since stillness is judged across hours."""
    batches: list[Epochs] = []
    spans = None
    for signals, start_us in _batches(recording.signals()):
        detail = _Detail()
        epochs = clean_epochs(signals, start_us, detail.add)
        sampled = ~np.isnan(epochs["worn"])
        batches.append(Epochs(start_us[sampled], epochs.values[sampled]))
        if detail.parts:
            spans = spans or SpanJoiner(list(GRID_HZ))
            on_excerpt(excerpt := detail.excerpt())
            yield "heart_rate", detail.table("heart_rate", "frame_us", "bpm", "trusted")
            yield "beats", detail.table("beats", "beat_us", "interval_s")
            yield "spans", spans.add(excerpt.start_us, excerpt.step_us, excerpt.reasons)

    measured = Epochs.joined(batches)
    epochs = mask_long_stillness(measured)
    if spans is None:
        spans = SpanJoiner(["acc"])
        reasons = np.where(epochs["worn"] == 0, Reason.OFF_WRIST, Reason.USABLE).astype(np.uint8)[None]
        on_excerpt(Excerpt(epochs.start_us, EPOCH_US, reasons, measured["activity"][None]))
        yield "spans", spans.add(epochs.start_us, EPOCH_US, reasons)
    yield "spans", spans.finish()
    yield "epochs", _table("epochs", [epochs.start_us, *epochs.values.T])


def _batches(signals: Iterable[Signal]) -> Iterator[tuple[list[Signal], Int64s]]:
    """Runs of epochs that no later signal can reach, each with the signals that it needs."""
    held: list[Signal] = []
    waiting: set[int] = set()
    for signal in filter(is_readable, signals):
        last_closed_us = signal.start_us - MAX_DISORDER_US - MARGIN_US - EPOCH_US
        closed = sorted(start_us for start_us in waiting if start_us <= last_closed_us)
        if len(closed) >= _BATCH_EPOCHS:
            yield from _split(held, closed)
            waiting.difference_update(closed)
            held = [own for own in held if own.end_us > closed[-1] + EPOCH_US - MARGIN_US]
        held.append(signal)
        waiting.update(range(floor_to(signal.start_us, EPOCH_US), signal.end_us, EPOCH_US))
    yield from _split(held, sorted(waiting))


def _split(signals: list[Signal], start_us: list[int]) -> Iterator[tuple[list[Signal], Int64s]]:
    for some in sliced(start_us, 8 * _BATCH_EPOCHS):
        yield signals, np.array(some, np.int64)


class _Detail:
    """Keeps each epoch's own part of its window."""

    def __init__(self) -> None:
        self.parts: dict[str, list[np.ndarray]] = defaultdict(list)

    def add(self, window: CleanedWindow) -> None:
        _, bvp, eda, temp = traces = list(window.traces.values())
        pulse, origin_us = window.pulse, window.start_us - MARGIN_S * SECOND_US
        frames = _OWN_FRAMES & bvp.present[FRAME_CENTRES_S]
        beats = IN_EPOCH[pulse.beats.second]
        levels = np.stack((window.motion.level_g, bvp.spread, eda.each_second, temp.each_second))
        found = {
            "frame_us": origin_us + FRAME_CENTRES_S[frames] * SECOND_US,
            "bpm": pulse.bpm[frames].round(2).astype(np.float32),
            "trusted": pulse.trusted[frames],
            "beat_us": origin_us + (pulse.beats.time_s[beats] * SECOND_US).astype(np.int64),
            "interval_s": pulse.beats.interval_s[beats].round(6),
            "second_us": window.start_us + np.arange(EPOCH_S) * SECOND_US,
            "reasons": np.stack([trace.reasons for trace in traces])[:, EPOCH_SECONDS],
            "levels": np.vstack(
                (levels[:, EPOCH_SECONDS], pulse.bpm[_OWN_FRAMES].repeat(2)), dtype=np.float32
            ),
        }
        for name, values in found.items():
            self.parts[name].append(values)

    def table(self, name: str, *columns: str) -> pa.Table:
        return _table(name, [self._joined(column) for column in columns])

    def excerpt(self) -> Excerpt:
        return Excerpt(self._joined("second_us"), SECOND_US, self._joined("reasons"), self._joined("levels"))

    def _joined(self, name: str) -> np.ndarray:
        return np.concatenate(self.parts[name], axis=-1)


def _table(name: str, columns: list[np.ndarray]) -> pa.Table:
    schema = SCHEMAS[name]
    arrays = [
        pa.array(values, kind, from_pandas=True) for values, kind in zip(columns, schema.types, strict=True)
    ]
    return pa.table(arrays, schema=schema)
