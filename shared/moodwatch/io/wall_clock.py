"""Turns what a local clock showed into UTC."""

from collections.abc import Mapping
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from moodwatch.arrays import Bools, Int64s
from moodwatch.times import DAY_US

NO_TIME_US = np.iinfo(np.int64).min  # numpy's NaT, as an integer

# One zone for all rows, or each zone with the rows that are in it.
Zones = ZoneInfo | Mapping[ZoneInfo, Bools]


def wall_to_utc_us(wall_us: Int64s, zones: Zones, *, in_order: bool = False) -> Int64s:
    """The moments at which clocks showed `wall_us`. NO_TIME_US passes through.

    A time that the clocks showed twice is the later moment, so that nothing counts as known too early. With
    `in_order`, the rows are a log: it is the earlier moment until the log steps back. A time that the
    clocks skipped is read on a clock that was not yet put forward.
    """
    if not isinstance(zones, ZoneInfo):
        utc_us = wall_us.copy()
        for zone, rows in zones.items():
            utc_us[rows] = wall_to_utc_us(wall_us[rows], zone, in_order=in_order)
        return utc_us

    one, other = (_localize(wall_us, zones, summer) for summer in (True, False))
    earlier_us, utc_us = np.minimum(one, other), np.maximum(one, other)
    if in_order and len(twice := np.flatnonzero(earlier_us != utc_us)):
        for night in np.split(twice, np.flatnonzero(np.abs(np.diff(wall_us[twice])) > DAY_US) + 1):
            stepped_back = np.logical_or.accumulate(np.diff(wall_us[night], prepend=wall_us[night[0]]) < 0)
            utc_us[night[~stepped_back]] = earlier_us[night[~stepped_back]]
    skipped = (utc_us == NO_TIME_US) & (wall_us != NO_TIME_US)
    utc_us[skipped] = _localize(wall_us[skipped] - DAY_US, zones, summer=False) + DAY_US
    return utc_us


def _localize(wall_us: Int64s, zone: ZoneInfo, summer: bool) -> Int64s:
    wall = pd.DatetimeIndex(wall_us.view("datetime64[us]"))
    local = wall.tz_localize(zone, ambiguous=np.full(len(wall), summer), nonexistent="NaT")
    return local.tz_convert(None).to_numpy("datetime64[us]").view(np.int64)
