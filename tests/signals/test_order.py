"""An epoch depends on the samples in it and in its margin, and on nothing else."""

from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st

from moodwatch import clean
from moodwatch.epochs import FEATURES
from moodwatch.io import Recording
from moodwatch.recording import MARGIN_US, Signal
from moodwatch.signals import clean_in_pieces
from moodwatch.signals.cleaner import clean_epochs
from moodwatch.times import EPOCH_US, HOUR_US, MINUTE_US, SECOND_US
from tests.signals.wrist import RATES_HZ, START_US, epoch, overwritten, spans_of, tables, wrist

STARTS_US = START_US + np.arange(3) * EPOCH_US
RATES = [
    RATES_HZ,
    {"acc": 63.999897, "bvp": 64.0, "eda": 3.99902319, "temp": 1.0000007},
    {"acc": 30, "bvp": 25.6, "eda": 1, "temp": 1 / 60},
    {"acc": 100, "bvp": 125, "eda": 15, "temp": 0.1},
]


@cache
def signals_at(rates):
    return list(wrist(rates_hz=RATES[rates]).values())


def bits(signals, starts_us=STARTS_US):
    return clean_epochs(signals, starts_us).values.tobytes()


def scrambled(signals, rng, cuts):
    """Cut up, partly sent twice with other cuts, and shuffled."""
    chunks = []
    for signal in signals:
        inner_us = np.sort(rng.integers(signal.start_us, signal.end_us, cuts)).tolist()
        chunks += [signal.between(*edges) for edges in pairwise([signal.start_us, *inner_us, signal.end_us])]
        chunks += [signal.between(at_us - 7 * SECOND_US, at_us + 30 * SECOND_US) for at_us in inner_us[::3]]
    return [chunks[index] for index in rng.permutation(len(chunks))]


@given(st.integers(0, len(RATES) - 1), st.integers(0, 10**7), st.integers(1, 200), st.integers(0, 999))
def test_chunking_order_and_repeats_change_no_bit(rates, late_us, cuts, seed):
    whole = [replace(signal, start_us=signal.start_us + late_us) for signal in signals_at(rates)]
    assert bits(scrambled(whole, np.random.default_rng(seed), cuts)) == bits(whole)


@given(st.integers(1, 40), st.integers(0, 999))
def test_chunking_of_counts_changes_no_bit(cuts, seed):
    rng = np.random.default_rng(seed)
    whole = [Signal("counts", START_US + 17 * SECOND_US, 1 / 60, rng.integers(0, 900, 15).astype(np.float32))]
    assert bits(scrambled(whole, rng, cuts)) == bits(whole)


@pytest.mark.parametrize("rates", range(len(RATES)))
def test_a_row_needs_only_its_margin_and_no_other_row(rates):
    whole, start_us = signals_at(rates), int(STARTS_US[1])
    near = [signal.between(start_us - MARGIN_US, start_us + EPOCH_US + MARGIN_US) for signal in whole]
    together = clean_epochs(whole, STARTS_US)
    assert bits(near, STARTS_US[1:2]) == together.values[1].tobytes()
    assert together["heart_rate_bpm"][1] == pytest.approx(70, abs=0.5)
    assert together["temperature_c"][1] == pytest.approx(33, abs=0.1)
    assert MARGIN_US <= MINUTE_US


def test_conflicting_samples_are_masked_in_either_order():
    signals = wrist()
    other = overwritten(signals["temp"], 300, 400, 36.0)
    both = [*signals.values(), other]
    assert bits(both) == bits(both[::-1])
    assert epoch(both)["temperature_c"] == pytest.approx(33, abs=0.02)
    assert spans_of(tables(both), "temp") == [(300, 400, "conflict")]


def test_of_two_devices_the_worn_one_is_used_unmixed():
    worn = list(wrist(device_id="b").values())
    on_table = [replace(signal, values=np.zeros_like(signal.values), device_id="a") for signal in worn]
    counts = Signal("counts", START_US, 1 / 60, np.full(15, 500, np.float32), "actigraph")
    assert bits([*on_table, counts, *worn]) == bits([*worn, counts, *on_table]) == bits(worn)
    assert epoch([*on_table, counts])["activity"] == 500


def test_a_jittering_gateway_clock_costs_no_heart_rate():
    rng = np.random.default_rng(0)
    chunks = [
        replace(chunk, start_us=chunk.start_us + int(rng.integers(-10_000, 10_000)))
        for signal in wrist().values()
        for at_us in range(START_US, signal.end_us, 10 * SECOND_US)
        for chunk in [signal.between(at_us, at_us + 10 * SECOND_US)]
    ]
    assert epoch(chunks)["heart_rate_bpm"] == pytest.approx(70, abs=0.5)
    assert epoch(chunks)["worn"] == 1


def test_clean_gives_the_streams_epochs_and_reads_only_a_few_hours_ahead():
    hour = list(wrist(3600).values())
    pieces = [replace(own, start_us=own.start_us + at * HOUR_US) for at in (*range(6), 30) for own in hour]
    cleaned = clean(Recording(Path("wrist"), lambda: iter(pieces)))
    starts_us = cleaned.epochs["start"].to_numpy("datetime64[us]").view(np.int64)
    assert len(starts_us) == 7 * 12
    assert cleaned.epochs[list(FEATURES)].to_numpy().tobytes() == bits(pieces, starts_us)
    assert spans_of(cleaned, "temp") == [(6 * 3600, 30 * 3600, "missing")]
    assert cleaned.beats["time"].is_monotonic_increasing

    unread = iter(pieces)
    next(clean_in_pieces(Recording(Path("wrist"), lambda: unread)))
    assert len(list(unread)) >= 4
