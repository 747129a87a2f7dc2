"""Turns scores into alerts, actions into their next steps, and confirmed onsets into lead times or misses."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from pydantic import ValidationError
from sqlalchemy import Connection

from moodwatch.alerts import (
    Changes,
    Fault,
    PolicyState,
    Queue,
    Suppression,
    apply_action,
    clear_fault,
    credit_onset,
    is_ahead,
    queue_of,
    report_fault,
    rewind_policy,
    weigh_score,
)
from moodwatch.errors import MoodwatchError
from moodwatch.events import (
    SYSTEM,
    Action,
    ActionDue,
    Alert,
    Departure,
    FaultCause,
    Known,
    OnsetConfirmed,
    PolicyInput,
    Score,
)
from moodwatch.pipeline.isolation import isolate
from moodwatch.pipeline.rules import Rules
from moodwatch.privacy import deidentified
from moodwatch.store import erased_among, holds_patient
from moodwatch.store.care import tell_pager
from moodwatch.store.data import (
    UNCLAIMED,
    Wakeup,
    find_alerts,
    lock_progress,
    lock_states,
    patients_with_state,
    queue_outputs,
    read_alerts,
    read_chart,
    read_onsets,
    read_scores,
    read_states,
    schedule_wakeups,
    write_alerts,
    write_onsets,
    write_records,
    write_states,
    write_suppressions,
)
from moodwatch.times import from_us

_STAGE = "alerting"
_UNWEIGHED = "a score may not have been checked for alerts, so look at the risk yourself. Tell your operator"


def raise_alerts(db: Connection, batch: Iterable[PolicyInput]) -> list[Alert]:
    """Returns each alert as often as it changes. A patient's events must keep the scoring stage's order."""
    by_patient = defaultdict(list)
    for event in batch:
        by_patient[event.patient_id].append(event)
    if not by_patient:
        return []
    states = _lock_states(db, by_patient)
    sent: list[Alert] = []
    suppressed: list[Suppression] = []
    for patient_id, state in states.items():
        changed, confirmations = list[Alert](), []
        for event in by_patient[patient_id]:
            if isinstance(event, OnsetConfirmed):
                confirmations.append(event)
            else:
                changes = (
                    weigh_score(state, event) if isinstance(event, Score) else apply_action(state, event)
                )
                changed += changes.alerts.values()
                suppressed += changes.suppressed
        if confirmations:
            write_alerts(db, changed)
            state.revise(credited := _match_onsets(db, patient_id, confirmations))
            changed += credited
        sent += changed
    write_suppressions(db, suppressed)
    _save(db, states, sent)
    return sent


def raise_alerts_in_isolation(
    db: Connection, batch: Sequence[PolicyInput], rules: Rules, now_us: int
) -> list[Alert]:
    """As `raise_alerts`, but an event that the policy fails on becomes a technical alert for its patient."""
    sent, failed = isolate("alerting", batch, partial(raise_alerts, db), rules, db)
    report_faults(db, [Fault(one.patient_id, "alerting_failed", _UNWEIGHED) for one in failed], now_us)
    # Reporting mends a state that could not be read, so these may now go through.
    return sent + isolate("alerting", failed, partial(raise_alerts, db), rules, db).results


def weigh_stored_scores(db: Connection, patient_ids: Iterable[str], rules: Rules, now_us: int) -> list[Alert]:
    """Makes up for what was lost on its way to the policy. The scorer sends onsets and departures again."""
    sent = []
    for patient_id, body in read_states(db, list(patient_ids), _STAGE).items():
        weighed_us = _mended_state(db, patient_id, body).last_score_us
        unweighed: list[PolicyInput] = [*read_scores(db, patient_id, weighed_us)]
        # In the same transaction, or somebody would be paged for a patient who has since left.
        status = read_chart(db, patient_id, ["enrollment"], now_us).status if unweighed else None
        if status in ("paused", "discharged"):
            unweighed.append(Departure(patient_id=patient_id, time=from_us(now_us), status=status))
        sent += raise_alerts_in_isolation(db, unweighed, rules, now_us)
        schedule_wakeups(db, [Wakeup(patient_id, now_us, cause) for cause in ("onset", "action")])
    return sent


def report_faults(db: Connection, faults: Sequence[Fault], time_us: int) -> None:
    """Any role may call this, and the pager hears of it even while no alerter runs."""
    if not faults:
        return
    with revising_alerts(db, {fault.patient_id for fault in faults}) as (states, changes):
        for fault in faults:
            if state := states.get(fault.patient_id):
                report_fault(state, fault, time_us, changes)


def clear_faults(db: Connection, patient_ids: Collection[str], cause: FaultCause, time_us: int) -> None:
    if not patient_ids:
        return
    with revising_alerts(db, patient_ids) as (states, changes):
        for state in states.values():
            clear_fault(state, cause, time_us, changes)


@contextmanager
def revising_alerts(
    db: Connection, patient_ids: Iterable[str]
) -> Iterator[tuple[dict[str, PolicyState], Changes]]:
    """For changes that no score or action brings. They must work even if a patient's state is damaged."""
    bodies, changes = _lock_bodies(db, patient_ids), Changes()
    states = {patient_id: _mended_state(db, patient_id, body) for patient_id, body in bodies.items()}
    yield states, changes
    _save(db, states, changed := list(changes.alerts.values()))
    queue_outputs(db, "scores", UNCLAIMED, changed)


