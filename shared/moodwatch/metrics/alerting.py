"""Runs risks through the live alert policy, and holds the alerts against the onsets that followed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from moodwatch.alerts import CLOSING_SHARE_OF_THRESHOLD, MAX_LEAD_DAYS, PolicyState, weigh_score
from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.events import Score
from moodwatch.metrics import statistics
from moodwatch.metrics.bootstrap import Metric
from moodwatch.times import DAY_US, YEAR_DAYS, from_us

NEVER_US = np.iinfo(np.int64).max
_SHARES_ABOVE = 0.001, 0.2  # of days, at the strictest and the laxest threshold that is tried


@dataclass(frozen=True)
class ScoredDays:
    """A row for each score, in order of patient and then of time."""

    patient: Int64s
    time_us: Int64s
    risk: Float64s  # NaN where there was too little data
    manic: Bools  # which way the risk points
    next_onset_us: Int64s  # NEVER_US where none follows
    well: Bools  # outside episodes, and followed up for long enough to call an alert false
    span_days: Float64s | float = 1.0  # the time that a row stands for
    episode_on_record: NDArray[np.object_] | None = None  # each score's `episode_polarity`

    @cached_property
    def lead_days(self) -> Float64s:
        return (self.next_onset_us - self.time_us) / DAY_US

    @cached_property
    def warns(self) -> Bools:
        """Whether an alert on this day would have caught the next onset."""
        return self.lead_days <= MAX_LEAD_DAYS

    @cached_property
    def onsets(self) -> Bools:
        """The last row before each onset. An onset without enough data before it still counts."""
        is_close = self.lead_days <= np.maximum(self.span_days, MAX_LEAD_DAYS)
        return is_close & (_changes(self.patient[::-1]) | _changes(self.next_onset_us[::-1]))[::-1]


@dataclass(frozen=True)
class AlertVerdicts:
    """What became of the alerts, for each row of `days`. Random alerts give expected amounts."""

    days: ScoredDays
    first_warnings: Float64s  # the first alert for an onset
    false_alerts: Float64s

    @property
    def caught(self) -> Bools:
        """For each onset."""
        return np.diff(self.first_warnings.cumsum()[self.days.onsets], prepend=0) > 0.5

    @property
    def sensitivity(self) -> Metric:
        return statistics.ratio(self.first_warnings, self.days.onsets)

    @property
    def median_lead_days(self) -> Metric:
        return statistics.median(self.days.lead_days, self.first_warnings)

    @property
    def well_years(self) -> Float64s:
        return (self.days.well & np.isfinite(self.days.risk)) * self.days.span_days / YEAR_DAYS

    @property
    def false_per_year(self) -> Metric:
        return statistics.ratio(self.false_alerts, self.well_years)


def onset_alerts(days: ScoredDays, threshold: float) -> Bools:
    """The rows on which the policy raises an onset alert, or opens one again. Either pages the team."""
    # A low risk closes every onset alert, and nothing then happens until the threshold is reached again.
    rows = np.arange(len(days.risk))
    last_high, last_low = (
        np.maximum.accumulate(np.where(marked, rows, -1))
        for marked in (days.risk >= threshold, days.risk < CLOSING_SHARE_OF_THRESHOLD * threshold)
    )
    may_be_open = last_high > last_low
    raised = np.zeros(len(rows), bool)
    state, patient = PolicyState(), None
    for row in np.flatnonzero(may_be_open | np.roll(may_be_open, 1)).tolist():
        if days.patient[row] != patient:
            state, patient = PolicyState(), days.patient[row]
        score = _score(days, row, threshold)
        changed = weigh_score(state, score).alerts.values()
        raised[row] = any(alert.kind == "onset" and alert.opened == score.time for alert in changed)
    return raised


def random_alerts(days: ScoredDays, alerts: Bools) -> Float64s:
    """Each row's chance of an alert, if as many fell at random on the scored days that can be judged."""
    judged = (days.well | days.warns) & np.isfinite(days.risk)
    return np.where(judged, alerts[judged].mean() if judged.any() else 0.0, 0.0)


def judge_alerts(days: ScoredDays, alerts: Bools | Float64s) -> AlertVerdicts:
    """`alerts` says for each row whether an onset alert was raised, or with what chance."""
    first_warnings = np.zeros(len(alerts))
    warning_rows = np.flatnonzero(days.warns)
    for rows in np.split(warning_rows, np.flatnonzero(days.onsets[warning_rows]) + 1):
        unwarned = np.cumprod(np.append(1.0, 1.0 - alerts[rows]))
        first_warnings[rows] = alerts[rows] * unwarned[:-1]
    return AlertVerdicts(days, first_warnings, np.where(days.well & ~days.warns, alerts, 0.0))


def thresholds_to_try(days: ScoredDays, count: int = 40) -> list[float]:
    """From the strictest on. Much lower, an alert would never close, and so there would be few."""
    risk = days.risk[(days.well | ~days.well.any()) & np.isfinite(days.risk)]  # without labels, all days
    found = np.quantile(risk, 1 - np.geomspace(*_SHARES_ABOVE, count)) if len(risk) else risk
    return [float(threshold) for threshold in np.unique(found)[::-1]]


def fit_threshold(days: ScoredDays, false_alerts_per_year: float) -> float:
    """Lowers the threshold until just before the false alerts first exceed the budget."""
    fitted = min(float(np.nextafter(np.nanmax(days.risk, initial=0), 1)), 1.0)
    for threshold in thresholds_to_try(days):
        if (
            judge_alerts(days, onset_alerts(days, threshold)).false_per_year.value() or 0
        ) > false_alerts_per_year:
            break
        fitted = threshold
    return fitted


def _changes(values: Int64s) -> Bools:
    return np.append(True, values[1:] != values[:-1])[: len(values)]


def _score(days: ScoredDays, row: int, threshold: float) -> Score:
    risk = float(days.risk[row])
    return Score(
        patient_id="evaluated",
        time=from_us(days.time_us[row]),
        status="insufficient_data" if np.isnan(risk) else "scored",
        scorer="evaluated",
        onset_risk=None if np.isnan(risk) else risk,
        risk_scale="ranking",
        alert_threshold=threshold,
        polarity="manic" if days.manic[row] else "depressive",
        episode_polarity=None if days.episode_on_record is None else days.episode_on_record[row],
    )
