"""The personal-baseline detector: have this patient's days shifted, in the ways that precede an episode?

It needs no labels, and its risk ranks weeks. It is not a probability. See docs/models/detector.md.
"""

from collections.abc import Iterable, Sequence
from math import exp, log, log1p
from typing import NamedTuple

import numpy as np

from moodwatch.arrays import Float64s
from moodwatch.events import SCALES, Direction
from moodwatch.features import (
    ADDED_MEASURES,
    DOWN,
    MEASURE_COLUMN,
    MEASURES,
    SHIFT_DAYS,
    UP,
    Shift,
    Week,
    Wording,
    find_shifts,
    latest_levels,
    shift_evidence,
    tell_shift,
)
from moodwatch.models.contract import Prediction, ScorerInfo
from moodwatch.times import DAY_US, YEAR_DAYS

MAX_REASONS = 4

# Each warning sign is a group of related measures, with the way in which each must move.
Sign = dict[str, int]
_RAISED_HEART_RATE: Sign = {"resting_hr_bpm": UP, "summary_resting_hr_bpm": UP}


def _ratings_of(pole: Direction) -> Sign:
    return {name: UP for name, scale in SCALES.items() if scale.pole == pole}


_SIGNS: dict[Direction, list[Sign]] = {
    # Depression comes first and so wins a tie, being the commoner of the two.
    "depressive": [
        {"sleep_hours": UP, "summary_sleep_hours": UP},
        {"sleep_midpoint_h": UP, "activity_phase_h": UP},
        {"activity_mean": DOWN, "summary_steps": DOWN},
        _RAISED_HEART_RATE,
        {"mood": DOWN, "depressive": UP},
        {"energy": DOWN, "social": DOWN, "sleep_quality": DOWN},
        _ratings_of("depressive"),
    ],
    "manic": [
        {"sleep_hours": DOWN, "summary_sleep_hours": DOWN},
        {"sleep_midpoint_h": DOWN, "activity_phase_h": DOWN},
        {"activity_mean": UP, "summary_steps": UP},
        _RAISED_HEART_RATE,
        {"mood": UP, "manic": UP},
        {"energy": UP, "social": UP, "irritability": UP},
        _ratings_of("manic"),
    ],
}
Move = tuple[int, int]  # a way and a column
# These come with either pole, so they count only if the other signs point more to theirs.
_UNSPECIFIC = {(UP, MEASURE_COLUMN[name]) for name in (*_RAISED_HEART_RATE, "irritability")}
_SLEEP = [MEASURE_COLUMN[name] for name in ("sleep_hours", "summary_sleep_hours")]
_DRIVE = "activity_mean", "summary_steps", "energy"
_CLEAR_SDS = 1.5
_SHARE_OF_SIGNS_SHOWN = 0.5
# The risk is 0.5, and alerts, where a shift is this many times as likely as none.
_ALERT_ODDS = 38
_LATEST_DAYS, _WEIGHT_OF_LASTING = 3, 0.35

# Some episodes come unannounced, so a calm week still carries the risk that the record gives.
_SHARE_WITHOUT_SIGNS = 0.3
_HISTORY_US = 5 * YEAR_DAYS * DAY_US
_EARLY_RELAPSE_RATIO, _EARLY_RELAPSE_US = 2, YEAR_DAYS * DAY_US
_RESIDUAL_SYMPTOMS_RATIO = 3  # for a rating at the top of the well range
_MOST_RECURRENCE_RATIO = 30  # the record alone never alerts


class _Pole(NamedTuple):
    """The measures of a pole's signs, as indices into `shift_evidence`."""

    ways: list[int]
    columns: list[int]
    in_sign: Float64s  # (measures, signs), 1 or 0

    @classmethod
    def of(cls, signs: list[Sign]) -> "_Pole":
        ways = {name: way for sign in signs for name, way in sign.items()}
        in_sign = np.array([[name in sign for sign in signs] for name in ways], np.float64)
        return cls([*ways.values()], [MEASURE_COLUMN[name] for name in ways], in_sign)


_RATINGS, _RAISED_POINTS = (
    [MEASURE_COLUMN[name] for name in SCALES],
    [scale.raised for scale in SCALES.values()],
)
_POLES = {direction: _Pole.of(signs) for direction, signs in _SIGNS.items()}
_ADDED = {MEASURE_COLUMN[measure.name] for measure in ADDED_MEASURES}


class Detector:
    info = ScorerInfo(name="detector", risk_scale="ranking", alert_threshold=0.5)

    def predict(self, weeks: Sequence[Week]) -> list[Prediction]:
        return [_predict(week) for week in weeks]

    def check(self) -> None:
        pass