def rewind_alerts(db: Connection, now_us: int) -> None:
    with revising_alerts(db, patients_with_state(db, _STAGE)) as (states, changes):
        for patient_id, state in states.items():
            if is_ahead(state, now_us):
                rewind_policy(state, read_alerts(db, patient_id), now_us, changes)


def system_state(db: Connection) -> PolicyState:
    return _mended_state(db, SYSTEM, read_states(db, [SYSTEM], _STAGE)[SYSTEM])


def act(db: Connection, action: Action) -> list[Alert]:
    """A clinician's action, which holds from this transaction on. Returns the alerts that it changed."""
    lock_progress(db, "actions", 0)  # an erasure waits for it
    if not holds_patient(db, action.patient_id):
        raise MoodwatchError("there is no such patient")
    changed = take_actions(db, [deidentified(action)])
    if action.alert_id and not changed:
        alert = find_alerts(db, [(action.patient_id, action.alert_id)]).get(action.alert_id)
        if alert is None or alert.status == "resolved":
            raise MoodwatchError("this alert is resolved already" if alert else "there is no such alert")
    return changed


def take_actions(db: Connection, actions: Sequence[Action]) -> list[Alert]:
    """Applies live actions, and keeps those that count as records.

    A score may still be on its way to the policy. So an action is known from just after the last thing
    that the policy has seen, which is where replay must put it to give the same alerts.
    """
    states = _lock_states(db, (action.patient_id for action in actions))
    changed: list[Alert] = []
    taken = []
    for action in actions:
        if state := states.get(action.patient_id):
            last_action_us, known_at_us = state.last_action_us, state.clock_us + 1
            due = ActionDue(patient_id=action.patient_id, time=from_us(known_at_us), action=action)
            if (alerts := apply_action(state, due).alerts) or action.act == "override":
                changed += alerts.values()
                taken.append(Known(action, known_at_us))
            else:
                state.last_action_us = last_action_us
    write_records(db, (known for known in taken if known.event.patient_id != SYSTEM))
    _save(db, states, changed)
    queue_outputs(db, "scores", UNCLAIMED, changed)
    return changed


def _lock_states(db: Connection, patient_ids: Iterable[str]) -> dict[str, PolicyState]:
    bodies = _lock_bodies(db, patient_ids)
    return {patient_id: PolicyState.model_validate_json(body) for patient_id, body in bodies.items()}


def _lock_bodies(db: Connection, patient_ids: Iterable[str]) -> dict[str, str]:
    wanted = set(patient_ids)
    return lock_states(db, wanted - erased_among(db, wanted), _STAGE)


def _mended_state(db: Connection, patient_id: str, body: str) -> PolicyState:
    with suppress(ValidationError):
        return PolicyState.model_validate_json(body)
    with suppress(ValidationError):
        return PolicyState(queues={queue_of(a): Queue(alert=a) for a in read_alerts(db, patient_id)})
    return PolicyState()


def _save(db: Connection, states: dict[str, PolicyState], changed: Sequence[Alert]) -> None:
    write_states(db, _STAGE, states)
    write_alerts(db, changed)
    tell_pager(db, {alert.alert_id: alert for alert in changed}.values())


def _match_onsets(db: Connection, patient_id: str, news: Iterable[OnsetConfirmed]) -> list[Alert]:
    """All are matched anew, since one corrected date can hand an alert from one onset to another."""
    earlier = (match.confirmation for match in read_onsets(db, patient_id))
    onsets = {confirmed.episode_id: confirmed for confirmed in (*earlier, *news)}.values()
    alerts = read_alerts(db, patient_id)
    credited = {alert.alert_id: alert for alert in credit_onset(alerts, *onsets)}
    write_onsets(db, onsets, [credited.get(alert.alert_id, alert) for alert in alerts])
    return list(credited.values())
