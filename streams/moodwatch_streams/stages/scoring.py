"""Scores the patients whose time has come, each from what was known at that time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from sqlalchemy import Connection

from moodwatch.events import ActionDue, Departure, OnsetConfirmed, PolicyInput, Score
from moodwatch.features.gaps import gaps_in
from moodwatch.features.week import Week
from moodwatch.models.scorer import Prediction, Scorer
from moodwatch.store.agenda import patients_to_wake, take_wakeups
from moodwatch.store.results import write_scores
from moodwatch.store.snapshots import keep_snapshots
from moodwatch.store.states import read_states, write_states
from moodwatch.times import from_us
from moodwatch_streams.rules import Rules
from moodwatch_streams.stages.forwarding import confirm_onsets, due_actions
from moodwatch_streams.stages.weeks import DueWeek, ScoringState, due_weeks, lasting_records
from moodwatch_streams.switching import DETECTOR, models_in_force

_WEEKS_PER_BATCH = 256


def score_next_patients(
    db: Connection,
    through_us: int,
    model: Scorer,
    rules: Rules,
    now_us: int,
    limit: int,
    lane: int = 0,
    lanes: int = 1,
) -> tuple[list[PolicyInput], bool]:
    """Scores at most `limit` of the lane's patients, and also returns whether more may be waiting."""
    if not (patient_ids := patients_to_wake(db, through_us, limit, lane, lanes)):
        return [], False
    return score_patients(db, patient_ids, through_us, model, rules, now_us), len(patient_ids) == limit


def score_patients(
    db: Connection, patient_ids: Sequence[str], through_us: int, model: Scorer, rules: Rules, now_us: int
) -> list[PolicyInput]:
    """Everything known by `through_us` must be in the store, with its epochs closed."""
    confirmations: list[OnsetConfirmed] = []
    actions: list[ActionDue | Departure] = []
    states = read_states(db, patient_ids, "scoring", ScoringState)

    def wake_each() -> Iterator[DueWeek]:
        for patient_id, state in states.items():
            wakeups = take_wakeups(db, patient_id, through_us)
            records = lasting_records(db, patient_id, through_us)
            if any(wakeup.cause == "onset" for wakeup in wakeups):
                confirmations.extend(confirm_onsets(patient_id, records))
            actions.extend(due_actions(patient_id, records, wakeups))
            yield from due_weeks(db, patient_id, records, wakeups, state, through_us, rules, now_us)

    scores: list[Score] = []
    due, model_at = wake_each(), models_in_force(db, model)
    while batch := list(islice(due, _WEEKS_PER_BATCH)):
        scores += _score(batch, model_at, rules)
        if rules.mode != "replay":
            keep_snapshots(db, (one.week for one in batch))
    write_scores(db, scores)
    write_states(db, "scoring", states)
    in_order: list[Score | ActionDue | Departure] = [*scores, *actions]
    return [*sorted(in_order, key=lambda event: event.time), *confirmations]


def _score(batch: Sequence[DueWeek], model_at: Callable[[int], Scorer], rules: Rules) -> list[Score]:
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
    return DETECTOR if is_barred else model


def _to_score(due: DueWeek, scorer: Scorer, prediction: Prediction | None) -> Score:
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
