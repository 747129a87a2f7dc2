"""The safety limits, their defaults, and the record that changes one. See docs/reference/safety-limits.md."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, Self, cast

from pydantic import model_validator

from moodwatch.events.base import Comment, KeyedEvent, Name, RecordSpec, Time
from moodwatch.events.scales import SCALES

LimitName = Literal[
    "short_sleep",
    "low_mood",
    "high_mood",
    "depressive",
    "manic",
    "irritability",
    "ymrs",
    "asrm",
    "hamd",
    "madrs",
    "qids",
    "phq9",
    "phq8",
    "phq9_item9",
    "sleep_change",
    "activity_change",
    "self_report_rise",
    "rating_rise",
]
SELF_HARM: LimitName = "phq9_item9"
# The value of each limit that is switched on.
Limits = dict[LimitName, float]


class Limit(NamedTuple):
    meaning: str  # holds `{value}`
    default: float
    lowest: float
    highest: float

    def tell(self, value: float) -> str:
        return self.meaning.format(value=f"{value:g}")


LIMITS: dict[LimitName, Limit] = {
    "short_sleep": Limit("nights in a row with {value} h of sleep or less", 3, 0, 6),
    "low_mood": Limit("mood stays at {value} or less", 17, 0, 49),
    "high_mood": Limit("mood and energy stay at {value} or more", 83, 51, 100),
    "depressive": Limit("depressive symptoms stay at {value} or more", 75, 20, 100),
    "manic": Limit("manic symptoms stay at {value} or more", 75, 20, 100),
    "irritability": Limit("irritability stays at {value} or more", 83, 20, 100),
    **{
        cast(LimitName, name): Limit(scale.title + " of {value} or more", scale.severe, 1, scale.top)
        for name, scale in SCALES.items()
    },
    SELF_HARM: Limit("PHQ-9 item 9, on death or self-harm, of {value} or more", 1, 1, 3),
    "sleep_change": Limit("within an episode, sleep worsens by {value} h or more", 3, 1, 12),
    "activity_change": Limit(
        "within an episode, activity worsens by a factor of {value} or more", 2.5, 1.5, 10
    ),
    "self_report_rise": Limit(
        "within an episode, a self-report worsens by {value} points or more", 33, 10, 100
    ),
    "rating_rise": Limit("within an episode, a rating rises by {value}% of its scale or more", 20, 5, 100),
}


class LimitChange(KeyedEvent):
    """Sets one limit for a patient, or for the site. With neither `value` nor `off`, it undoes the last."""

    spec = RecordSpec(
        topic="clinical",
        table="limit_changes.csv",
        key=("time", "limit"),
        waits_for_its_time=True,
        starts_monitoring=False,
    )

    type: Literal["limit_change"] = "limit_change"
    time: Time
    limit: LimitName
    value: float | None = None
    off: bool | None = None
    by: Name
    note: Comment  # the reason

    @model_validator(mode="after")
    def _is_in_range(self) -> Self:
        limit = LIMITS[self.limit]
        if self.value is not None and self.off:
            raise ValueError("give a value or switch the limit off, not both")
        if self.value is not None and not limit.lowest <= self.value <= limit.highest:
            raise ValueError(f"{self.limit} must be from {limit.lowest:g} to {limit.highest:g}")
        return self

    @property
    def is_reset(self) -> bool:
        return self.value is None and not self.off


def standing_changes(changes: Iterable[LimitChange]) -> dict[LimitName, LimitChange]:
    """The latest change of each limit, unless it only undoes an earlier one."""
    latest = {change.limit: change for change in sorted(changes, key=lambda change: change.time)}
    return {name: change for name, change in latest.items() if not change.is_reset}


def limits_in_force(site: Iterable[LimitChange] = (), patient: Iterable[LimitChange] = ()) -> Limits:
    """A patient's own limit comes before the site's, and the site's before the default."""
    changes = standing_changes(site) | standing_changes(patient)
    values = {name: changes[name].value if name in changes else own.default for name, own in LIMITS.items()}
    return {name: value for name, value in values.items() if value is not None}
