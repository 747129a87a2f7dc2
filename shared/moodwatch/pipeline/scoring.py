"""Scores the patients whose time has come, each from what was known at that time.

Drafting reads the store and runs the model, and issuing writes. So no model needs to hold a lock.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from more_itertools import chunked
from sqlalchemy import Connection

from moodwatch.alerts import Fault
from moodwatch.events import SYSTEM, ActionDue, Departure, OnsetConfirmed, PolicyInput, Score
from moodwatch.features import Week, gaps_in, outages_in
from moodwatch.models import Prediction, Scorer
from moodwatch.pipeline.alerting import clear_faults, report_faults
from moodwatch.pipeline.isolation import Isolated, isolate
from moodwatch.pipeline.rules import Rules
from moodwatch.pipeline.switching import DETECTOR, models_in_force
from moodwatch.pipeline.weeks import (
    DueWeek,
    ScoringState,
    confirm_onsets,
    due_actions,
    due_weeks,
    lasting_records,
)
from moodwatch.store import Row, erased_among
from moodwatch.store.data import (
    SnapshotDrafts,
    Wakeup,
    drop_wakeups,
    due_wakeups,
    hold_wakeups,
    lock_states,
    read_records,
    read_scores,
    read_states,
    restart_schedules,
    schedule_wakeups,
    withdraw_scores,
    write_measured_days,
    write_scores,
    write_snapshots,
    write_states,
)
from moodwatch.times import DAY_US, MINUTE_US, SECOND_US, from_us, to_us

_STAGE = "scoring"
_WEEKS_PER_BATCH = 256
_RETRY_US = 5 * MINUTE_US
_UNSCORED = "moodwatch failed to score this patient, so no warning can come. Tell your operator"


@dataclass
class Draft:
    """One patient's due work, done but not yet stored."""

    patient_id: str
    wakeups: list[Wakeup]
    stored_state: str
    state: ScoringState
    scores: list[Score] = field(default_factory=list)
    actions: list[ActionDue | Departure] = field(default_factory=list)
    confirmations: list[OnsetConfirmed] = field(default_factory=list)
    snapshot: Row | None = None
    measured_days: list[Row] = field(default_factory=list)


Drafts = Isolated[str, Draft]  # with the ids of the patients who could not be scored


def draft_scores(
    db: Connection, patient_ids: Sequence[str], through_us: int, model: Scorer, rules: Rules, now_us: int
) -> Drafts:
    """Only reads. Everything known by `through_us` must be in the store, with its epochs closed."""
    work = partial(_draft, db, through_us, models_in_force(db, model), rules, now_us)
    return isolate(_STAGE, patient_ids, work, rules, db)


def issue_scores(db: Connection, drafts: Drafts, through_us: int, rules: Rules) -> list[PolicyInput]:
    """Stores the drafts. One whose patient has changed since is dropped, and what was due stays due."""
    patient_ids = {*drafts.failed, *(draft.patient_id for draft in drafts.results)}
    states = lock_states(db, patient_ids - erased_among(db, patient_ids), _STAGE)
    wakeups = due_wakeups(db, states, through_us)
    current = [
        draft
        for draft in drafts.results
        if (draft.stored_state, draft.wakeups)
        == (states.get(draft.patient_id), wakeups.get(draft.patient_id))
    ]
    issued, unstored = isolate(_STAGE, current, partial(_store, db), rules, db)

    failed = {*drafts.failed, *(draft.patient_id for draft in unstored)} & states.keys()
    if failed:
        write_states(
            db,
            _STAGE,
            {one: _readable(states[one]).model_copy(update={"has_failed": True}) for one in failed},
        )
        hold_wakeups(db, failed, through_us, through_us + _RETRY_US)
        report_faults(db, [Fault(one, "scoring_failed", _UNSCORED) for one in failed], through_us)
    recovered = {draft.patient_id for draft in current if draft.state.has_failed} - failed
    clear_faults(db, recovered, "scoring_failed", through_us)
    return issued


def rewind_scoring(db: Connection, now_us: int) -> int:
    """Returns how many scores it withdrew."""
    states = {}
    for patient_id, body in lock_states(db, restart_schedules(db, now_us), _STAGE).items():
        scores = read_scores(db, patient_id, now_us - DAY_US)
        kept = [score for score in scores if to_us(score.time) <= now_us]
        # The wrong clock may have taken today's score for an old one, which pages nobody, and a limit's page
        # is withdrawn with its score. A fresh score makes up for both.
        is_due = (kept and not kept[-1].live) or any(score.breaches for score in scores[len(kept) :])
        states[patient_id] = ScoringState(
            last_score_us=min(_readable(body).last_score_us, now_us),
            next_scheduled_us=now_us + SECOND_US if is_due else None,
        )
    write_states(db, _STAGE, states)
    return withdraw_scores(db, now_us)


