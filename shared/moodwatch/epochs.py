"""Five-minute epochs on the UTC grid. NaN is the mask: a feature that could not be measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from moodwatch.arrays import Float32s, Int64s
from moodwatch.errors import MoodwatchError
from moodwatch.times import EPOCH_US, MINUTE_US

if TYPE_CHECKING:
    import pandas as pd

FEATURES = (
    "worn",  # share of the epoch on the wrist, 0 to 1
    "activity",  # milli-g from an accelerometer, counts per minute from an actigraph
    "activity_sd",
    "heart_rate_bpm",
    "rmssd_ms",
    "eda_tonic_us",
    "eda_phasic_us",
    "temperature_c",
    "still",  # share of the epoch's worn minutes without movement, 0 to 1, alike on every device
    "sdnn_ms",
    "lf_ms2",
    "hf_ms2",
    "eda_responses_per_min",
    "eda_response_amplitude_us",
)
COLUMN = {name: index for index, name in enumerate(FEATURES)}


@dataclass(frozen=True)
class Epochs:
    """One row of `FEATURES` for each start, in order of time. Epochs without samples have no row."""

    start_us: Int64s
    values: Float32s

    @classmethod
    def masked(cls, start_us: Int64s) -> "Epochs":
        return cls(start_us, np.full((len(start_us), len(FEATURES)), np.nan, np.float32))

    @classmethod
    def joined(cls, parts: Sequence["Epochs"]) -> "Epochs":
        parts = [cls.masked(np.empty(0, np.int64)), *parts]
        return cls(np.concatenate([p.start_us for p in parts]), np.concatenate([p.values for p in parts]))

    @classmethod
    def from_frame(cls, table: "pd.DataFrame") -> "Epochs":
        """From a table like epochs.csv, in any order. A feature that has no column is masked."""
        import pandas as pd  # scoring needs no pandas

        start_us = pd.to_datetime(table["start"], utc=True).to_numpy("datetime64[us]").view(np.int64)
        if (start_us % EPOCH_US).any():
            raise MoodwatchError("every start must lie on the five-minute UTC grid")
        order = np.argsort(start_us, kind="stable")
        return cls(start_us[order], table.reindex(columns=list(FEATURES)).to_numpy(np.float32)[order])

    def __len__(self) -> int:
        return len(self.start_us)

    def __getitem__(self, feature: str) -> Float32s:
        return self.values[:, COLUMN[feature]]

    def newest(self) -> "Epochs":
        """Of rows that share a start, the last."""
        is_last = np.diff(self.start_us, append=-1) != 0
        return Epochs(self.start_us[is_last], self.values[is_last])

    def on_grid(self, start_us: int, end_us: int) -> "Epochs":
        """Every epoch of [start_us, end_us), masked where there is no row. Both ends lie on the grid."""
        grid = Epochs.masked(np.arange(start_us, end_us, EPOCH_US, dtype=np.int64))
        rows = slice(*np.searchsorted(self.start_us, [start_us, end_us]))
        grid.values[(self.start_us[rows] - start_us) // EPOCH_US] = self.values[rows]
        return grid


class DueEpoch(NamedTuple):
    patient_id: str
    start_us: int
    due_us: int


DEADLINE_US = 10 * MINUTE_US  # after an epoch's end, when it closes even without its margin
