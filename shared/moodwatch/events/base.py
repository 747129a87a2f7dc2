"""What all events share, and what each type of event declares about itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from operator import attrgetter
from typing import Annotated, ClassVar, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    TypeAdapter,
    ValidationError,
)

from moodwatch.errors import MoodwatchError, describe_invalid
from moodwatch.times import EARLIEST_YEAR, LATEST_YEAR, zone_named

VERSION = 1
# Every topic is keyed by patient.
Topic = Literal["sensors", "ema", "clinical", "clock", "epochs", "scores", "alerts", "rejected"]
TOPICS: tuple[Topic, ...] = get_args(Topic)
INPUT_TOPICS: tuple[Topic, ...] = ("sensors", "ema", "clinical")
_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=UTC) for year in (EARLIEST_YEAR, LATEST_YEAR))


def _in_utc(moment: datetime) -> datetime:
    """The limits are instants, so that a time that is accepted is accepted again in UTC."""
    if not _EARLIEST <= moment < _LATEST:
        raise ValueError(f"the year must be from {EARLIEST_YEAR} to {LATEST_YEAR - 1}, in UTC")
    return moment.astimezone(UTC)


Time = Annotated[AwareDatetime, AfterValidator(_in_utc)]
Name = Annotated[str, StringConstraints(min_length=1, max_length=128, pattern=r"^[^\x00-\x1f]+$")]
Comment = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
ZoneName = Annotated[str, AfterValidator(lambda name: zone_named(name).key)]
# Which predictions a patient wants to hear of.
Preference = Literal["all", "none", "confident"]
Polarity = Literal["depressive", "hypomanic", "manic", "mixed"]
MoodState = Literal["euthymic", "depressive", "hypomanic", "manic", "mixed"]
Ymrs = Annotated[float, Field(ge=0, le=60)]
Hamd = Annotated[float, Field(ge=0, le=76)]
_NAME: TypeAdapter[str] = TypeAdapter(Name)


def is_name(text: str) -> bool:
    try:
        _NAME.validate_python(text)
    except ValidationError:
        return False
    return True


@dataclass(frozen=True, kw_only=True)
class EventSpec:
    topic: Topic


@dataclass(frozen=True, kw_only=True)
class InputSpec(EventSpec):
    # Scoring starts with the first such input. Episodes and notes may reach back years before any monitoring.
    starts_monitoring: bool


@dataclass(frozen=True, kw_only=True)
class RecordSpec(InputSpec):
    key: tuple[str, ...]  # a later record that agrees in these fields corrects an earlier one
    # Whether one that is dated after its arrival, as by a fast clock, is used only from its `time`.
    waits_for_its_time: bool
    table: str  # its file in a study
    dated_by: str = "time"  # the column from which a row is known, unless the row says otherwise
    hindsight: tuple[str, ...] = ()  # the columns that are known only from the row's `end`

    @cached_property
    def key_of(self) -> Callable[[object], object]:
        return attrgetter(*self.key) if self.key else lambda _: None


class StrictModel(BaseModel):
    # Errors leave out the offending value, because they reach logs.
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        hide_input_in_errors=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )

    @classmethod
    def checked(cls, fields: Mapping[str, object]) -> Self:
        """From what a person typed, with an error that is meant for them."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise MoodwatchError(describe_invalid(error.errors())) from None


class Result(StrictModel):
    """What moodwatch itself says. A consumer passes over the fields that a later release has added."""

    model_config = ConfigDict(extra="ignore")


class Event(StrictModel):
    spec: ClassVar[EventSpec]

    version: Literal[1] = 1
    patient_id: Name


class KeyedEvent(Event):
    spec: ClassVar[RecordSpec]

    @property
    def key(self) -> object:
        return self.spec.key_of(self)
