"""Runs risks through the live alert policy, and holds the alerts against the onsets that followed."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_FLOOR, Context
from functools import cached_property
from math import floor, log10

import numpy as np
from numpy.typing import NDArray

from moodwatch.alerts import MAX_LEAD_DAYS, PolicyState, apply_action, weigh_score
from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.events import ActionDue, Departure, Score
from moodwatch.metrics import statistics
from moodwatch.metrics.bootstrap import Metric
from moodwatch.times import DAY_US, YEAR_DAYS, from_us, to_us

NEVER_US = np.iinfo(np.int64).max
# The share of days that reach the strictest and the laxest threshold that is tried.
_LEAST_SHARE_ABOVE, MOST_SHARE_ABOVE = 0.001, 0.2
# What the policy is told beside scores.
Intervention = ActionDue | Departure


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
    opposite_risk: Float64s | None = None  # NaN where the model gave none
    breaches: NDArray[np.object_] | None = None
    paused: Bools | None = None
    interventions: Mapping[int, Sequence[Intervention]] = field(default_factory=dict)  # by patient, in order

    def rows_of(self, patient: int) -> slice:
        return slice(*self.patient.searchsorted([patient, patient + 1]).tolist())

    @cached_property
    def eventful(self) -> Bools:
        """The rows that can move the policy whatever their risk: at or just after a breach or an action."""
        found = np.zeros(len(self.risk), bool) if self.breaches is None else self.breaches.astype(bool)
        found |= np.roll(found, 1)
        for patient, own in self.interventions.items():
            rows = self.rows_of(patient)
            following = self.time_us[rows].searchsorted([to_us(one.time) for one in own], "right")
            found[rows][following[following < rows.stop - rows.start]] = True
        return found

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


def onset_alerts(days: ScoredDays, threshold: float) -> Int64s:
    """How many onset alerts the model raises or opens again on each row. Either pages the team."""
    raised, is_high = np.zeros(len(days.risk), np.int64), days.risk >= threshold
    for patient in np.unique(days.patient[is_high]).tolist():
        for row, count in _run_policy(days, patient, is_high, threshold):
            raised[row] = count
    return raised


def _run_policy(
    days: ScoredDays, patient: int, is_high: Bools, threshold: float
) -> Iterator[tuple[int, int]]:
    """It skips the quiet days on which no onset alert is open, since they change nothing."""
    rows, waiting = days.rows_of(patient), deque(days.interventions.get(patient, ()))
    # An action names its alert by an id that is made from the patient's.
    state, patient_id = PolicyState(), waiting[0].patient_id if waiting else "evaluated"
    end = int(np.flatnonzero(is_high[rows])[-1]) + 1
    is_open = False
    for row, matters in enumerate((is_high[rows] | days.eventful[rows])[:end].tolist(), rows.start):
        if matters or is_open:
            score = _score(days, row, patient_id, threshold)
            while waiting and waiting[0].time < score.time:
                apply_action(state, waiting.popleft())
            yield (
                row,
                sum(score.time in alert.warnings for alert in weigh_score(state, score).alerts.values()),
            )
            is_open = any(queue.alert.kind == "onset" for queue in state.open_queues())


def random_alerts(days: ScoredDays, alerts: Bools | Int64s) -> Float64s:
    """Each row's chance of an alert, if as many fell at random on the scored days that can be judged."""
    judged = (days.well | days.warns) & np.isfinite(days.risk)
    return np.where(judged, alerts[judged].mean() if judged.any() else 0.0, 0.0)


def judge_alerts(days: ScoredDays, alerts: Bools | Int64s | Float64s) -> AlertVerdicts:
    """`alerts` says for each row how many onset alerts were raised, or with what chance one was."""
    first_warnings, chance = np.zeros(len(alerts)), np.minimum(alerts, 1.0)
    warning_rows = np.flatnonzero(days.warns)
    for rows in np.split(warning_rows, np.flatnonzero(days.onsets[warning_rows]) + 1):
        unwarned = np.cumprod(np.append(1.0, 1.0 - chance[rows]))
        first_warnings[rows] = chance[rows] * unwarned[:-1]
    return AlertVerdicts(days, first_warnings, np.where(days.well & ~days.warns, alerts, 0.0))


def thresholds_to_try(days: ScoredDays, count: int = 40) -> list[float]:
    """From the strictest on. Much lower, an alert would never close, and so there would be few."""
    risk = days.risk[(days.well | ~days.well.any()) & np.isfinite(days.risk)]  # without labels, all days
    found = (
        np.quantile(risk, 1 - np.geomspace(_LEAST_SHARE_ABOVE, MOST_SHARE_ABOVE, count))
        if len(risk)
        else risk
    )
    return [float(threshold) for threshold in np.unique(found)[::-1]]


def rounded_threshold(threshold: float) -> float:
    """Short enough to type, with more digits near 1, where risks may crowd. Rounding down loses no day."""
    digits = 1 - floor(log10(1 - threshold)) if 0.99 < threshold < 1 else 3
    return float(Context(digits, ROUND_FLOOR).create_decimal(str(threshold)))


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


def _score(days: ScoredDays, row: int, patient_id: str, threshold: float) -> Score:
    risk = float(days.risk[row])
    opposite_risk = np.nan if days.opposite_risk is None else float(days.opposite_risk[row])
    return Score(
        patient_id=patient_id,
        time=from_us(days.time_us[row]),
        status="insufficient_data" if np.isnan(risk) else "scored",
        scorer="evaluated",
        onset_risk=None if np.isnan(risk) else risk,
        risk_scale="ranking",
        alert_threshold=threshold,
        polarity="manic" if days.manic[row] else "depressive",
        episode_polarity=None if days.episode_on_record is None else days.episode_on_record[row],
        opposite_risk=None if np.isnan(opposite_risk) else opposite_risk,
        breaches=None if days.breaches is None else days.breaches[row],
        paused=days.paused is not None and bool(days.paused[row]),
    )
