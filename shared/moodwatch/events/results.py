"""What moodwatch says about a patient or about itself, and what people and the pager do about it."""

from datetime import datetime, timedelta
from typing import Annotated, ClassVar, Literal, Self, get_args

from pydantic import Field, StringConstraints, model_validator

from moodwatch.events.base import (
    Event,
    EventSpec,
    KeyedEvent,
    MoodState,
    Name,
    Polarity,
    Preference,
    RecordSpec,
    Result,
    Time,
)

Share = Annotated[float, Field(ge=0, le=1)]
Direction = Literal["depressive", "manic"]
AlertKind = Literal["onset", "review", "technical"]
# Why a score is a technical alert.
Gap = Literal[
    "run_in", "not_worn", "silent_device", "missed_self_reports", "no_data", "thin_data", "model_failed"
]
# What moodwatch itself can fail at: for one patient, and for everybody.
PatientFault = Literal["storing_failed", "cleaning_failed", "scoring_failed", "alerting_failed"]
SystemFault = Literal["late_scores", "lost_records", "clock_step", "model_not_loaded"]
FaultCause = Literal[PatientFault, SystemFault]
Status = Literal["open", "delivered", "acknowledged", "snoozed", "resolved"]
# How a clinician ends an alert, how the policy does, and why one opens again.
Outcome = Literal[
    "episode_confirmed", "care_adjusted", "no_action_needed", "false_alarm", "data_restored", "unreachable"
]
Ending = Literal[
    "passed", "stale", "episode_recorded", "superseded", "paused", "discharged", "overridden", "withdrawn"
]
Reopening = Literal["worsened", "switch", "snooze_ended", "returned"]
Comment = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]

SYSTEM = "(moodwatch)"  # stands in for a patient when the trouble is everybody's

_FAULTS: tuple[FaultCause, ...] = get_args(FaultCause)
LONGEST_SNOOZE = timedelta(days=14)

_NEEDS = {
    "acknowledge": ("by", "alert_id"),
    "snooze": ("by", "alert_id", "owner", "note", "until"),
    "resolve": ("by", "alert_id", "outcome"),
    "override": ("by", "score_time", "verdict", "note"),
    "deliver": ("by", "alert_id", "round"),
    "wake": ("alert_id",),
}


class Tick(Result):
    """Proves that time has passed on a partition, even when no patient sends anything."""

    spec: ClassVar[EventSpec] = EventSpec(topic="clock")

    type: Literal["tick"] = "tick"
    version: Literal[1] = 1


class Rejection(Result):
    """Says that a record was set aside. The record itself waits in the store under `rejection_id`."""

    spec: ClassVar[EventSpec] = EventSpec(topic="rejected")

    type: Literal["rejection"] = "rejection"
    version: Literal[1] = 1
    rejection_id: str
    time: Time
    topic: str
    patient_id: str | None = None
    reason: str


class Score(Event, Result):
    spec = EventSpec(topic="scores")

    type: Literal["score"] = "score"
    time: Time
    status: Literal["scored", "review", "insufficient_data"]
    scorer: Name
    onset_risk: Share | None = None
    # The detector's risk only orders weeks; a trained model's is a probability.
    risk_scale: Literal["ranking", "probability"]
    alert_threshold: Share
    onset_risk_sd: float | None = None
    polarity: Direction | None = None
    state_probabilities: dict[MoodState, Share] | None = None
    entropy_nats: float | None = None
    reasons: tuple[str, ...] = ()
    # How much lower a trained model puts the risk without each group of inputs, largest first.
    influences: dict[str, float] | None = None
    episode_polarity: Polarity | None = None  # of an episode that touches the scored week
    silent: bool = False  # nothing usable has come for days
    gaps: tuple[Gap, ...] = ()  # usual sources of data that have stopped
    preference: Preference | None = None
    paused: bool = False  # raises no alert
    trained_on_simulated: bool = False
    live: bool = False  # false for history, which pages nobody


class OnsetConfirmed(Event, Result):
    """Tells the alert policy of an onset, in order with the patient's scores."""

    spec = EventSpec(topic="scores")

    type: Literal["onset_confirmed"] = "onset_confirmed"
    episode_id: Name
    onset: Time
    polarity: Polarity
    withdrawn: bool | None = None


