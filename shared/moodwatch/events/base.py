"""What all events share."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Literal, Self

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
_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=UTC) for year in (EARLIEST_YEAR, LATEST_YEAR))


def _in_utc(moment: datetime) -> datetime:
    """The limits are instants, so that a time that is accepted is accepted again in UTC."""
    if not _EARLIEST <= moment < _LATEST:
        raise ValueError(f"the year must be from {EARLIEST_YEAR} to {LATEST_YEAR - 1}, in UTC")
    return moment.astimezone(UTC)


Time = Annotated[AwareDatetime, AfterValidator(_in_utc)]
Name = Annotated[str, StringConstraints(min_length=1, max_length=128, pattern=r"^[^\x00-\x1f]+$")]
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


class Model(BaseModel):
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


class Result(Model):
    """What moodwatch itself says. A consumer passes over the fields that a later release has added."""

    model_config = ConfigDict(extra="ignore")


class Event(Model):
    version: Literal[1] = 1
    patient_id: Name
