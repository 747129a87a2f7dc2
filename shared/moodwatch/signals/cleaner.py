"""A wristband's signals or an actigraph's counts in, epochs out. The stream and `clean` both come here."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from moodwatch.arrays import Float32s, Float64s, Int64s
from moodwatch.epochs import COLUMN, Epochs
from moodwatch.recording import MARGIN_US, Channel, Signal
from moodwatch.signals.wristband import CleanedWindow, clean_window
from moodwatch.times import EPOCH_US, MINUTE_US, SECOND_US

# An Actiwatch at rest reads a steady 0 to 15, depending on the unit.
STILL_COUNTS = 20
MAX_COUNTS = 1e6
_MINUTES = EPOCH_US // MINUTE_US
# Slower than this, a channel no longer shows what is measured from it, and counts as missing.
SLOWEST_HZ: dict[Channel, float] = {"acc": 4, "bvp": 12, "eda": 0.5, "temp": 0.001, "counts": 0.001}
FASTEST_HZ = 100_000


def count_epochs(signals: Sequence[Signal], start_us: Int64s) -> Epochs:
    """Epochs of one device. A sample belongs to the minute in which it starts."""
    epochs = Epochs.masked(start_us)
    times_us = np.concatenate([_sample_times_us(signal) for signal in signals])
    counts = np.concatenate([signal.values for signal in signals], dtype=np.float64)
    row = np.searchsorted(start_us, times_us, "right") - 1
    minute = (times_us - start_us[row]) // MINUTE_US
    kept = (row >= 0) & (minute < _MINUTES) & (counts >= 0) & (counts <= MAX_COUNTS)
    slots = (row * _MINUTES + minute)[kept]
    by_minute = _minute_means(slots, times_us[kept], counts[kept], len(start_us) * _MINUTES)
    by_minute = by_minute.reshape(-1, _MINUTES)

    known = ~np.isnan(by_minute)
    minutes = known.sum(axis=1).astype(np.float64)
    minutes[minutes == 0] = np.nan
    mean = np.where(known, by_minute, 0).sum(axis=1) / minutes
    variance = np.where(known, (by_minute - mean[:, None]) ** 2, 0).sum(axis=1) / minutes
    epochs.values[:, COLUMN["worn"]] = minutes / _MINUTES
    epochs.values[:, COLUMN["activity"]] = mean
    epochs.values[:, COLUMN["activity_sd"]] = np.sqrt(variance)
    epochs.values[:, COLUMN["still"]] = (by_minute <= STILL_COUNTS).sum(axis=1) / minutes
    return epochs


def _sample_times_us(signal: Signal) -> Int64s:
    offsets_us: Int64s = np.rint(np.arange(len(signal.values)) * (SECOND_US / signal.rate_hz)).astype(
        np.int64
    )
    return signal.start_us + offsets_us


def _minute_means(slots: Int64s, times_us: Int64s, counts: Float64s, size: int) -> Float64s:
    """A repeated sample counts once. Samples that disagree about one second mask their minute."""
    seconds = times_us // SECOND_US
    order = np.lexsort((counts, seconds))
    slots, seconds, counts = slots[order], seconds[order], counts[order]
    again = np.flatnonzero(seconds[1:] == seconds[:-1]) + 1
    weights = np.ones(len(slots))
    weights[again] = np.where(counts[again] == counts[again - 1], 0, np.nan)
    samples = np.bincount(slots, weights, size)
    return np.bincount(slots, weights * counts, size) / np.where(samples == 0, np.nan, samples)


def clean_epochs(
    signals: Sequence[Signal], start_us: Int64s, on_window: Callable[[CleanedWindow], None] | None = None
) -> Epochs:
    """One row for each of the sorted starts, all NaN where the epoch holds no samples.

    A row depends only on the samples within MARGIN_US of its epoch, however they are cut, ordered or
    repeated. Devices are never mixed: each epoch comes from the one that measured the most in it.
    `on_window` is shown the detail behind each row that came from a wristband.
    """
    wristbands: dict[tuple[str, str], list[Signal]] = defaultdict(list)
    actigraphs: dict[tuple[str, str], list[Signal]] = defaultdict(list)
    for signal in filter(is_readable, signals if len(start_us) else ()):
        devices = actigraphs if signal.channel == "counts" else wristbands
        devices[signal.device_model, signal.device_id].append(signal)

    epochs = Epochs.masked(start_us)
    for _, own in sorted(actigraphs.items()):
        values = count_epochs(own, start_us).values
        better = _merit(values) > _merit(epochs.values)
        epochs.values[better] = values[better]

    by_row = [_signals_by_row(own, start_us) for _, own in sorted(wristbands.items())]
    for row in sorted(set().union(*by_row)):
        best = None
        for device in by_row:
            window = clean_window(device[row], int(start_us[row])) if row in device else None
            if window and _merit(window.features) > _merit(epochs.values[row]):
                best, epochs.values[row] = window, window.features
        if best and on_window:
            on_window(best)
    return epochs


def is_readable(signal: Signal) -> bool:
    shaped = signal.values.shape[1:] == ((3,) if signal.channel == "acc" else ())
    return shaped and len(signal.values) > 0 and SLOWEST_HZ[signal.channel] <= signal.rate_hz <= FASTEST_HZ


def _merit(features: Float32s) -> Float32s:
    """The number of features that were measured, for as long as the device was worn."""
    merit: Float32s = np.fmax(features[..., COLUMN["worn"]] * np.isfinite(features).sum(axis=-1), -1)
    return merit


def _signals_by_row(signals: Sequence[Signal], start_us: Int64s) -> dict[int, list[Signal]]:
    firsts = np.searchsorted(start_us, [signal.start_us - EPOCH_US - MARGIN_US for signal in signals])
    ends = np.searchsorted(start_us, [signal.end_us + MARGIN_US for signal in signals])
    by_row = defaultdict(list)
    for signal, first, end in zip(signals, firsts.tolist(), ends.tolist(), strict=True):
        for row in range(first, end):
            by_row[row].append(signal)
    return by_row
