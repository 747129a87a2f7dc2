"""What the policy remembers about a patient, how an alert changes, and what an action does to it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import blake2b
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from moodwatch.events import (
    SELF_HARM,
    Action,
    ActionDue,
    Alert,
    AlertKind,
    Breach,
    Departure,
    Direction,
    FaultCause,
    LimitName,
    Preference,
    Score,
    Step,
)
from moodwatch.times import DAY_US, to_us

Restraint = Literal[
    "paused", "in_episode", "already_open", "snoozed", "resolved", "refractory", "limit_passed"
]
# How long a clinician's resolving or overriding holds against scores that are no worse.
RULING_US = 7 * DAY_US


class Suppression(NamedTuple):
    """A score that would have raised an alert."""

    patient_id: str
    time_us: int
    kind: AlertKind
    cause: Restraint
    onset_risk: float | None


class Queue(BaseModel):
    """The latest alert of one kind and polarity, or about one fault."""

    alert: Alert
    # Until then a clinician's word stands: an open alert stays open, and a resolved one is not repeated.
    ruled_until_us: int = 0
    reported_us: int | None = None  # when its fault was last reported, unless that has passed
    risk_beside_limit: float | None = None  # the highest over the threshold in a limit's first week


class Told(BaseModel):
    """A passed limit that needs no new page, as the team was told of it."""

    breach: Breach
    seen_us: int  # the last score at which it was passed


class PolicyState(BaseModel):
    last_score_us: int = -1
    last_action_us: int = -1
    run_in_since_us: int | None = None  # from the first score, until one has a risk
    live: bool = False
    rewinds: int = 0  # how often the timeline has been set back, after a wrong clock
    queues: dict[str, Queue] = {}
    told: list[Told] = []
    troubles_us: dict[str, int] | None = None  # when each trouble with the data was last seen

    @property
    def clock_us(self) -> int:
        """How far the policy has come along the patient's timeline."""
        return max(self.last_score_us, self.last_action_us)

    def open_queues(self) -> list[Queue]:
        return [queue for queue in self.queues.values() if queue.alert.status != "resolved"]

    def forget_limits(self, alert: Alert) -> None:
        """The alert was taken down unanswered, so its limits must page again if they are still passed."""
        self.told = [told for told in self.told if queue_of_breach(told.breach) != queue_of(alert)]

    def new_alert_id(self, patient_id: str, queue: str, time_us: int) -> str:
        """A time that comes round again after a rewind gives a new id, and so a new page."""
        identity = f"{patient_id}\n{queue}\n{time_us}" + "\n" * self.rewinds
        return blake2b(identity.encode(), digest_size=12).hexdigest()

    def new_alert(
        self,
        score: Score,
        kind: AlertKind,
        polarity: Direction | None,
        reasons: tuple[str, ...],
        **fields: Any,
    ) -> Alert:
        alert = Alert(
            alert_id="new",
            patient_id=score.patient_id,
            time=score.time,
            kind=kind,
            polarity=polarity,
            onset_risk=score.onset_risk,
            risk_scale=score.risk_scale,
            reasons=reasons,
            history=(Step(status="open", time=score.time),),
            live=score.live,
            **{"preference": score.preference, **fields},
        )
        alert_id = self.new_alert_id(score.patient_id, queue_of(alert), to_us(score.time))
        return alert.model_copy(update={"alert_id": alert_id})

    def revise(self, alerts: Iterable[Alert]) -> None:
        """Take in changes made elsewhere, so that sending an alert again does not undo them."""
        revised = {alert.alert_id: alert for alert in alerts}
        for queue in self.queues.values():
            queue.alert = revised.get(queue.alert.alert_id, queue.alert)


