"""Each patient's risk, alerts and episodes as coordinates for the report's template to draw.

A report may hold thousands, so each is a few short paths and not a figure of its own.
"""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np

from moodwatch.arrays import Float64s, Int64s
from moodwatch.metrics import EUTHYMIC, STATES, Cohort, Outcome, Verdicts
from moodwatch.times import DAY_US, local_date

WIDTH, HEIGHT = 720, 40  # the threshold lies halfway up
_STEP = 4  # scores that fall closer than this are drawn as their highest


class Stretch(NamedTuple):
    left: int
    width: int
    state: str


class Mark(NamedTuple):
    x: int
    manic: bool
    verdict: str  # true, false or unjudged


@dataclass(frozen=True)
class Timeline:
    patient_id: str
    first: date
    last: date
    scored_share: float
    onsets: int
    caught: int
    risk_path: str
    episodes: list[Stretch]
    onset_intervals: list[Stretch]
    alerts: list[Mark]


def timelines(cohort: Cohort) -> list[Timeline]:
    bounds = np.cumsum([0, *(len(outcome.scores) for outcome in cohort.outcomes)])
    return [
        _timeline(cohort, outcome, cohort.verdicts["model"], slice(first, last))
        for outcome, first, last in zip(cohort.outcomes, bounds[:-1], bounds[1:], strict=True)
    ]


def _timeline(cohort: Cohort, outcome: Outcome, verdicts: Verdicts, rows: slice) -> Timeline:
    scores, days = outcome.scores, cohort.days
    times_us, onsets = scores["time_us"], cohort.labels["onset"][rows][days.onsets[rows]]
    first_us = int(times_us[0])
    last_us = int(
        max(times_us[scores["monitored"] | scores["alerted"]][-1], *onsets["latest_us"], first_us + DAY_US)
    )

    def x_of(at_us: Int64s) -> Int64s:
        return np.asarray((at_us.clip(first_us, last_us) - first_us) / (last_us - first_us) * WIDTH, np.int64)

    def stretches(start_us: Int64s, end_us: Int64s, states: Int64s) -> list[Stretch]:
        shown = (states > EUTHYMIC) & (end_us > np.maximum(start_us, first_us)) & (start_us <= last_us)
        sides = zip(x_of(start_us[shown]).tolist(), x_of(end_us[shown]).tolist(), states[shown], strict=True)
        return [Stretch(left, max(right - left, 2), STATES[state]) for left, right, state in sides]

    course = outcome.courses[cohort.source] if cohort.source else None
    alerted, shown = scores["alerted"], times_us <= last_us
    said = np.select([days.warns[rows], days.well[rows]], ["true", "false"], "unjudged")
    return Timeline(
        patient_id=outcome.profile.patient_id,
        first=local_date(first_us, outcome.profile.zone),
        last=local_date(last_us, outcome.profile.zone),
        scored_share=np.isfinite(scores["risk"][scores["monitored"]]).mean(),
        onsets=len(onsets),
        caught=int(verdicts.first_warnings[rows].sum()),
        risk_path=_path(x_of(times_us[shown]), (scores["risk"] / scores["threshold"].clip(1e-9))[shown]),
        episodes=stretches(course.since_us[:-1], course.since_us[1:], course.states[:-1]) if course else [],
        onset_intervals=stretches(onsets["earliest_us"], onsets["latest_us"], onsets["state"]),
        alerts=list(map(Mark, x_of(times_us[alerted]).tolist(), scores["manic"][alerted], said[alerted])),
    )


def _path(x: Int64s, times_threshold: Float64s) -> str:
    """Relative steps, which are shorter to write. A gap in the scores is a gap in the line."""
    steps, firsts = np.unique(x // _STEP * _STEP, return_index=True)
    heights = np.rint(HEIGHT * (1 - np.fmax.reduceat(times_threshold, firsts).clip(0, 2) / 2))
    parts, previous = [], None
    for at, y in zip(steps.tolist(), heights.tolist(), strict=True):
        if not np.isnan(y):
            parts.append(f" {at - previous[0]} {y - previous[1]:.0f}" if previous else f"M{at} {y:.0f}l0 0")
        previous = None if np.isnan(y) else (at, y)
    return "".join(parts).replace(" -", "-")
