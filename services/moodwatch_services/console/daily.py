"""Each daily measure over the last four weeks, beside the patient's own baseline."""

from dataclasses import dataclass
from datetime import date, timedelta
from math import nan

import numpy as np

from moodwatch.features import MEASURES, SELF_REPORT_MEASURES, SUMMARY_MEASURES, Chart, Measure
from moodwatch.store.data import SNAPSHOT_DAYS, Snapshot
from moodwatch.times import local_date

_IN_CHART = [measure.name for measure in SUMMARY_MEASURES + SELF_REPORT_MEASURES]


@dataclass(frozen=True)
class Series:
    """In the measure's own unit, with NaN for a day that lacks it."""

    first_day: date
    values: list[float]
    # The baseline's centre, with one and two standard deviations to either side, in rising order.
    usual: list[float] | None


def daily_series(chart: Chart, snapshot: Snapshot, now_us: int) -> dict[str, Series]:
    """Of the measures that the patient has, or used to have."""
    today = local_date(now_us, chart.profile.zone)
    days = [today - timedelta(days=back) for back in reversed(range(SNAPSHOT_DAYS))]
    # The wristband's measures are as of the last score, and the rest as of now.
    rows = [
        snapshot.days.get(day, {}) | dict(zip(_IN_CHART, chart.measures_on(day), strict=True)) for day in days
    ]
    series = {}
    for measure in MEASURES:
        values = np.array([row.get(measure.name, nan) for row in rows])
        usual = _usual(measure, snapshot)
        if usual and measure.clock_time:
            values = usual[2] + (values - usual[2] + 12) % 24 - 12
        if usual or np.isfinite(values).any():
            series[measure.name] = Series(days[0], values.round(2).tolist(), usual)
    return series


def _usual(measure: Measure, snapshot: Snapshot) -> list[float] | None:
    if measure.name not in snapshot.daily_baselines:
        return None
    centre, sd = snapshot.daily_baselines[measure.name]
    levels = centre + sd * np.arange(-2, 3)
    usual: list[float] = (np.expm1(levels) if measure.logarithmic else levels).round(2).tolist()
    return usual
