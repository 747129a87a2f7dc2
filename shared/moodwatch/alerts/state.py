"""What the policy remembers about a patient, and the one way in which an alert changes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from moodwatch.events import Alert, AlertKind, Direction, FaultCause, Step

Restraint = Literal["paused", "in_episode", "already_open", "snoozed", "resolved", "refractory"]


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


class PolicyState(BaseModel):
    last_score_us: int = -1
    last_action_us: int = -1
    run_in_since_us: int | None = None  # from the first score, until one has a risk
    live: bool = False
    rewinds: int = 0  # how often the timeline has been set back, after a wrong clock
    queues: dict[str, Queue] = {}

    @property
    def clock_us(self) -> int:
        """How far the policy has come along the patient's timeline."""
        return max(self.last_score_us, self.last_action_us)

    def open_queues(self) -> list[Queue]:
        return [queue for queue in self.queues.values() if queue.alert.status != "resolved"]

    def new_alert_id(self, patient_id: str, queue: str, time_us: int) -> str:
        """A time that comes round again after a rewind gives a new id, and so a new page."""
        identity = f"{patient_id}\n{queue}\n{time_us}" + "\n" * self.rewinds
        return blake2b(identity.encode(), digest_size=12).hexdigest()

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

    def amend(self, queue: Queue, **fields: Any) -> None:
        self.alerts[queue.alert.alert_id] = queue.alert = queue.alert.model_copy(update=fields)

    def move(self, queue: Queue, step: Step, **fields: Any) -> None:
        """An alert that opens again starts a new round of pages."""
        alert = queue.alert
        paging_round = alert.round + (step.status == "open")
        self.amend(queue, status=step.status, history=(*alert.history, step), round=paging_round, **fields)


def queue_name(kind: AlertKind, subject: Direction | FaultCause | None) -> str:
    return f"{kind}/{subject}"


def queue_of(alert: Alert) -> str:
    return queue_name(alert.kind, alert.fault or alert.polarity)
