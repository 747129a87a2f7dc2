"""How unstable the daily rhythm was during an episode, from the wristband."""

from math import nan
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.features import REACH_US, WEEK_US, measure_rhythm
from moodwatch.models.contract import EpochReader
from moodwatch.signals import mask_long_stillness
from moodwatch.times import EPOCH_US, floor_to

_MAX_WEEKS = 12


def measure_instability(epochs: EpochReader, start_us: int, end_us: int, zone: ZoneInfo) -> float:
    """From 0 to 1: one less the mean of sleep regularity and interdaily stability, over the last weeks.

    Whole weeks are counted back from the end. It is NaN unless half of them can be measured.
    """
    weeks = min(max((end_us - start_us) // WEEK_US, 1), _MAX_WEEKS)
    end_us = floor_to(end_us, EPOCH_US)
    start_us = end_us - weeks * WEEK_US
    if not len(found := epochs(start_us - REACH_US, end_us)):
        return nan
    worn = mask_long_stillness(found.on_grid(start_us - REACH_US, end_us))
    firsts_us = range(start_us, end_us, WEEK_US)
    regularity, stability, *_ = np.transpose(
        [measure_rhythm(worn.on_grid(t, t + WEEK_US), zone) for t in firsts_us]
    )
    weekly = 1 - (regularity.clip(0) / 100 + stability) / 2
    return float(np.nanmean(weekly)) if 2 * np.isfinite(weekly).sum() >= weeks else nan
