"""Every daily measure: our own, and those that other packages add. See docs/reference/extending.md."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np

from moodwatch.arrays import Float64s, Int64s
from moodwatch.errors import MoodwatchError
from moodwatch.events import SCALES, Scale
from moodwatch.features.clock import peak_hour
from moodwatch.features.measure_types import CLOCK_HOURS, SOURCES, Measure, Wording
from moodwatch.plugins import load_plugins

if TYPE_CHECKING:  # cleaning a recording needs no events
    from moodwatch.events import Assessment, SelfReport
    from moodwatch.features.wristband_day import WristbandDay


def _mean_activity(day: "WristbandDay") -> float | None:
    hourly = day.hourly("activity")
    return None if hourly is None else hourly[~np.isnan(hourly)].mean()


def _activity_peak(day: "WristbandDay") -> float | None:
    hourly = day.hourly("activity")
    # The logarithm keeps one hour at the gym from setting the phase of the day.
    return None if hourly is None else peak_hour(np.log1p(np.maximum(hourly, 0)))


def _heart_rate_peak(day: "WristbandDay") -> float | None:
    hourly = day.hourly("heart_rate_bpm")
    return None if hourly is None else peak_hour(hourly)


def _mean_rating(item: str, reports: Sequence["SelfReport | Assessment"]) -> float | None:
    ratings = sorted(rating for report in reports if (rating := getattr(report, item)) is not None)
    return sum(ratings) / len(ratings) if ratings else None


def _self_report_measure(item: str, label: str) -> Measure:
    wording = Wording(label + " rated {amount:g} points {way} usual", "below", "above")
    return Measure(
        item, label.capitalize(), "points", "self_report", partial(_mean_rating, item), 12.0, "self-reports",
        wording, persistence=0.35, sufficient=True,
    )  # fmt: skip


def _scale_measure(scale: Scale) -> Measure:
    wording = Wording(scale.title + " {amount:g} points {way} usual", "below", "above")
    return Measure(
        scale.name, scale.title, "points", "assessment", partial(_mean_rating, scale.name),
        scale.raised / 2, "clinical ratings", wording, persistence=0.3, sufficient=True, plotted=False,
    )  # fmt: skip


_SLEPT = Wording("slept {amount:.1f} h {way} than usual", "less", "more")
_RESTING_HR = Wording("resting heart rate {amount:.0f} bpm {way} usual", "below", "above")
# fmt: off
_BUILT_IN = (
    Measure(
        "sleep_hours", "Sleep, hours", "hours", "wristband", attrgetter("sleep.hours"),
        typical_sd=1.2, group="sleep", wording=_SLEPT, persistence=0, sufficient=True,
    ),
    Measure(
        "sleep_onset_h", "Falling asleep", CLOCK_HOURS, "wristband", attrgetter("sleep.onset_h"),
        typical_sd=1.1, group="sleep", plotted=False,
    ),
    Measure(
        "wake_h", "Waking", CLOCK_HOURS, "wristband", attrgetter("sleep.wake_h"),
        typical_sd=1.1, group="sleep",
    ),
    Measure(
        "sleep_midpoint_h", "Middle of sleep", CLOCK_HOURS, "wristband",
        lambda day: (day.sleep.onset_h + day.sleep.wake_h) / 2,
        typical_sd=0.9, group="sleep",
        wording=Wording("sleep came {amount:.1f} h {way} than usual", "earlier", "later"),
    ),
    Measure(
        "sleep_efficiency", "Sleep efficiency", "share", "wristband", attrgetter("sleep.efficiency"),
        typical_sd=0.06, group="sleep", plotted=False,
    ),
    Measure(
        "nap_hours", "Naps, hours", "hours", "wristband",
        lambda day: day.sleep.nap_hours if day.is_mostly_seen else None,
        typical_sd=0.7, group="sleep", plotted=False,
    ),
    Measure(
        "activity_mean", "Activity", "milli-g or counts", "wristband", _mean_activity,
        typical_sd=0.25, logarithmic=True, group="activity", sufficient=True,
        wording=Wording("moved {amount:.0%} {way} than usual", "less", "more"),
    ),
    Measure(
        "activity_phase_h", "Peak of activity", CLOCK_HOURS, "wristband", _activity_peak,
        typical_sd=1.4, group="activity",
        wording=Wording("activity peaked {amount:.1f} h {way} than usual", "earlier", "later"),
    ),
    Measure(
        "resting_hr_bpm", "Resting heart rate, bpm", "bpm", "wristband",
        lambda day: day.resting_level("heart_rate_bpm"),
        typical_sd=3.0, persistence=0.4, group="heart rate", wording=_RESTING_HR, sufficient=True,
    ),
    Measure(
        "heart_rate_phase_h", "Peak of heart rate", CLOCK_HOURS, "wristband", _heart_rate_peak,
        typical_sd=1.8, group="heart rate", plotted=False,
    ),
    # A tracker's measures are kept apart from the wristband's, because each device has its own bias.
    Measure(
        "summary_sleep_hours", "Sleep by tracker, hours", "hours", "summary", attrgetter("sleep_hours"),
        typical_sd=1.2, group="sleep", wording=_SLEPT, persistence=0, sufficient=True,
    ),
    Measure(
        "summary_steps", "Steps", "steps", "summary", attrgetter("steps"),
        typical_sd=0.45, logarithmic=True, group="activity", sufficient=True,
        wording=Wording("took {amount:.0%} {way} steps than usual", "fewer", "more"),
    ),
    Measure(
        "summary_resting_hr_bpm", "Resting heart rate by tracker, bpm", "bpm", "summary",
        attrgetter("resting_hr"),
        typical_sd=2.5, persistence=0.8,  # vendors smooth it over days
        group="heart rate", wording=_RESTING_HR, sufficient=True,
    ),
    _self_report_measure("mood", "mood"),
    _self_report_measure("sleep_quality", "sleep quality"),
    _self_report_measure("energy", "energy"),
    _self_report_measure("social", "social contact"),
    _self_report_measure("depressive", "depressive symptoms"),
    _self_report_measure("manic", "manic symptoms"),
    _self_report_measure("irritability", "irritability"),
    *map(_scale_measure, SCALES.values()),
)
# fmt: on
MEASURES_GROUP = "moodwatch.measures"
ADDED_MEASURES = tuple(load_plugins(MEASURES_GROUP, Measure))

# In order of source, so that a day's row is its sources' rows joined. Columns move when a measure is added,
# so whatever is stored names them.
MEASURES = tuple(sorted(_BUILT_IN + ADDED_MEASURES, key=lambda measure: SOURCES.index(measure.source)))
WRISTBAND_MEASURES, SUMMARY_MEASURES, SELF_REPORT_MEASURES, RATING_MEASURES = (
    tuple(measure for measure in MEASURES if measure.source == source) for source in SOURCES
)
RECORDED_MEASURES = SUMMARY_MEASURES + SELF_REPORT_MEASURES + RATING_MEASURES
MEASURE_COLUMN = {measure.name: index for index, measure in enumerate(MEASURES)}
SOURCE_OF_COLUMN = np.array([SOURCES.index(measure.source) for measure in MEASURES])
IS_CLOCK_TIME = np.array([measure.clock_time for measure in MEASURES])

# A whole week's measures, each with the group under which a trained model reports its influence.
RHYTHM_GROUPS = {
    "sleep_regularity": "sleep",
    "interdaily_stability": "activity",
    "intradaily_variability": "activity",
    "relative_amplitude": "activity",
}
RHYTHM_MEASURES = tuple(RHYTHM_GROUPS)

_OTHER_COLUMNS = ("patient_id", "date", "timezone", "worn_hours", *RHYTHM_MEASURES)
for _name, _count in Counter([*_OTHER_COLUMNS, *(measure.name for measure in MEASURES)]).items():
    if _count > 1:
        raise MoodwatchError(f"an entry point in moodwatch.measures adds {_name!r}, but that name is taken")
for _measure in ADDED_MEASURES:
    if _measure.sufficient:
        raise MoodwatchError(
            f"an entry point in moodwatch.measures adds {_measure.name!r} as sufficient, but the detector"
            " does not read it, and would call a week that has nothing else low risk"
        )


def measure_means(daily: Float64s) -> tuple[Float64s, Int64s]:
    """The mean of each column of (days, MEASURES), or 0 without a day, and how many days it has."""
    days = np.isfinite(daily).sum(axis=0)
    means = np.nansum(daily, axis=0) / np.maximum(days, 1)
    # 23:00 and 01:00 average to midnight, not to noon.
    angles = np.nansum(np.exp(2j * np.pi / 24 * daily[:, IS_CLOCK_TIME]), axis=0)
    means[IS_CLOCK_TIME] = np.angle(angles) * 24 / (2 * np.pi)
    return means, days
