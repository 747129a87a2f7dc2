"""What an action does to a patient's alerts. The same state machine as the policy's, with other inputs."""

from datetime import datetime

from moodwatch.alerts.state import Changes, PolicyState, Queue, queue_name
from moodwatch.events import Action, ActionDue, Alert, Departure, Step
from moodwatch.times import DAY_US, to_us

# How long a clinician's resolving or overriding holds against scores that are no worse.
RULING_US = 7 * DAY_US


def apply_action(state: PolicyState, event: ActionDue | Departure) -> Changes:
    """An action that does not apply, or that comes a second time, does nothing."""
    changes = Changes()
    if to_us(event.time) < state.clock_us:
        return changes
    state.last_action_us = to_us(event.time)
    if isinstance(event, Departure):
        for queue in state.open_queues():
            changes.move(queue, Step(status="resolved", time=event.time, cause=event.status))
    elif event.action.act == "override":
        _override(state, event.action, changes)
    else:
        for queue in state.queues.values():
            if queue.alert.alert_id == event.action.alert_id:
                _answer(queue, event.action, changes)
    return changes


def end_snooze(queue: Queue, now: datetime, changes: Changes) -> None:
    until = queue.alert.snoozed_until
    if until and until <= now:
        changes.move(queue, Step(status="open", time=until, cause="snooze_ended"))


def _answer(queue: Queue, action: Action, changes: Changes) -> None:
    alert = queue.alert
    if action.round and (action.round != alert.round or not alert.awaits_answer):
        return
    if alert.status == "resolved":
        # What the policy ended can still be given its outcome.
        if action.act == "resolve" and not (alert.history and alert.history[-1].by):
            changes.move(queue, _step(action, status="resolved", cause=action.outcome))
    elif action.act == "resolve":
        changes.move(queue, _step(action, status="resolved", cause=action.outcome))
        queue.ruled_until_us = to_us(action.time) + RULING_US
    elif action.act == "acknowledge" and alert.status != "acknowledged":
        changes.move(queue, _step(action, status="acknowledged"))
    elif action.act == "snooze":
        step = _step(action, status="snoozed", owner=action.owner, until=action.until)
        if (step,) != alert.history[-1:]:
            changes.move(queue, step)
    elif action.act == "deliver" and alert.status == "open":
        changes.move(queue, _step(action, status="delivered"))
    elif action.act == "wake":
        end_snooze(queue, action.time, changes)


def _override(state: PolicyState, action: Action, changes: Changes) -> None:
    """Either verdict answers a request for review. Neither hides a fault in the data."""
    until_us = to_us(action.time) + RULING_US
    for queue in state.open_queues():
        if queue.alert.kind == "review" or (queue.alert.kind == "onset" and action.verdict == "not_at_risk"):
            changes.move(queue, _step(action, status="resolved", cause="overridden"))
            queue.ruled_until_us = until_us
    if action.verdict == "not_at_risk":
        return
    step = _step(action, status="acknowledged", cause="overridden")
    onset = state.queues.get(name := queue_name("onset", action.polarity))
    if onset is None or onset.alert.status == "resolved":
        alert = Alert(
            alert_id=state.new_alert_id(action.patient_id, name, to_us(action.time)),
            patient_id=action.patient_id,
            time=action.time,
            kind="onset",
            polarity=action.polarity,
            risk_scale="ranking",
            reasons=("a clinician judges this patient to be at risk",),
            status="acknowledged",
            history=(step,),
            raised_by=action.by,
            live=state.live,
        )
        onset = changes.open(state, alert)
    elif (step,) != onset.alert.history[-1:]:
        changes.move(onset, step)
    onset.ruled_until_us = until_us


def _step(action: Action, **fields: object) -> Step:
    return Step.model_validate({"time": action.time, "by": action.by, "note": action.note, **fields})
