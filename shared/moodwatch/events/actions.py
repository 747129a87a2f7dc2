"""What people, and the pager, do about a result. Only moodwatch's own services may issue these."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from moodwatch.events.base import Event, EventSpec, KeyedEvent, Name, RecordSpec, Result, Time
from moodwatch.events.results import Comment, Direction, OnsetConfirmed, Outcome, Score

LONGEST_SNOOZE = timedelta(days=14)

_NEEDS = {
    "acknowledge": ("by", "alert_id"),
    "snooze": ("by", "alert_id", "owner", "note", "until"),
    "resolve": ("by", "alert_id", "outcome"),
    "override": ("by", "score_time", "verdict", "note"),
    "deliver": ("by", "alert_id", "round"),
    "wake": ("alert_id",),
}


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
