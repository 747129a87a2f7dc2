"""Writes the Parquet file in which a study keeps one patient's epochs."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from moodwatch.arrays import Int64s
from moodwatch.epochs import FEATURES, Epochs
from moodwatch.times import EPOCH_US

UTC_TIME = pa.timestamp("us", tz="UTC")


def write_epochs_file(file: Path | BinaryIO, versions: Epochs, known_at_us: Int64s) -> None:
    """`versions` are in order of start and then of `known_at_us`, and there is at least one."""
    # A fast clock can bring versions before their epoch has ended, and only the last of those is ever used.
    start_us = versions.start_us
    kept = np.append((start_us[1:] != start_us[:-1]) | (known_at_us[1:] > start_us[1:] + EPOCH_US), True)
    times = {"start": pa.array(start_us, UTC_TIME), "known_at": pa.array(known_at_us, UTC_TIME)}
    pq.write_table(pa.table(times | {name: versions[name] for name in FEATURES}).filter(kept), file)