class Step(Result):
    """One entry in an alert's history."""

    status: Status
    time: Time
    by: Name | None = None  # a clinician, or the member or route that a page reached; None is the policy
    cause: Outcome | Ending | Reopening | None = None
    note: Annotated[Comment | None, Field(repr=False)] = None
    owner: Name | None = None  # of a snooze
    until: Time | None = None
    onset_risk: Share | None = None  # that opened it again


class Alert(Event, Result):
    """Sent when raised, and again, whole and under the same id, whenever it changes."""

    spec = EventSpec(topic="alerts")

    type: Literal["alert"] = "alert"
    alert_id: Name
    time: Time
    kind: AlertKind
    polarity: Direction | None = None
    onset_risk: Share | None = None
    risk_scale: Literal["ranking", "probability"]
    reasons: tuple[str, ...]
    live: bool = False
    live_since: Time | None = None  # if it was raised on history, when nobody could hear of it
    episode_id: Name | None = None
    onset: Time | None = None
    lead_time_days: float | None = None
    status: Status = "open"
    history: tuple[Step, ...] = ()
    round: int = 1  # one more each time that it opens again
    causes: tuple[Gap | FaultCause, ...] = ()  # of a technical alert
    is_switch: bool = False  # from depression towards mania
    raised_by: Name | None = None  # a clinician, against the model
    preference: Preference | None = None
    confident: bool = False
    may_share: bool = False  # with the patient

    @property
    def pages(self) -> bool:
        """That a new patient has no baseline yet is in the queue, but is nothing to call anybody about."""
        return self.live and self.causes != ("run_in",)

    @property
    def fault(self) -> FaultCause | None:
        """What moodwatch itself failed at, if that is what the alert is about."""
        return next((fault for fault in _FAULTS if fault in self.causes), None) if self.causes else None

    @property
    def awaits_answer(self) -> bool:
        return self.status in ("open", "delivered")

    @property
    def is_urgent(self) -> bool:
        return self.is_switch or any(step.cause == "worsened" for step in self.history)

    @property
    def openings(self) -> tuple[datetime, ...]:
        """Each time that a score opened it, and so paged."""
        return (self.time, *(step.time for step in self.history if step.onset_risk is not None))

    @property
    def opened(self) -> datetime:
        return self.openings[-1]

    @property
    def paged_risk(self) -> float | None:
        """The risk with which it last opened."""
        risks = (step.onset_risk for step in reversed(self.history) if step.onset_risk is not None)
        return next(risks, self.onset_risk)

    @property
    def snoozed_until(self) -> datetime | None:
        return self.history[-1].until if self.status == "snoozed" else None


class Action(KeyedEvent):
    spec = RecordSpec(
        topic="clinical",
        table="actions.csv",
        key=("time", "act", "alert_id", "score_time"),
        waits_for_its_time=False,
        starts_monitoring=False,
    )

    type: Literal["action"] = "action"
    time: Time
    act: Literal["acknowledge", "snooze", "resolve", "override", "deliver", "wake"]
    by: Name | None = None
    alert_id: Name | None = None
    # An answer to one page counts only while that page still waits for one.
    round: Annotated[int, Field(ge=1)] | None = None
    note: Comment | None = None
    owner: Name | None = None
    until: Time | None = None
    outcome: Outcome | None = None
    score_time: Time | None = None
    verdict: Literal["at_risk", "not_at_risk"] | None = None
    polarity: Direction | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        needs = (*_NEEDS[self.act], *(["polarity"] if self.verdict == "at_risk" else []))
        if missing := [name for name in needs if getattr(self, name) is None]:
            raise ValueError(f"to {self.act}, give {' and '.join(missing)}")
        if self.until and not self.time < self.until <= self.time + LONGEST_SNOOZE:
            raise ValueError(f"a snooze must end within the next {LONGEST_SNOOZE.days} days")
        return self


class ActionDue(Event, Result):
    """Hands the alert policy an action from history, in order with the patient's scores."""

    spec = EventSpec(topic="scores")

    type: Literal["action_due"] = "action_due"
    time: Time  # the action's `known_at`
    action: Action


class Departure(Event, Result):
    """Tells the alert policy of a pause or a discharge, in order with the patient's scores."""

    spec = EventSpec(topic="scores")

    type: Literal["departure"] = "departure"
    time: Time
    status: Literal["paused", "discharged"]


PolicyInput = Score | OnsetConfirmed | ActionDue | Departure
