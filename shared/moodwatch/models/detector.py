"""The personal-baseline detector: how unusual is this week, in the directions that precede an episode?

It needs no labels, and its risk ranks weeks. It is not a probability.
"""

from collections.abc import Iterable, Sequence
from math import comb, log10, sqrt
from operator import attrgetter

import numpy as np
from more_itertools import map_reduce
from scipy.special import chdtrc

from moodwatch.arrays import Float64s
from moodwatch.events import Direction
from moodwatch.features import ADDED_MEASURES, MEASURE_COLUMN, MEASURES, Week, Wording, recent_shifts
from moodwatch.models.contract import Prediction, ScorerInfo

MAX_REASONS = 4
_NOTABLE_SHIFT = 1.5
_NOTABLE_DAY_Z = 1.0

_ADDED = [measure.name for measure in ADDED_MEASURES]
# Of equal departures the first is told, so the measures that say the same thing stand together.
_BY_WORDING = map_reduce(MEASURES, attrgetter("wording"), attrgetter("name"))
_BUILT_IN = [
    name for wording, names in _BY_WORDING.items() for name in names if wording and name not in _ADDED
]
# Each warning sign is a group of related measures, with the way in which each must move.
Sign = dict[str, int]

_RAISED_HEART_RATE: Sign = {"resting_hr_bpm": 1, "summary_resting_hr_bpm": 1}
_SIGNS: dict[Direction, list[Sign]] = {
    # Depression comes first and so wins a tie, being the commoner of the two.
    "depressive": [
        {"sleep_hours": 1, "summary_sleep_hours": 1},
        {"sleep_midpoint_h": 1, "activity_phase_h": 1},
        {"activity_mean": -1, "summary_steps": -1},
        _RAISED_HEART_RATE,
        {"mood": -1, "depressive": 1},
        {"energy": -1, "social": -1, "sleep_quality": -1},
    ],
    "manic": [
        {"sleep_hours": -1, "summary_sleep_hours": -1},
        {"sleep_midpoint_h": -1, "activity_phase_h": -1},
        {"activity_mean": 1, "summary_steps": 1},
        _RAISED_HEART_RATE,
        {"mood": 1, "manic": 1},
        {"energy": 1, "social": 1, "irritability": 1},
    ],
}
_CORRELATION_WITHIN_SIGN = 0.6  # assumed
# The risk is 0.5, and alerts, where an ordinary week would look this odd once in a thousand.
_ALERT_SURPRISE = 3.0


def explain(week: Week, among: Iterable[str] = _BUILT_IN) -> tuple[str, ...]:
    """The largest departures from the patient's baseline among the named measures, largest first.

    Measures that another package adds follow where there is room, so they never displace a reason.
    """
    shifts = np.nan_to_num(recent_shifts(week))

    def notable(names: Iterable[str]) -> list[int]:
        columns = [column for name in names if abs(shifts[column := MEASURE_COLUMN[name]]) >= _NOTABLE_SHIFT]
        return sorted(columns, key=lambda column: -abs(shifts[column]))

    reasons: dict[Wording, str] = {}
    for column in notable(among) + notable(_ADDED):
        measure, z = MEASURES[column], week.daily_z[:, column]
        unusual = z[z * np.sign(shifts[column]) >= _NOTABLE_DAY_Z]
        # Two devices may report the same thing, which is said once.
        if len(unusual) and measure.wording and measure.wording not in reasons:
            change = unusual.mean() * week.baseline.sd[column]
            change = np.expm1(change) if measure.logarithmic else change
            reasons[measure.wording] = measure.wording.tell(change, len(unusual), np.isfinite(z).sum())
    return tuple(reasons.values())[:MAX_REASONS]


class Detector:
    info = ScorerInfo(name="detector", risk_scale="ranking", alert_threshold=0.5)

    def predict(self, weeks: Sequence[Week]) -> list[Prediction]:
        return [_predict(week) for week in weeks]

    def check(self) -> None:
        pass


def _predict(week: Week) -> Prediction:
    shifts = recent_shifts(week)
    surprises = {direction: _surprise(shifts, signs) for direction, signs in _SIGNS.items()}
    direction = max(surprises, key=surprises.__getitem__)
    supporting = [
        name
        for sign in _SIGNS[direction]
        for name, way in sign.items()
        if way * shifts[MEASURE_COLUMN[name]] > 0
    ]
    risk = surprises[direction] / (surprises[direction] + _ALERT_SURPRISE)
    return Prediction(onset_risk=risk, polarity=direction, reasons=explain(week, supporting))


def _surprise(shifts: Float64s, signs: list[Sign]) -> float:
    """Minus log10 of the chance of signs this strong in an ordinary week.

    Only signs that point the right way count, so their summed squares follow a chi-bar-square law.
    That makes patients with different sets of measures comparable.
    """
    strengths = []
    for sign in signs:
        moves = np.array([way * shifts[MEASURE_COLUMN[name]] for name, way in sign.items()])
        if count := int(np.isfinite(moves).sum()):
            strengths.append(np.nansum(moves) / sqrt(count + count * (count - 1) * _CORRELATION_WITHIN_SIGN))
    statistic = sum(max(strength, 0) ** 2 for strength in strengths)
    if statistic == 0:
        return 0.0
    known = len(strengths)
    chance = sum(comb(known, k) * float(chdtrc(k, statistic)) for k in range(1, known + 1)) / 2**known
    return -log10(max(chance, 1e-300))
