"""The scores of a replay's held-out patients in one table, beside what came of each."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from moodwatch.alerts import MAX_LEAD_DAYS
from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.features import WEEK_US
from moodwatch.metrics.alerting import (
    NEVER_US,
    AlertVerdicts,
    ScoredDays,
    judge_alerts,
    onset_alerts,
    random_alerts,
)
from moodwatch.metrics.bootstrap import Bootstrap
from moodwatch.metrics.outcomes import (
    EUTHYMIC,
    STATES,
    UNKNOWN,
    Course,
    LabelSource,
    Onset,
    PatientOutcome,
    Rows,
)
from moodwatch.times import DAY_US, HORIZON_DAYS, HORIZON_US

_LABEL_FIELDS = [
    ("onset", [("earliest_us", np.int64), ("latest_us", np.int64), ("state", np.int8)]),  # the next one
    ("well", np.bool_),
    ("at_risk", np.bool_),  # euthymic, outside episodes for a week, and followed up to the horizon
    ("state_now", np.int8),
    ("state", np.int8),  # at the horizon
    ("state_on_record", np.int8),
]
_NO_COURSE = Course.of([], [], 0)


def label_source(outcomes: Sequence[PatientOutcome]) -> LabelSource | None:
    """Episodes that all ended before monitoring began are history, and do not say that nobody fell ill."""
    courses = [(o.courses["episodes"], o.scores["time_us"][[0, -1], None]) for o in outcomes]
    if any(course.is_unwell(*span_us).any() for course, span_us in courses):
        return "episodes"
    if any((outcome.courses["ratings"].states >= EUTHYMIC).any() for outcome in outcomes):
        return "ratings"
    return "episodes" if any(course.onsets for course, _ in courses) else None


class ScoredCohort:
    def __init__(
        self, outcomes: Sequence[PatientOutcome], source: LabelSource | None, detector: tuple[str, float]
    ) -> None:
        """`detector` is the name and the alert threshold of the model that all others are held against."""
        self.outcomes, self.source = outcomes, source
        self._detector_name, self._detector_threshold = detector
        self.scorers = set[str]().union(*(outcome.scorers for outcome in outcomes))
        self.scores = scores = np.concatenate([outcome.scores for outcome in outcomes])
        self.labels = labels = np.concatenate([_labels(outcome, source) for outcome in outcomes])
        self.days = ScoredDays(
            patient=np.repeat(np.arange(len(outcomes)), [len(outcome.scores) for outcome in outcomes]),
            time_us=scores["time_us"],
            risk=_unless_paused(scores, "risk"),
            manic=scores["manic"],
            next_onset_us=labels["onset"]["latest_us"],
            well=labels["well"],
            span_days=scores["span_days"].astype(np.float64),
            episode_on_record=np.array([None, *STATES[1:]])[scores["episode_on_record"]],
            opposite_risk=scores["opposite_risk"],
            breaches=scores["breaches"],
            paused=scores["paused"],
            interventions={index: o.interventions for index, o in enumerate(outcomes) if o.interventions},
        )
        self.alerted: Int64s = scores["alerted"].sum(axis=1)  # the model's onset alerts on each row
        self.sample = Bootstrap(self.days.patient)
        self.scored: Bools = np.isfinite(scores["risk"]) & ~scores["paused"]
        self.at_risk: Bools = self.scored & labels["at_risk"]
        self.happened: Bools = self.days.lead_days <= HORIZON_DAYS

    @cached_property
    def detector_days(self) -> ScoredDays | None:
        """None where the detector is the model."""
        if self.scorers <= {self._detector_name}:
            return None
        risk = _unless_paused(self.scores, "detector_risk")
        return replace(
            self.days,
            risk=risk,
            manic=self.scores["detector_manic"],
            opposite_risk=self.scores["detector_opposite_risk"],
        )

    @cached_property
    def alerts(self) -> dict[str, Int64s | Float64s]:
        """The model's onset alerts as the stages raised them, and those of its baselines."""
        own, days = self.alerted, self.detector_days
        detector = {"detector": onset_alerts(days, self._detector_threshold)} if days else {}
        return {"model": own, **detector, "random": random_alerts(self.days, own)}

    @cached_property
    def verdicts(self) -> dict[str, AlertVerdicts]:
        return {method: judge_alerts(self.days, alerts) for method, alerts in self.alerts.items()}


def _unless_paused(scores: Rows, risk: str) -> Float64s:
    """A pause ends alerts and raises none, as a risk of 0 does."""
    return np.where(scores["paused"], 0.0, scores[risk])


def _labels(outcome: PatientOutcome, source: LabelSource | None) -> Rows:
    course = outcome.courses[source] if source else _NO_COURSE
    times_us, paused = outcome.scores["time_us"], outcome.scores["paused"]
    labels = np.zeros(len(times_us), _LABEL_FIELDS)
    onsets = np.array([*course.onsets, Onset(NEVER_US, NEVER_US, UNKNOWN)], labels.dtype["onset"])
    following = onsets[np.searchsorted(onsets["latest_us"], times_us, "right")]
    # An onset during a pause, or between a discharge and a return, is not a miss.
    last = np.searchsorted(times_us, following["latest_us"]) - 1
    days_since_last = (following["latest_us"] - times_us[last]) / DAY_US
    is_watched = ~paused[last] & (days_since_last <= outcome.scores["span_days"][last] + 1)
    labels["onset"] = np.where(is_watched, following, onsets[-1])
    labels["state_now"], labels["state"] = course.state_at(times_us), course.state_at(times_us + HORIZON_US)
    labels["state_on_record"] = outcome.states_on_record[source] if source else UNKNOWN

    def can_be_judged(ahead_us: int) -> Bools:
        is_seen = course.is_followed(times_us, times_us + ahead_us)
        is_seen &= is_watched | (following["latest_us"] > times_us + ahead_us)
        return np.asarray(is_seen & (labels["state_now"] == EUTHYMIC) & ~paused)

    labels["well"] = can_be_judged(MAX_LEAD_DAYS * DAY_US)
    labels["at_risk"] = can_be_judged(HORIZON_US) & ~course.is_unwell(times_us - WEEK_US, times_us)
    return labels
