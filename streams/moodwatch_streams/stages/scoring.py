"""Scores the patients whose time has come, each from what was known at that time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from pydantic import BaseModel
from sqlalchemy import Connection

from moodwatch.epochs import Epochs
from moodwatch.events import (
    Action,
    ActionDue,
    Departure,
    Enrollment,
    Known,
    OnsetConfirmed,
    PolicyInput,
    Profile,
    Record,
    Score,
    ZoneChange,
)
from moodwatch.features.builder import WeekBuilder, epoch_spans_needed_us
from moodwatch.features.chart import Chart, latest_episodes
from moodwatch.features.gaps import gaps_in
from moodwatch.features.history import History
from moodwatch.features.week import Week
from moodwatch.models.detector import Detector
from moodwatch.models.scorer import Prediction, Scorer
from moodwatch.store.agenda import Wakeup, schedule_wakeups, take_wakeups
from moodwatch.store.epochs import read_epochs
from moodwatch.store.records import read_records
from moodwatch.store.results import write_scores
from moodwatch.store.snapshots import keep_snapshots
from moodwatch.store.states import read_states, write_states
from moodwatch.times import from_us
from moodwatch_streams.rules import Rules, Schedule
from moodwatch_streams.stages.lateness import week_has_changed
from moodwatch_streams.switching import models_in_force

_WEEKS_PER_BATCH = 256
_DETECTOR = Detector()


class _State(BaseModel):
    next_scheduled_us: int | None = None
    last_score_us: int = 0


@dataclass(frozen=True)
class _Due:
    week: Week
    live: bool
    paused: bool


def score_patients(
    db: Connection, patient_ids: Sequence[str], through_us: int, model: Scorer, rules: Rules, now_us: int
) -> list[PolicyInput]:
    """Everything known by `through_us` must be in the store, with its epochs closed."""
    confirmations: list[OnsetConfirmed] = []
    actions: list[ActionDue | Departure] = []
    states = read_states(db, patient_ids, "scoring", _State)

    def due_weeks() -> Iterator[_Due]:
        for patient_id, state in states.items():
            wakeups = take_wakeups(db, patient_id, through_us)
            records = read_records(db, patient_id, through_us)
            if any(wakeup.cause == "onset" for wakeup in wakeups):
                confirmations.extend(confirm_onsets(patient_id, records))
            actions.extend(_actions(patient_id, records, wakeups))
            yield from _weeks(db, patient_id, records, wakeups, state, through_us, rules, now_us)

    scores: list[Score] = []
    due, model_at = due_weeks(), models_in_force(db, model)
    while batch := list(islice(due, _WEEKS_PER_BATCH)):
        scores += _score(batch, model_at, rules)
        if rules.mode != "replay":
            keep_snapshots(db, (one.week for one in batch))
    write_scores(db, scores)
    write_states(db, "scoring", states)
    in_order: list[Score | ActionDue | Departure] = [*scores, *actions]
    return [*sorted(in_order, key=lambda event: event.time), *confirmations]


def confirm_onsets(patient_id: str, records: Sequence[Known[Record]]) -> list[OnsetConfirmed]:
    """One for each episode, as it stands after all of the records."""
    return [
        OnsetConfirmed(
            patient_id=patient_id,
            episode_id=episode.episode_id,
            onset=episode.start,
            polarity=episode.polarity,
        )
        for episode in latest_episodes(patient_id, records)
    ]


def _actions(
    patient_id: str, records: Sequence[Known[Record]], wakeups: Sequence[Wakeup]
) -> Iterator[ActionDue | Departure]:
    """Pauses and discharges, and the actions in a history. Live actions go straight to the policy."""
    if not (times_us := [wakeup.due_us for wakeup in wakeups if wakeup.cause == "action"]):
        return
    chart = Chart(patient_id, (known for known in records if isinstance(known.event, Enrollment)))
    for time_us in times_us:
        chart.advance(time_us)
        for enrollment in chart.all_of(Enrollment):
            if enrollment.status != "active":
                yield Departure(patient_id=patient_id, time=from_us(time_us), status=enrollment.status)
    due_us = set(times_us)
    taken = [
        (k.known_at_us, k.event) for k in records if isinstance(k.event, Action) and k.known_at_us in due_us
    ]
    for known_at_us, action in sorted(taken, key=lambda pair: (pair[0], pair[1].time)):
        yield ActionDue(patient_id=patient_id, time=from_us(known_at_us), action=action)


def _weeks(
    db: Connection,
    patient_id: str,
    records: Sequence[Known[Record]],
    wakeups: Sequence[Wakeup],
    state: _State,
    through_us: int,
    rules: Rules,
    now_us: int,
) -> Iterator[_Due]:
    standing = [known for known in records if isinstance(known.event, Profile | ZoneChange | Enrollment)]
    scheduled_us = set(
        _scheduled_times_us(state, Chart(patient_id, standing), wakeups, through_us, rules.schedule)
    )
    if state.next_scheduled_us is None:
        return
    schedule_wakeups(db, [Wakeup(patient_id, state.next_scheduled_us, "score")])
    rechecks_us = {w.due_us for w in wakeups if w.cause == "late_data" and w.due_us > state.last_score_us}
    if not (times_us := sorted(scheduled_us | rechecks_us)):
        return

    parts = [
        read_epochs(db, patient_id, *span_us)
        for span_us in epoch_spans_needed_us(patient_id, records, times_us)
    ]
    epochs, known_at_us = zip(*parts, strict=True)
    history = History(patient_id, records, Epochs.joined(epochs), np.concatenate(known_at_us))
    builder, chart = WeekBuilder(history), Chart(patient_id, standing)
    # After an outage every missed score is made up, but only those since the latest scheduled one page.
    is_current = rules.mode == "live" and state.next_scheduled_us > now_us
    live_from_us = max(scheduled_us, default=0)
    for time_us in times_us:
        chart.advance(time_us)
        is_wanted = time_us in scheduled_us or week_has_changed(
            history, state.last_score_us, time_us, chart.profile.zone
        )
        if is_wanted and chart.status != "discharged":
            state.last_score_us = time_us
            yield _Due(
                builder.week_at(time_us), is_current and time_us >= live_from_us, chart.status == "paused"
            )


def _scheduled_times_us(
    state: _State, chart: Chart, wakeups: Sequence[Wakeup], through_us: int, schedule: Schedule
) -> Iterator[int]:
    first_input_us = min((wakeup.due_us for wakeup in wakeups if wakeup.cause == "score"), default=None)
    if state.next_scheduled_us is None and first_input_us is not None:
        chart.advance(first_input_us)
        state.next_scheduled_us = schedule.first_from_us(first_input_us, chart.profile.zone)
    while state.next_scheduled_us is not None and state.next_scheduled_us <= through_us:
        yield state.next_scheduled_us
        chart.advance(state.next_scheduled_us)
        state.next_scheduled_us = schedule.next_after_us(state.next_scheduled_us, chart.profile.zone)


def _score(batch: Sequence[_Due], model_at: Callable[[int], Scorer], rules: Rules) -> list[Score]:
    scorers = [_allowed(model_at(due.week.time_us), due.week, rules) for due in batch]
    rows_of = defaultdict(list)
    for row, due in enumerate(batch):
        if due.week.shortfall is None:
            rows_of[scorers[row]].append(row)
    predictions: dict[int, Prediction] = {}
    for scorer, rows in rows_of.items():
        predictions.update(zip(rows, scorer.predict([batch[row].week for row in rows]), strict=True))
    return [_to_score(due, scorers[row], predictions.get(row)) for row, due in enumerate(batch)]


def _allowed(model: Scorer, week: Week, rules: Rules) -> Scorer:
    is_barred = model.info.trained_on_simulated and rules.mode != "replay" and not week.profile.simulated
    return _DETECTOR if is_barred else model


def _to_score(due: _Due, scorer: Scorer, prediction: Prediction | None) -> Score:
    week, episode = due.week, due.week.current_episode
    outcome: dict[str, Any]
    if prediction is None:
        outcome = {"status": "insufficient_data", "reasons": (week.shortfall,)}
    else:
        outcome = dict(vars(prediction))
        outcome["status"] = "review" if outcome.pop("abstained") else "scored"
    return Score(
        patient_id=week.profile.patient_id,
        time=from_us(week.time_us),
        scorer=scorer.info.name,
        risk_scale=scorer.info.risk_scale,
        alert_threshold=scorer.info.alert_threshold,
        trained_on_simulated=scorer.info.trained_on_simulated,
        episode_polarity=episode.polarity if episode else None,
        silent=week.is_silent,
        gaps=gaps_in(week),
        preference=week.profile.preference,
        paused=due.paused,
        live=due.live,
        **outcome,
    )
