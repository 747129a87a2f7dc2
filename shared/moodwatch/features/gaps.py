"""Which of a patient's usual sources of data have stopped. Each calls for a different remedy."""

import numpy as np

from moodwatch.events import Gap
from moodwatch.features.measure_types import Measure
from moodwatch.features.measures import (
    MEASURE_COLUMN,
    SELF_REPORT_MEASURES,
    SUMMARY_MEASURES,
    WRISTBAND_MEASURES,
)
from moodwatch.features.week import RECENT_DAYS, Week
from moodwatch.times import DAY_US, EPOCH_US

_RECENT_EPOCHS = 2 * DAY_US // EPOCH_US
_EPOCHS_TO_JUDGE_WEAR = DAY_US // 2 // EPOCH_US
_HARDLY_WORN = 0.25


def gaps_in(week: Week) -> tuple[Gap, ...]:
    """A source that the patient has never used is no gap."""

    def has_stopped(measures: tuple[Measure, ...]) -> bool:
        columns = [MEASURE_COLUMN[measure.name] for measure in measures]
        measured = np.isfinite(week.daily[:, columns])
        return bool(measured.any() or week.baseline.days[columns].any()) and not measured[-RECENT_DAYS:].any()

    recent = week.epochs.values[-_RECENT_EPOCHS:]
    worn = week.epochs["worn"][-_RECENT_EPOCHS:]
    worn = worn[np.isfinite(worn)]
    wristband_is_silent = not np.isfinite(recent).any() and (
        bool(np.isfinite(week.epochs.values).any()) or has_stopped(WRISTBAND_MEASURES)
    )
    found: dict[Gap, bool] = {
        "not_worn": len(worn) >= _EPOCHS_TO_JUDGE_WEAR and bool(worn.mean() < _HARDLY_WORN),
        "silent_device": wristband_is_silent or has_stopped(SUMMARY_MEASURES),
        "missed_self_reports": has_stopped(SELF_REPORT_MEASURES),
    }
    return tuple(gap for gap, is_found in found.items() if is_found)
