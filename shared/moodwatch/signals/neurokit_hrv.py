"""NeuroKit2's full set of HRV indices for each epoch, from our trusted beats."""

import warnings

import numpy as np
import pandas as pd

from moodwatch.arrays import Float64s
from moodwatch.errors import require_extra
from moodwatch.signals.masks import runs
from moodwatch.times import EPOCH_S

MIN_INTERVALS = 50


def hrv_indices(beats: pd.DataFrame) -> pd.DataFrame:
    """A row for each epoch with enough trusted beats, from its longest unbroken run of them.

    NeuroKit2's spectra and entropies would bridge a gap, so they are never shown one.
    """
    require_extra("hrv")
    rows = []
    for start, own in beats.groupby(beats["time"].dt.floor(f"{EPOCH_S}s")):
        interval_s = _longest_run(own["interval_s"].to_numpy())
        if len(interval_s) >= MIN_INTERVALS:
            rows.append({"start": start, "intervals": len(interval_s), **_indices(interval_s)})
    return pd.DataFrame(rows) if rows else pd.DataFrame({"start": beats["time"][:0], "intervals": 0})


def _longest_run(interval_s: Float64s) -> Float64s:
    trusted = ~np.isnan(interval_s)
    starts, ends = runs(trusted)
    lengths = (ends - starts) * trusted[starts]
    return interval_s[starts[lengths.argmax()] :][: lengths.max()]


def _indices(interval_s: Float64s) -> dict[str, float]:
    import neurokit2

    intervals = {"RRI": 1000 * interval_s, "RRI_Time": interval_s.cumsum()}
    # It warns about each index that five minutes are too short for, and leaves that index empty.
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        indices = neurokit2.hrv(intervals).iloc[0]
    return {name: value if np.isfinite(value) else np.nan for name, value in indices.items()}