@dataclass(slots=True)
class Changes:
    alerts: dict[str, Alert] = field(default_factory=dict)  # by id, each as it now stands
    suppressed: list[Suppression] = field(default_factory=list)

    def open(self, state: PolicyState, alert: Alert) -> Queue:
        queue = state.queues[queue_of(alert)] = Queue(alert=alert)
        self.alerts[alert.alert_id] = alert
        return queue

    def replace(self, state: PolicyState, alert: Alert) -> None:
        """Opens the alert, in place of any that is open in its queue."""
        if (queue := state.queues.get(queue_of(alert))) and queue.alert.status != "resolved":
            self.move(queue, Step(status="resolved", time=alert.time, cause="superseded"))
        self.open(state, alert)

    def suppress(self, score: Score, kind: AlertKind, cause: Restraint) -> None:
        self.suppressed.append(
            Suppression(score.patient_id, to_us(score.time), kind, cause, score.onset_risk)
        )

    def restate(self, queue: Queue, **fields: Any) -> None:
        """Gives the alert newer reasons or limits. Its first step keeps those with which it was raised."""
        alert = queue.alert
        if alert.history and not alert.history[0].reasons:
            first = alert.history[0].model_copy(update={"reasons": alert.reasons, "limits": alert.limits})
            fields["history"] = first, *alert.history[1:]
        self.amend(queue, **fields)

    def amend(self, queue: Queue, **fields: Any) -> None:
        self.alerts[queue.alert.alert_id] = queue.alert = queue.alert.model_copy(update=fields)

    def move(self, queue: Queue, step: Step, **fields: Any) -> None:
        """An alert that opens again starts a new round of pages."""
        alert = queue.alert
        paging_round = alert.round + (step.status == "open")
        self.amend(queue, status=step.status, history=(*alert.history, step), round=paging_round, **fields)


def queue_name(kind: AlertKind, subject: Direction | FaultCause | LimitName | None) -> str:
    return f"{kind}/{subject}"


def queue_of(alert: Alert) -> str:
    return queue_name(alert.kind, SELF_HARM if alert.is_emergency else alert.fault or alert.polarity)


def queue_of_breach(breach: Breach) -> str:
    """An answer about self-harm has an alert to itself, so that nothing else can hide or end it."""
    return queue_name("onset", SELF_HARM if breach.limit == SELF_HARM else breach.polarity)


def apply_action(state: PolicyState, event: ActionDue | Departure) -> Changes:
    """An action that does not apply, or that comes a second time, does nothing."""
    changes = Changes()
    if to_us(event.time) < state.clock_us:
        return changes
    state.last_action_us = to_us(event.time)
    if isinstance(event, Departure):
        for queue in state.open_queues():
            if not (event.status == "paused" and queue.alert.is_emergency):
                changes.move(queue, Step(status="resolved", time=event.time, cause=event.status))
                state.forget_limits(queue.alert)
    elif event.action.act == "override":
        _override(state, event.action, changes)
    else:
        for queue in state.queues.values():
            if queue.alert.alert_id == event.action.alert_id:
                _answer(queue, event.action, changes)
    return changes


def may_share(preference: Preference | None, confident: bool) -> bool:
    """A patient who has not been asked is told of no prediction."""
    return preference == "all" or (preference == "confident" and confident)


def keep_current(queue: Queue, score: Score, changes: Changes) -> None:
    """What each score does to an alert that stays open."""
    end_snooze(queue, score.time, changes)
    alert = queue.alert
    if alert.preference != score.preference:
        # Neither a fault in the data nor the patient's own answer is a prediction.
        is_shared = (
            alert.kind == "technical" or alert.is_emergency or may_share(score.preference, alert.confident)
        )
        changes.amend(queue, preference=score.preference, may_share=is_shared)
    if score.live and not alert.live:
        # It was raised on history, so nobody has heard of it, and it still holds.
        changes.amend(queue, live=True, live_since=score.time)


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
    """Either verdict answers a request for review. Neither hides a fault in the data, or an emergency."""
    until_us = to_us(action.time) + RULING_US
    for queue in state.open_queues():
        is_dismissed = queue.alert.kind == "onset" and action.verdict == "not_at_risk"
        if queue.alert.kind == "review" or (is_dismissed and not queue.alert.is_emergency):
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
