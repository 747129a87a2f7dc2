"""What phones and clinics say about a patient. A later record with the same `key` corrects an earlier one."""

import datetime as dt
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator

from moodwatch.events.actions import Action
from moodwatch.events.admissions import Admission
from moodwatch.events.base import (
    Event,
    Hamd,
    MoodState,
    Name,
    Polarity,
    Preference,
    Time,
    Ymrs,
    ZoneName,
)
from moodwatch.times import DAY_US, EARLIEST_YEAR, LATEST_YEAR

SELF_REPORT_ITEMS = ("mood", "sleep_quality", "energy", "social", "depressive", "manic", "irritability")
OTHER_DRUG_CLASS = "other"  # a drug that is not for the mood disorder
MAX_NOTE_CHARACTERS = 100_000

Rating = Annotated[float, Field(ge=0, le=100)]


class Profile(Event):
    type: Literal["profile"] = "profile"
    timezone: ZoneName = "UTC"
    site: Name | None = None
    subtype: Name | None = None
    sex: Name | None = None
    birth_year: Annotated[int, Field(ge=EARLIEST_YEAR, lt=LATEST_YEAR)] | None = None
    preference: Preference | None = None
    simulated: bool = False
    deprivation: float | None = None
    isolated: bool | None = None

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def key(self) -> object:
        return None


class Enrollment(Event):
    """A paused patient is scored but raises no alert. A discharged one is not scored."""

    type: Literal["enrollment"] = "enrollment"
    time: Time
    status: Literal["active", "paused", "discharged"]

    @property
    def key(self) -> object:
        return None


class ZoneChange(Event):
    """The offset that a patient's phone shows. Phones often know no more of their time zone than this."""

    type: Literal["zone_change"] = "zone_change"
    time: Time
    utc_offset_s: Annotated[int, Field(ge=-12 * 3600, le=14 * 3600)]

    @property
    def key(self) -> object:
        return self.time


class SelfReport(Event):
    """One ecological momentary assessment (EMA)."""

    type: Literal["self_report"] = "self_report"
    time: Time
    mood: Rating | None = None
    sleep_quality: Rating | None = None
    energy: Rating | None = None
    social: Rating | None = None
    depressive: Rating | None = None
    manic: Rating | None = None
    irritability: Rating | None = None

    @property
    def key(self) -> object:
        return self.time


class DailySummary(Event):
    """A consumer wearable's account of one local day. Sleep counts for the day on which it ended."""

    type: Literal["daily_summary"] = "daily_summary"
    date: Annotated[dt.date, Field(ge=dt.date(EARLIEST_YEAR, 1, 1), lt=dt.date(LATEST_YEAR, 1, 1))]
    sleep_hours: Annotated[float, Field(ge=0, le=25)] | None = None
    steps: Annotated[float, Field(ge=0, le=200_000)] | None = None
    resting_hr: Annotated[float, Field(ge=20, le=220)] | None = None

    @property
    def key(self) -> object:
        return self.date


class Assessment(Event):
    type: Literal["assessment"] = "assessment"
    time: Time
    ymrs: Ymrs | None = None
    hamd: Hamd | None = None
    state: MoodState | None = None

    @property
    def key(self) -> object:
        return self.time


class Episode(Event):
    """Sent when an onset is confirmed, and again under the same id when it ends or is corrected."""

    type: Literal["episode"] = "episode"
    episode_id: Name
    start: Time
    end: Time | None = None
    polarity: Polarity
    ymrs: Ymrs | None = None
    hamd: Hamd | None = None
    responded: bool | None = None
    hospitalized: bool | None = None
    rhythm_instability: float | None = None
    withdrawn: bool | None = None  # entered in error: from now on, as if it had never been sent

    @model_validator(mode="after")
    def _ends_after_start(self) -> Self:
        if self.end is not None and self.end < self.start:
            raise ValueError("the end comes before the start")
        return self

    @property
    def key(self) -> object:
        return self.episode_id


class Medication(Event):
    type: Literal["medication"] = "medication"
    time: Time
    drug: Annotated[str, Field(min_length=1, max_length=1000)]
    end: Time | None = None
    drug_class: Name | None = None
    adherent: bool | None = None

    @property
    def key(self) -> object:
        return self.time, self.drug


class Note(Event):
    type: Literal["note"] = "note"
    time: Time
    text: Annotated[str, Field(min_length=1, max_length=MAX_NOTE_CHARACTERS, repr=False)]

    @property
    def key(self) -> object:
        return self.time, self.text


ClinicalEvent = Profile | Enrollment | Assessment | Episode | Medication | Note | Admission
Record = ClinicalEvent | SelfReport | DailySummary | ZoneChange | Action


def study_columns(model: type[Record]) -> list[str]:
    """The fields that a study's table of this record has. An episode's id follows from its start."""
    left_out = "version", "type", "episode_id", "withdrawn", "diagnoses"
    return [name for name in model.model_fields if name not in left_out]


# Clinics forget to close episodes, and one that stayed open would hold back scores and alerts for good.
OPEN_EPISODE_US = 180 * DAY_US
