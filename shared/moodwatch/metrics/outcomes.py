"""What a replay keeps of each patient: their scores, and the true course of their illness.

The course comes from episodes or from ratings, and is never an input. A score takes about a hundred bytes.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from moodwatch.arrays import Bools, Int64s
from moodwatch.events import (
    Alert,
    Assessment,
    DailySummary,
    Direction,
    Episode,
    LimitName,
    Medication,
    MoodState,
    Profile,
    Score,
    SelfReport,
)
from moodwatch.features import WEEK_US, Chart, EpisodeSpans, History, labelled
from moodwatch.metrics.alerting import Intervention
from moodwatch.times import DAY_US, EPOCH_US, MAX_TIME_US, to_us

STATES: tuple[MoodState, ...] = get_args(MoodState)
POLES: tuple[Direction, ...] = get_args(Direction)
# A state is its place in STATES, or one of the last two: nobody looked, or no rule fits the ratings.
EUTHYMIC, UNKNOWN, INDETERMINATE = STATES.index("euthymic"), -1, -2
MAX_RATING_GAP_US = 15 * DAY_US  # one missed week

LabelSource = Literal["episodes", "ratings"]
_ALWAYS_US = np.iinfo(np.int64).min
SCORE_STATUSES: tuple[str, ...] = get_args(Score.model_fields["status"].annotation)
NOT_RECORDED = "not recorded"


class Onset(NamedTuple):
    """It came after `earliest_us` and by `latest_us`. The two are equal for an onset with a date."""

    earliest_us: int
    latest_us: int
    state: int


class Risks(NamedTuple):
    """Of the stronger pole, and of the other."""

    onset_risk: float | None
    polarity: Direction | None
    opposite_risk: float | None


class LimitAlert(NamedTuple):
    """One time that safety limits raised an alert, or opened one again."""

    time_us: int
    limits: tuple[LimitName, ...]


@dataclass(frozen=True)
class Course:
    """Each state holds from its time until the next."""

    since_us: Int64s
    states: Int64s
    onsets: list[Onset]

    @classmethod
    def of(cls, changes: Sequence[tuple[int, int]], onsets: Iterable[Onset], until_us: int) -> "Course":
        """`changes` are in order. Nothing is known before the first, nor after `until_us`."""
        kept = [(_ALWAYS_US, UNKNOWN), *(c for c in changes if c[0] <= until_us), (until_us + 1, UNKNOWN)]
        since_us, states = np.array(kept, np.int64).T
        return cls(since_us, states, [onset for onset in onsets if onset.latest_us <= until_us])

    def state_at(self, times_us: Int64s) -> Int64s:
        return self.states[self._stretch(times_us)]

    def is_followed(self, start_us: Int64s, end_us: Int64s) -> Bools:
        """Whether an onset between the two would have been seen."""
        return ~self._touches(self.states == UNKNOWN, start_us, end_us)

    def is_unwell(self, start_us: Int64s, end_us: Int64s) -> Bools:
        return self._touches(self.states > EUTHYMIC, start_us, end_us)

    def end_us(self, onset_us: int) -> int:
        """When the patient was next well, began another episode, or had been out of sight for a week."""
        later = self.since_us > onset_us
        return min(
            [
                *self.since_us[later & (self.states == EUTHYMIC)].tolist(),
                *(self.since_us[later & (self.states == UNKNOWN)] + WEEK_US).tolist(),
                *(onset.latest_us for onset in self.onsets if onset.latest_us > onset_us),
            ]
        )

    def _stretch(self, times_us: Int64s) -> Int64s:
        return np.searchsorted(self.since_us, times_us, "right") - 1

    def _touches(self, marked: Bools, start_us: Int64s, end_us: Int64s) -> Bools:
        before = np.append(0, np.cumsum(marked))
        return np.asarray(before[self._stretch(end_us) + 1] > before[self._stretch(start_us)])


def course_of_episodes(spans: EpisodeSpans, until_us: int) -> Course:
    """Outside episodes the patient is euthymic. Where two overlap, the later one gives the state."""
    turns_us = np.unique([spans.start_us, spans.end_us, spans.unknown_until_us])
    changes = [(_ALWAYS_US, EUTHYMIC)]
    for time_us in turns_us[turns_us <= until_us].tolist():
        changes.append((time_us, state_index(spans.state_at(time_us))))
    starts = ((to_us(episode.start), STATES.index(episode.polarity)) for episode in spans.episodes)
    return Course.of(changes, (Onset(start_us, start_us, state) for start_us, state in starts), until_us)


def course_of_ratings(ratings: Iterable[Assessment], until_us: int) -> Course:
    """A rating holds until the next. An onset lies between the first one in an episode and the one before."""
    rated = [(time_us, state) for time_us, state in rated_states(ratings) if state != UNKNOWN]
    changes: list[tuple[int, int]] = []
    onsets, has_been_well = [], False
    for time_us, state in rated:
        if changes and time_us - changes[-1][0] > MAX_RATING_GAP_US:
            changes.append((changes[-1][0] + WEEK_US, UNKNOWN))
            has_been_well = False
        if state > EUTHYMIC and has_been_well:
            onsets.append(Onset(changes[-1][0], time_us, state))
        has_been_well = has_been_well if state == INDETERMINATE else state == EUTHYMIC
        changes.append((time_us, state))
    return Course.of(changes, onsets, min(until_us, rated[-1][0] if rated else 0))


def rated_states(ratings: Iterable[Assessment]) -> list[tuple[int, int]]:
    """The time and the state of each, in order."""
    return [
        (time_us, INDETERMINATE if state == "indeterminate" else state_index(state))
        for time_us, state in labelled(list(ratings))
    ]


def state_index(state: MoodState | None) -> int:
    return STATES.index(state) if state else UNKNOWN


SCORE_FIELDS = [
    ("time_us", np.int64),
    ("span_days", np.float32),  # a fresh score for late data shares its day with the scheduled one
    ("monitored", np.bool_),  # up to the first score after the patient's last data
    ("status", np.int8),  # its place in SCORE_STATUSES
    ("paused", np.bool_),
    ("risk", np.float64),
    ("threshold", np.float64),
    ("manic", np.bool_),
    ("opposite_risk", np.float64),
    ("breaches", np.object_),
    ("alerted", np.bool_, len(POLES)),  # the model raised an onset alert of that pole, or opened one again
    ("episode_on_record", np.int8),  # the place in STATES of one that touches the week, else 0
    ("detector_risk", np.float64),
    ("detector_manic", np.bool_),
    ("detector_opposite_risk", np.float64),
    ("states", np.float32, len(STATES)),
    ("entropy_nats", np.float32),
]
Rows = NDArray[np.void]
_AGE_BANDS = {30: "under 30", 45: "30 to 44", 60: "45 to 59"}  # by the first age past each


@dataclass(frozen=True)
class PatientOutcome:
    profile: Profile
    scores: Rows
    scorers: set[str]
    alerts: Counter[str]  # by kind, without those that a safety limit raised
    reopened: int  # times that the model opened an onset alert again
    limit_alerts: list[LimitAlert]  # in order
    interventions: Sequence[Intervention]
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
    detector: Mapping[int, Risks],
    monitored_until_us: int,
    every_days: int,
    interventions: Sequence[Intervention] = (),
) -> PatientOutcome:
    """`scores` is in order of time and not empty. `detector` has its risks by time."""
    openings = [(alert, opening) for alert in alerts for opening in alert.openings]
    by_model = [(alert.kind, own.round) for alert, own in openings if not alert.raised_by and not own.limits]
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
    return PatientOutcome(
        profile=chart.profile,
        scores=rows,
        scorers={score.scorer for score in scores if score.onset_risk is not None},
        alerts=Counter(kind for kind, number in by_model if number == 1),
        reopened=sum(kind == "onset" and number > 1 for kind, number in by_model),
        limit_alerts=sorted(LimitAlert(to_us(own.time), own.limits) for _, own in openings if own.limits),
        interventions=interventions,
        shortfalls=Counter(r for score in monitored if score.onset_risk is None for r in score.reasons[:1]),
        input_days=_input_days(history),
        ratings=Counter(state for _, state in rated_states(ratings)),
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
    detector: Mapping[int, Risks],
    every_days: int,
) -> Rows:
    warnings = {(time, alert.polarity) for alert in alerts for time in alert.warnings}
    rows = np.zeros(len(scores), SCORE_FIELDS)
    for row, score in zip(rows, scores, strict=True):
        row["time_us"], row["status"] = to_us(score.time), SCORE_STATUSES.index(score.status)
        row["risk"], row["threshold"] = score.onset_risk, score.alert_threshold
        row["manic"], row["paused"] = score.polarity == "manic", score.paused
        row["opposite_risk"], row["breaches"] = score.opposite_risk, score.breaches
        row["alerted"] = [(score.time, pole) in warnings for pole in POLES]
        row["episode_on_record"] = STATES.index(score.episode_polarity or "euthymic")
        row["states"] = [(score.state_probabilities or {}).get(state, np.nan) for state in STATES]
        row["entropy_nats"] = score.entropy_nats
        own = Risks(score.onset_risk, score.polarity, score.opposite_risk)
        row["detector_risk"], polarity, row["detector_opposite_risk"] = detector.get(to_us(score.time), own)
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
