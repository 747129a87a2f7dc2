"""Which of a patient's days can be compared: those from the device, and on the scale, that they use now."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.features.baseline import AMPLE_DAYS
from moodwatch.features.measures import MEASURE_COLUMN, MEASURES, SELF_REPORT_MEASURES

NO_DEVICE = -1
_DAYS_TO_TELL_A_DEVICE = 3
# Illness changes how much of the day somebody moves. Only a device changes by this much how hard they do.
_LOG_STEP_OF_ANOTHER_UNIT, _LOG_REACH_OF_ONE_UNIT = np.log(3.5), np.log(2)

_IN_DEVICE_UNITS = np.array([own.source == "wristband" and "counts" in own.unit for own in MEASURES])

NARROW_TOP = 10
_COMMONEST_NARROW_TOP = 7
_BOTTOM_SHARE = 0.25
_MOOD = MEASURE_COLUMN["mood"]
_MIN_NARROW_DAYS, _MIN_NARROW_SHARE = 2, 0.8
_LEAP_TO_A_WIDE_SCALE = 25  # somebody who is very low creeps past NARROW_TOP instead
_ITEMS = [MEASURE_COLUMN[measure.name] for measure in SELF_REPORT_MEASURES if measure.sufficient]
# A well patient rates these near the middle, and a symptom near 0.
MIDDLING_ITEMS = "mood", "sleep_quality", "energy", "social"
_MIDDLING_ITEMS = [MEASURE_COLUMN[name] for name in MIDDLING_ITEMS]


def of_current_device(devices: Int64s) -> Bools:
    """`devices` names each day's, oldest first. The current one gave most of the latest three days."""
    latest = devices[devices != NO_DEVICE][-_DAYS_TO_TELL_A_DEVICE:].tolist()
    is_current: Bools = devices == max(reversed(latest), key=latest.count, default=NO_DEVICE)
    return is_current


def in_current_unit(intensity: Float64s) -> Bools:
    """From each day's activity in a minute of movement, oldest first. Epochs do not name their unit."""
    is_comparable = np.ones(len(intensity), bool)
    rows = np.flatnonzero(intensity > 0)
    levels = np.log(intensity[rows])
    if not len(rows) or np.ptp(levels) < _LOG_STEP_OF_ANOTHER_UNIT:
        return is_comparable
    steady = np.sort(sliding_window_view(np.pad(levels, 1, "edge"), 3))[:, 1]
    # Over two days, since the day of the change may hold some of each unit.
    padded = np.pad(steady, 1, "edge")
    is_near_step = np.abs(padded[2:] - padded[:-2]) >= _LOG_STEP_OF_ANOTHER_UNIT
    stretches = np.split(np.arange(len(rows)), np.flatnonzero(is_near_step | np.roll(is_near_step, 1)))
    stretches = [stretch for stretch in stretches if len(stretch)]
    current = np.median(levels[stretches[-1]])
    for stretch in stretches:
        is_comparable[rows[stretch]] = abs(np.median(levels[stretch]) - current) < _LOG_REACH_OF_ONE_UNIT
    return is_comparable


class Units(NamedTuple):
    """For each of MEASURES."""

    is_comparable: Bools  # by day
    scale_shares: Float64s  # how much of 0 to 100 its scale takes up; 1 unless it is narrow
    is_borrowed: Bools  # a new device has too few days, so those of the one before count too
    has_narrow_scale: bool


def settle_units(daily: Float64s, is_other_device: Bools, is_other_unit: Bools, is_well: Bools) -> Units:
    """`daily` and `is_other_device` are (days, MEASURES), oldest first. The other two have a flag a day."""
    is_measured = np.isfinite(daily)
    is_other = is_measured & (is_other_device | np.outer(is_other_unit, _IN_DEVICE_UNITS))
    own_days = (is_measured & ~is_other)[is_well].sum(axis=0)
    is_borrowed = is_other.any(axis=0) & (own_days < AMPLE_DAYS) & ~_IN_DEVICE_UNITS
    is_comparable = is_measured & (~is_other | is_borrowed)

    scale_shares = np.ones(len(MEASURES))
    items = [column for column in _ITEMS if is_measured[:, column].any()]
    wide_from = _wide_from(daily, items)
    for column, row in wide_from.items():
        # On a scale that is narrow still, a value above it is a slip.
        is_comparable[:row, column] &= (row == len(daily)) & (daily[:row, column] <= NARROW_TOP)
    narrow = [column for column, row in wide_from.items() if row == len(daily)]
    values = daily[:, narrow][is_comparable[:, narrow]]
    if is_stretched := any(column in _MIDDLING_ITEMS for column in narrow):
        scale_shares[narrow] = _top_of(values) / 100
    # Symptoms alone may truly be that mild, so they are only doubted. Zeros mean the same on every scale.
    is_doubtful = is_stretched or (len(values) > 0 and (values > 0).mean() >= 0.5)
    return Units(is_comparable, scale_shares, is_borrowed, bool(is_doubtful))


def _wide_from(daily: Float64s, items: list[int]) -> dict[int, int]:
    """Of each item that began on a narrow scale, the row from which it is not. That may be past the last."""
    found = {}
    for column in items:
        rows = np.flatnonzero(np.isfinite(daily[:, column]))
        if days := _narrow_days(daily[rows, column]):
            found[column] = int(np.append(rows, len(daily))[days])
    if _MOOD in found and _is_truly_low(daily[: found[_MOOD], _MOOD], is_alone=len(found) < len(items)):
        del found[_MOOD]
    middling = {column: row for column, row in found.items() if column in _MIDDLING_ITEMS}
    if middling and (row := min(middling.values())) < len(daily):  # the whole form was put right
        return (
            dict.fromkeys((one for one in items if not (daily[:row, one] > NARROW_TOP).any()), row) | middling
        )
    # A symptom near 0 is plausible on any scale. It is taken for narrow only if every item is.
    return found if list(found.values()).count(len(daily)) == len(items) else middling


def _is_truly_low(moods: Float64s, is_alone: bool) -> bool:
    """Near the bottom of any scale, or as finely graded as the wide items beside it."""
    moods = moods[moods <= NARROW_TOP]
    top = _top_of(moods)
    return bool(np.median(moods) <= _BOTTOM_SHARE * top or (is_alone and top > 1 and (2 * moods % 1).any()))


def _narrow_days(values: Float64s) -> int:
    """How many of an item's first values are on a narrow scale."""
    is_wide = values > NARROW_TOP
    # One value may be a slip of the finger.
    days = int(np.append(is_wide[:-1] & is_wide[1:], [False, True]).argmax())
    has_crept = days < len(values) and values[days : days + 2].mean() < _LEAP_TO_A_WIDE_SCALE
    is_narrow = days >= _MIN_NARROW_DAYS and (~is_wide[:days]).mean() >= _MIN_NARROW_SHARE
    return days if is_narrow and not has_crept else 0


def _top_of(values: Float64s) -> float:
    is_share = values.max() <= 1 and (values % 1).any()
    return 1.0 if is_share else max(float(values.max()), _COMMONEST_NARROW_TOP)
