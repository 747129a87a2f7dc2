"""Takes back what the policy did on scores that a wrong clock issued early. What people did stands."""

from collections.abc import Iterable
from datetime import datetime

from moodwatch.alerts.lifecycle import RULING_US, Changes, PolicyState, Queue, queue_of
from moodwatch.events import Alert, Step
from moodwatch.times import from_us


def is_ahead(state: PolicyState, now_us: int) -> bool:
    now = from_us(now_us)
    return state.clock_us > now_us or any(_reaches_past(queue.alert, now) for queue in state.queues.values())


def rewind_policy(state: PolicyState, alerts: Iterable[Alert], now_us: int, changes: Changes) -> None:
    """`alerts` are all of the patient's, oldest first."""
    now, before = from_us(now_us), {queue.alert.alert_id: queue for queue in state.queues.values()}
    state.rewinds += 1
    state.last_score_us, state.last_action_us = (
        min(state.last_score_us, now_us),
        min(state.last_action_us, now_us),
    )
    state.run_in_since_us = state.run_in_since_us and min(state.run_in_since_us, now_us)
    state.queues, state.troubles_us = {}, None
    for alert in alerts:
        queue = before.get(alert.alert_id, Queue(alert=alert))
        queue.ruled_until_us = min(queue.ruled_until_us, now_us + RULING_US)
        queue.reported_us = queue.reported_us and min(queue.reported_us, now_us)
        if alert.opened > now:
            state.forget_limits(alert)
        if _reaches_past(alert, now):
            _rewind_alert(queue, now, changes)
        # A withdrawn alert holds back no other.
        if not any(step.cause == "withdrawn" for step in queue.alert.history):
            state.queues[queue_of(alert)] = queue


def _reaches_past(alert: Alert, now: datetime) -> bool:
    return alert.time > now or any(step.time > now for step in alert.history)


def _rewind_alert(queue: Queue, now: datetime, changes: Changes) -> None:
    alert = queue.alert
    is_from_a_score = not (alert.fault or alert.raised_by)
    is_early = alert.time > now
    steps = [_by(now, step) for step in alert.history if is_early or alert.fault or _stands(step, now)]
    changes.amend(
        queue,
        time=min(alert.time, now),
        live_since=alert.live_since and min(alert.live_since, now),
        history=tuple(steps),
        status=steps[-1].status if steps else "open",
    )
    if is_early and is_from_a_score:
        changes.move(queue, Step(status="resolved", time=now, cause="withdrawn"))
    elif alert.status == "resolved" and queue.alert.status != "resolved":
        # Whoever was paged has been told to stand down.
        changes.move(queue, Step(status="open", time=now, cause="returned"))


def _stands(step: Step, now: datetime) -> bool:
    return step.time <= now or step.by is not None or step.cause in ("paused", "discharged")


def _by(now: datetime, step: Step) -> Step:
    if step.time <= now:
        return step
    return step.model_copy(update={"time": now, "until": step.until and now + (step.until - step.time)})