def _draft(
    db: Connection,
    through_us: int,
    model_at: Callable[[int], Scorer],
    rules: Rules,
    now_us: int,
    patient_ids: Sequence[str],
) -> list[Draft]:
    wakeups = due_wakeups(db, patient_ids, through_us)
    drafts = {
        patient_id: Draft(patient_id, wakeups[patient_id], body, ScoringState.model_validate_json(body))
        for patient_id, body in read_states(db, patient_ids, _STAGE).items()
    }

    site_limits = rules.site_limits or read_records(db, SYSTEM, through_us, ["limit_change"])

    def wake_each() -> Iterator[DueWeek]:
        for patient_id, draft in drafts.items():
            records = lasting_records(db, patient_id, through_us)
            if any(wakeup.cause == "onset" for wakeup in draft.wakeups):
                draft.confirmations += confirm_onsets(patient_id, records)
            draft.actions += due_actions(patient_id, records, draft.wakeups)
            yield from due_weeks(
                db,
                patient_id,
                records,
                draft.wakeups,
                draft.state,
                through_us,
                rules,
                now_us,
                site_limits,
                draft.measured_days,
            )

    due, snapshots = wake_each(), SnapshotDrafts(db, patient_ids)
    for batch in chunked(due, _WEEKS_PER_BATCH):
        for score in _score(batch, model_at, rules):
            drafts[score.patient_id].scores.append(score)
        if rules.mode != "replay":
            snapshots.add(one.week for one in batch)
    for patient_id, row in snapshots.rows.items():
        drafts[patient_id].snapshot = row
    return list(drafts.values())


def _store(db: Connection, drafts: Sequence[Draft]) -> list[PolicyInput]:
    drop_wakeups(db, [wakeup for draft in drafts for wakeup in draft.wakeups])
    next_us = {draft.patient_id: draft.state.next_scheduled_us for draft in drafts}
    schedule_wakeups(
        db, [Wakeup(one, due_us, "score") for one, due_us in next_us.items() if due_us is not None]
    )
    write_scores(db, scores := [score for draft in drafts for score in draft.scores])
    write_snapshots(db, [draft.snapshot for draft in drafts if draft.snapshot])
    write_measured_days(db, [row for draft in drafts for row in draft.measured_days])
    write_states(db, _STAGE, {d.patient_id: d.state.model_copy(update={"has_failed": False}) for d in drafts})
    timed: list[Score | ActionDue | Departure] = [*scores, *(one for d in drafts for one in d.actions)]
    return [*sorted(timed, key=lambda event: event.time), *(one for d in drafts for one in d.confirmations)]


def _readable(stored_state: str) -> ScoringState:
    try:
        return ScoringState.model_validate_json(stored_state)
    except ValueError:
        return ScoringState()  # the wake-ups say when the next score is due


def _score(batch: Sequence[DueWeek], model_at: Callable[[int], Scorer], rules: Rules) -> list[Score]:
    weeks_of = defaultdict(list)
    for due in batch:
        weeks_of[_allowed(model_at(due.week.time_us), due.week, rules)].append(due)
    scores = []
    for scorer, weeks in weeks_of.items():
        scored, failed = isolate("the model", weeks, partial(_score_with, scorer), rules)
        # Plain illness must still page, so the detector stands in. The score says so.
        stand_ins = _score_with(DETECTOR, failed)
        scores += [*scored, *(s.model_copy(update={"gaps": (*s.gaps, "model_failed")}) for s in stand_ins)]
    return scores


def _score_with(scorer: Scorer, batch: Sequence[DueWeek]) -> list[Score]:
    weeks = {row: due.week for row, due in enumerate(batch) if due.week.shortfall is None}
    predictions = dict(zip(weeks, scorer.predict(list(weeks.values())), strict=True)) if weeks else {}
    return [_to_score(due, scorer, predictions.get(row)) for row, due in enumerate(batch)]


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
        outages=outages_in(week) or None,
        breaches=due.breaches or None,
        preference=week.profile.preference,
        paused=due.paused,
        live=due.live,
        **outcome,
    )
