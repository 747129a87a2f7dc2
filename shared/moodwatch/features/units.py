"""Which of a patient's days can be compared: those from the device, and on the scale, that they use now."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.features.baseline import TYPICAL_SD
from moodwatch.features.measures import MEASURE_COLUMN, MEASURES, SELF_REPORT_MEASURES

NO_DEVICE = -1
_DAYS_TO_TELL_A_DEVICE = 3
# Illness changes how much of the day somebody moves. Only a device changes by this much how hard they do.
_LOG_STEP_OF_ANOTHER_UNIT, _LOG_REACH_OF_ONE_UNIT = np.log(3.5), np.log(2)

NARROW_TOP = 10
_COMMONEST_NARROW_TOP = 7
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


class ReportScales(NamedTuple):
    typical_sd: Float64s  # of every measure
    # If no self-report passes NARROW_TOP, the top of the scale that they seem to be on.
    narrow_top: float | None


def settle_scales(daily: Float64s) -> ReportScales:
    """Finds self-reports on a scale such as 1 to 7, and masks in `daily` those on a scale no longer used."""
    typical_sd, narrow, wide = TYPICAL_SD.copy(), [], []
    for column in np.array(_ITEMS)[np.isfinite(daily[:, _ITEMS]).any(axis=0)].tolist():
        rows = np.flatnonzero(np.isfinite(daily[:, column]))
        is_wide = daily[rows, column] > NARROW_TOP
        # One value may be a slip of the finger.
        widened = int(np.append(is_wide[:-1] & is_wide[1:], [False, True]).argmax())
        began_narrow = widened >= _MIN_NARROW_DAYS and (~is_wide[:widened]).mean() >= _MIN_NARROW_SHARE
        has_crept = (
            widened < len(rows) and daily[rows[widened : widened + 2], column].mean() < _LEAP_TO_A_WIDE_SCALE
        )
        if began_narrow and column in _MIDDLING_ITEMS and not has_crept:
            daily[rows[:widened] if widened < len(rows) else rows[is_wide], column] = np.nan
        if began_narrow and widened == len(rows):
            narrow.append(column)
        elif is_wide.any():
            wide.append(column)
    if not narrow:
        return ReportScales(typical_sd, None)

    values = daily[:, narrow][daily[:, narrow] <= NARROW_TOP]
    is_share = values.max() <= 1 and (values % 1).any()
    top = 1.0 if is_share else max(float(values.max()), _COMMONEST_NARROW_TOP)
    middling = [column for column in narrow if column in _MIDDLING_ITEMS]
    typical_sd[narrow if middling and not wide else middling] *= top / 100
    # Zeros mean the same on every scale.
    is_doubtful = not wide and (values > 0).mean() >= (0.1 if middling else 0.5)
    return ReportScales(typical_sd, top if is_doubtful else None)


IN_DEVICE_UNITS = np.array([own.source == "wristband" and "counts" in own.unit for own in MEASURES])
