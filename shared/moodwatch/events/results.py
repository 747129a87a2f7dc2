"""What moodwatch says about a patient or about itself, and what people and the pager do about it."""

import datetime as dt
from datetime import datetime, timedelta
from typing import Annotated, ClassVar, Literal, NamedTuple, Self, get_args

from pydantic import Field, model_validator

from moodwatch.events.base import (
    Comment,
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
from moodwatch.events.limits import SELF_HARM, LimitName
from moodwatch.events.scales import Direction

Share = Annotated[float, Field(ge=0, le=1)]
AlertKind = Literal["onset", "review", "technical"]
# Why a score is a technical alert.
Gap = Literal[
    "run_in",
    "not_worn",
    "silent_device",
    "missed_self_reports",
    "no_data",
    "thin_data",
    "model_failed",
    "narrow_scale",
    "no_nights",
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


class Breach(Result):
    """A safety limit that a patient has passed."""

    limit: LimitName
    polarity: Direction
    reason: str
    rated: Time | None = None  # when the rating was made, if it is one that passed the limit
    points: float | None = None  # the latest rating on that scale, or the middle of the latest values

    @property
    def subject(self) -> tuple[object, ...]:
        """What makes it the same breach from one score to the next. An answer or a rise is its own."""
        is_one_rating = self.limit in ("rating_rise", SELF_HARM)
        return self.limit, self.polarity, *((self.rated, self.points) if is_one_rating else ())


class Outage(Result):
    """A source of data that is overdue."""

    source: Literal["wristband", "summary", "self_report"]
    last_day: dt.date  # with data
    habitual: bool = False  # it has lately been overdue and come back, and may again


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
    # Of the other polarity, from a model that weighs both.
    opposite_risk: Share | None = None
    opposite_reasons: tuple[str, ...] | None = None
    breaches: tuple[Breach, ...] | None = None
    # How much lower a trained model puts the risk without each group of inputs, largest first.
    influences: dict[str, float] | None = None
    episode_polarity: Polarity | None = None  # of an episode that touches the scored week
    silent: bool = False  # nothing usable has come for days
    gaps: tuple[Gap, ...] = ()  # usual sources of data that have stopped
    outages: tuple[Outage, ...] | None = None  # which, and when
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
    # With which a score opened it. The first step has these only once the alert itself says something newer.
    onset_risk: Share | None = None
    reasons: tuple[str, ...] | None = None
    limits: tuple[LimitName, ...] | None = None


class Opening(NamedTuple):
    """One time that an alert was raised, or opened again by a score."""

    time: datetime
    round: int
    onset_risk: float | None
    reasons: tuple[str, ...]
    limits: tuple[LimitName, ...]  # that opened it; none if the model did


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
    reasons: tuple[str, ...]  # as of its latest opening
    limits: tuple[LimitName, ...] | None = None  # the safety limits that raised it, or have since been passed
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
        return self.is_emergency or self.is_switch or any(step.cause == "worsened" for step in self.history)

    @property
    def is_emergency(self) -> bool:
        """It waits for nobody's working hours."""
        return SELF_HARM in (self.limits or ())

    @property
    def openings(self) -> list[Opening]:
        """Each time that a score opened it, and so paged."""
        first = self.history[0] if self.history and self.history[0].reasons else self
        found = [Opening(self.time, 1, self.onset_risk, first.reasons or (), first.limits or ())]
        reopened = (step for step in self.history[1:] if step.status == "open")
        for number, step in enumerate(reopened, 2):
            if step.reasons or step.onset_risk is not None:
                reasons = step.reasons or found[0].reasons
                found.append(Opening(step.time, number, step.onset_risk, reasons, step.limits or ()))
        return found

    @property
    def warnings(self) -> list[datetime]:
        """When the model opened an onset alert. A limit notices an episode, and does not foresee it."""
        is_models = self.kind == "onset" and not self.raised_by
        return [opening.time for opening in self.openings if is_models and not opening.limits]

    @property
    def opened(self) -> datetime:
        return self.openings[-1].time

    @property
    def paged_risk(self) -> float | None:
        """The risk with which it last opened."""
        return self.openings[-1].onset_risk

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