def _predict(week: Week) -> Prediction:
    evidence, recurrence = shift_evidence(week), _recurrence_ratio(week)
    ignored = {(DOWN, column) for column in _SLEEP} if _would_be_insomnia(week) else set()

    def risk_without(direction: Direction, moves: set[Move]) -> float:
        own = evidence.copy()
        for way, column in moves:
            own[way, :, column] = np.nan
        return _risk(own, _POLES[direction], recurrence)

    left_out = dict.fromkeys(_POLES, ignored | _UNSPECIFIC)
    risks = {direction: risk_without(direction, moves) for direction, moves in left_out.items()}
    stronger = max(risks, key=risks.__getitem__)
    left_out[stronger], risks[stronger] = ignored, risk_without(stronger, ignored)
    leading, opposite = sorted(risks, key=lambda direction: -risks[direction])
    shifts = find_shifts(week)

    def reasons(direction: Direction) -> tuple[str, ...]:
        moves = set(zip(_POLES[direction].ways, _POLES[direction].columns, strict=True)) - left_out[direction]
        return _reasons(
            week, (one for one in shifts if (one.way, one.column) in moves or one.column in _ADDED)
        )

    return Prediction(
        onset_risk=risks[leading],
        polarity=leading,
        reasons=reasons(leading),
        opposite_risk=risks[opposite],
        opposite_reasons=reasons(opposite),
    )


def _would_be_insomnia(week: Week) -> bool:
    """Short sleep with little drive, and nothing aroused, is common in depression. It is no lesser need."""
    is_slowed = min(latest_levels(week, _DRIVE), default=0) <= -_CLEAR_SDS
    return is_slowed and max(latest_levels(week, (*_DRIVE, "manic", "irritability"))) < 2 * _CLEAR_SDS


def _risk(evidence: Float64s, pole: _Pole, recurrence_ratio: float) -> float:
    by_first_day = _log_likelihood_ratios(evidence, pole)
    overall = float(np.logaddexp.reduce(by_first_day)) - log(len(by_first_day))
    strength = float(np.logaddexp(log1p(_SHARE_WITHOUT_SIGNS * recurrence_ratio), overall)) / log(_ALERT_ODDS)
    if strength > 1:
        # Evidence grows for as long as a shift lasts. Only one that deepens may count as much worse.
        latest = float(by_first_day[:_LATEST_DAYS].max()) / log(_ALERT_ODDS)
        strength = min(strength, max(strength**_WEIGHT_OF_LASTING, latest))
    return strength / (strength + 1)


def _log_likelihood_ratios(evidence: Float64s, pole: _Pole) -> Float64s:
    """For each day on which a shift may have begun, with each sign free to take part or not."""
    own = evidence[pole.ways, :, pole.columns].T
    is_measured = np.isfinite(own)
    # A sign is as likely as its measures on average, so one that is extreme outweighs any that are calm.
    counts = is_measured @ pole.in_sign
    summed = np.exp(own, out=np.zeros(own.shape), where=is_measured) @ pole.in_sign
    ratios = np.divide(summed, counts, out=np.ones(counts.shape), where=counts > 0)
    by_first_day: Float64s = np.log1p(_SHARE_OF_SIGNS_SHOWN * (ratios - 1)).sum(axis=1)
    return by_first_day


def _recurrence_ratio(week: Week) -> float:
    """How much earlier episodes, a recent recovery and residual symptoms raise the rate of onsets."""
    spans, ratio = week.episode_spans, 1.0
    if spans.episodes:
        well_us = max(week.time_us - int(spans.end_us.max()), 0)
        ratio *= 1 + int(np.count_nonzero(spans.start_us > week.time_us - _HISTORY_US))
        ratio *= 1 + (_EARLY_RELAPSE_RATIO - 1) * exp(-well_us / _EARLY_RELAPSE_US)
    residual = np.fmax.reduce(week.recent[-SHIFT_DAYS:, _RATINGS] / _RAISED_POINTS, axis=1)
    if len(residual := residual[np.isfinite(residual)]):
        ratio *= _RESIDUAL_SYMPTOMS_RATIO ** min(float(residual[-1]), 1)
    return min(ratio, _MOST_RECURRENCE_RATIO)


def explain(week: Week) -> tuple[str, ...]:
    """The clearest shifts from the patient's baseline, whichever way they point."""
    return _reasons(week, find_shifts(week))


def _reasons(week: Week, shifts: Iterable[Shift]) -> tuple[str, ...]:
    """Measures that another package adds follow where there is room, so they never displace a reason."""
    # Two devices may report the same thing, which is said once.
    reasons: dict[Wording | None, str] = {}
    for shift in sorted(shifts, key=lambda shift: shift.column in _ADDED):
        wording = MEASURES[shift.column].wording
        if len(reasons) < MAX_REASONS and wording not in reasons and (reason := tell_shift(week, shift)):
            reasons[wording] = reason
    return tuple(reasons.values())
