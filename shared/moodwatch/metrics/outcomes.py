"""What a replay keeps of each patient for its report: about a hundred bytes a score."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from moodwatch.arrays import Int64s
from moodwatch.events import (
    Alert,
    Assessment,
    DailySummary,
    Direction,
    Episode,
    Medication,
    Profile,
    Score,
    SelfReport,
)
from moodwatch.features import Chart, History
from moodwatch.metrics.course import (
    STATES,
    Course,
    LabelSource,
    course_of_episodes,
    course_of_ratings,
    rated_state,
    state_index,
)
from moodwatch.times import DAY_US, EPOCH_US, MAX_TIME_US, to_us

STATUSES: tuple[str, ...] = get_args(Score.model_fields["status"].annotation)
NOT_RECORDED = "not recorded"
SCORE_FIELDS = [
    ("time_us", np.int64),
    ("span_days", np.float32),  # a fresh score for late data shares its day with the scheduled one
    ("monitored", np.bool_),  # up to the first score after the patient's last data
    ("status", np.int8),  # its place in STATUSES
    ("paused", np.bool_),
    ("risk", np.float64),
    ("threshold", np.float64),
    ("manic", np.bool_),
    ("alerted", np.bool_),  # it raised an onset alert, or opened one again
    ("episode_on_record", np.int8),  # the place in STATES of one that touches the week, else 0
    ("detector_risk", np.float64),
    ("detector_manic", np.bool_),
    ("states", np.float32, len(STATES)),
    ("entropy_nats", np.float32),
]
Rows = NDArray[np.void]
_AGE_BANDS = {30: "under 30", 45: "30 to 44", 60: "45 to 59"}  # by the first age past each


@dataclass(frozen=True)
class Outcome:
    profile: Profile
    scores: Rows
    scorers: set[str]
    alerts: Counter[str]  # by kind
    reopened: int  # times that a score opened an onset alert again
    shortfalls: Counter[str]  # why monitored days could not be scored
    input_days: dict[str, int]  # on how many days each kind of input has data
    ratings: Counter[int]  # by state
    groups: dict[str, set[str]]  # by factor; a patient may take several drugs
    # Which of the two is used depends on the whole study.
    courses: dict[LabelSource, Course]
    states_on_record: dict[LabelSource, Int64s]  # at each score


def outcome_of(
    history: History,
    scores: Sequence[Score],
    alerts: Sequence[Alert],
    detector: Mapping[int, tuple[float, Direction | None]],
    monitored_until_us: int,
    every_days: int,
) -> Outcome:
    """`scores` is in order of time and not empty. `detector` has its risks and polarities by time."""
    alerts = [alert for alert in alerts if not alert.raised_by]
    rows = _rows(scores, alerts, detector, every_days)
    times_us = rows["time_us"]
    rows["monitored"][: np.searchsorted(times_us, monitored_until_us) + 1] = True

    kinds = Profile | Episode | Assessment | Medication
    chart = Chart(history.patient_id, (known for known in history.records if isinstance(known.event, kinds)))
    states_on_record = _states_on_record(chart, times_us)
    chart.advance(MAX_TIME_US)
    ratings = chart.all_of(Assessment)
    # Nobody can say that a patient stayed well after the last that was heard of them.
    heard_us = max([monitored_until_us, *(known.known_at_us for known in history.records)])
    until_us = min(heard_us, int(times_us[-1]))
    monitored = scores[: int(rows["monitored"].sum())]
    return Outcome(
        profile=chart.profile,
        scores=rows,
        scorers={score.scorer for score in scores if score.onset_risk is not None},
        alerts=Counter(alert.kind for alert in alerts),
        reopened=sum(len(alert.openings) - 1 for alert in alerts if alert.kind == "onset"),
        shortfalls=Counter(r for score in monitored if score.onset_risk is None for r in score.reasons[:1]),
        input_days=_input_days(history),
        ratings=Counter(map(rated_state, ratings)),
        groups=_groups(chart, monitored[0], monitored[-1]),
        courses={
            "episodes": course_of_episodes(chart.episode_spans_in_hindsight(), until_us),
            "ratings": course_of_ratings(ratings, until_us),
        },
        states_on_record=states_on_record,
    )


def _rows(
    scores: Sequence[Score],
    alerts: Sequence[Alert],
    detector: Mapping[int, tuple[float, Direction | None]],
    every_days: int,
) -> Rows:
    alert_times = {time for alert in alerts if alert.kind == "onset" for time in alert.openings}
    rows = np.zeros(len(scores), SCORE_FIELDS)
    for row, score in zip(rows, scores, strict=True):
        row["time_us"], row["status"] = to_us(score.time), STATUSES.index(score.status)
        row["risk"], row["threshold"] = score.onset_risk, score.alert_threshold
        row["manic"], row["paused"] = score.polarity == "manic", score.paused
        row["alerted"] = score.time in alert_times
        row["episode_on_record"] = STATES.index(score.episode_polarity or "euthymic")
        row["states"] = [(score.state_probabilities or {}).get(state, np.nan) for state in STATES]
        row["entropy_nats"] = score.entropy_nats
        row["detector_risk"], polarity = detector.get(to_us(score.time), (score.onset_risk, score.polarity))
        row["detector_manic"] = polarity == "manic"
    rows["span_days"] = np.minimum(np.diff(rows["time_us"], append=MAX_TIME_US) / DAY_US, every_days)
    return rows


def _states_on_record(chart: Chart, times_us: Int64s) -> dict[LabelSource, Int64s]:
    """What a clinician who opened the chart at each time would take the patient's state to be."""
    states = []
    for time_us in times_us.tolist():
        chart.advance(time_us)
        states.append((chart.episode_spans(time_us).state_at(time_us), chart.rated_state))
    by_episodes, by_ratings = np.array([list(map(state_index, pair)) for pair in states], np.int64).T
    return {"episodes": by_episodes, "ratings": by_ratings}


def _input_days(history: History) -> dict[str, int]:
    records = [known.event for known in history.records]
    worn_us = history.epochs.start_us[history.epochs["worn"] > 0] + EPOCH_US // 2
    return {
        "wristband": len(np.unique(worn_us // DAY_US)),
        "self_reports": len({record.time.date() for record in records if isinstance(record, SelfReport)}),
        "daily_summaries": len({record.date for record in records if isinstance(record, DailySummary)}),
    }


def _groups(chart: Chart, first: Score, last: Score) -> dict[str, set[str]]:
    profile, age = chart.profile, None
    if profile.birth_year:
        years = first.time.year - profile.birth_year
        age = next((band for past, band in _AGE_BANDS.items() if years < past), "60 and over")
    drugs = {
        (taken.drug_class or taken.drug).lower()
        for taken in chart.all_of(Medication)
        if taken.time <= last.time and (taken.end is None or taken.end >= first.time)
    }
    single = {"site": profile.site, "subtype": profile.subtype, "sex": profile.sex, "age": age}
    return {name: {group or NOT_RECORDED} for name, group in single.items()} | {
        "medication": drugs or {NOT_RECORDED}
    }
