"""What phones and clinics say about a patient. A later record with the same `key` corrects an earlier one."""

import datetime as dt
from typing import Annotated, Literal, Self, get_args
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from moodwatch.events.base import (
    Hamd,
    KeyedEvent,
    MoodState,
    Name,
    Polarity,
    Preference,
    RecordSpec,
    StrictModel,
    Time,
    Ymrs,
    ZoneName,
)
from moodwatch.events.limits import LimitChange
from moodwatch.events.results import Action
from moodwatch.icd import System, dotted
from moodwatch.times import DAY_US, EARLIEST_YEAR, LATEST_YEAR

MAX_DIAGNOSES = 500
HRV_SUMMARIES = ("sdnn_ms", "rmssd_ms", "lf_ms2", "hf_ms2", "lf_hf", "mean_rr_ms")

_Interval = Annotated[float, Field(ge=0, le=6000)]
_Power = Annotated[float, Field(ge=0, le=1e7)]
SELF_REPORT_ITEMS = ("mood", "sleep_quality", "energy", "social", "depressive", "manic", "irritability")
OTHER_DRUG_CLASS = "other"  # a drug that is not for the mood disorder
MAX_NOTE_CHARACTERS = 100_000
# Clinics forget to close episodes, and one that stayed open would hold back scores and alerts for good.
OPEN_EPISODE_US = 180 * DAY_US

Rating = Annotated[float, Field(ge=0, le=100)]


class Diagnosis(StrictModel):
    system: System
    code: Annotated[str, Field(max_length=32)]

    @field_validator("code")
    @classmethod
    def _in_usual_form(cls, code: str, info: ValidationInfo) -> str:
        return dotted(code, info.data["system"]) if "system" in info.data else code


def _distinct(diagnoses: tuple[Diagnosis, ...]) -> tuple[Diagnosis, ...]:
    return tuple(sorted(set(diagnoses), key=lambda diagnosis: (diagnosis.system, diagnosis.code)))


class Admission(KeyedEvent):
    """Sent again under the same id, whole, whenever a diagnosis or anything else is added or corrected."""

    spec = RecordSpec(
        topic="clinical",
        table="admissions.csv",
        key=("admission_id",),
        waits_for_its_time=False,
        starts_monitoring=False,
        dated_by="admitted",
    )

    type: Literal["admission"] = "admission"
    admission_id: Name
    admitted: Time | None = None
    discharged: Time | None = None
    consulted: Time | None = None  # when psychiatry rated the patient
    ymrs: Ymrs | None = None
    hamd: Hamd | None = None
    mmse: Annotated[float, Field(ge=0, le=30)] | None = None
    state: MoodState | None = None
    sdnn_ms: _Interval | None = None
    rmssd_ms: _Interval | None = None
    lf_ms2: _Power | None = None
    hf_ms2: _Power | None = None
    lf_hf: Annotated[float, Field(ge=0, le=500)] | None = None
    mean_rr_ms: _Interval | None = None
    diagnoses: Annotated[
        tuple[Diagnosis, ...], Field(max_length=MAX_DIAGNOSES), AfterValidator(_distinct)
    ] = ()

    @model_validator(mode="after")
    def _ends_after_start(self) -> Self:
        if self.admitted and self.discharged and self.discharged < self.admitted:
            raise ValueError("the discharge comes before the admission")
        return self


class Profile(KeyedEvent):
    spec = RecordSpec(
        topic="clinical",
        table="profiles.csv",
        key=(),
        waits_for_its_time=False,
        starts_monitoring=False,
        dated_by="known_at",
    )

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


class Enrollment(KeyedEvent):
    """A paused patient is scored but raises no alert. A discharged one is not scored."""

    spec = RecordSpec(
        topic="clinical", table="enrollments.csv", key=(), waits_for_its_time=True, starts_monitoring=True
    )

    type: Literal["enrollment"] = "enrollment"
    time: Time
    status: Literal["active", "paused", "discharged"]


class ZoneChange(KeyedEvent):
    """The offset that a patient's phone shows. Phones often know no more of their time zone than this."""

    spec = RecordSpec(
        topic="ema", table="zone_changes.csv", key=("time",), waits_for_its_time=True, starts_monitoring=False
    )

    type: Literal["zone_change"] = "zone_change"
    time: Time
    utc_offset_s: Annotated[int, Field(ge=-12 * 3600, le=14 * 3600)]


class SelfReport(KeyedEvent):
    """One ecological momentary assessment (EMA)."""

    spec = RecordSpec(
        topic="ema", table="ema.csv", key=("time",), waits_for_its_time=True, starts_monitoring=True
    )

    type: Literal["self_report"] = "self_report"
    time: Time
    mood: Rating | None = None
    sleep_quality: Rating | None = None
    energy: Rating | None = None
    social: Rating | None = None
    depressive: Rating | None = None
    manic: Rating | None = None
    irritability: Rating | None = None


class DailySummary(KeyedEvent):
    """A consumer wearable's account of one local day. Sleep counts for the day on which it ended."""

    spec = RecordSpec(
        topic="ema",
        table="daily.csv",
        key=("date",),
        waits_for_its_time=False,
        starts_monitoring=True,
        dated_by="date",
    )

    type: Literal["daily_summary"] = "daily_summary"
    date: Annotated[dt.date, Field(ge=dt.date(EARLIEST_YEAR, 1, 1), lt=dt.date(LATEST_YEAR, 1, 1))]
    sleep_hours: Annotated[float, Field(ge=0, le=25)] | None = None
    steps: Annotated[float, Field(ge=0, le=200_000)] | None = None
    resting_hr: Annotated[float, Field(ge=20, le=220)] | None = None
    source: Name | None = None  # the device, which has a baseline of its own


class Assessment(KeyedEvent):
    """The totals of rating scales as they were scored, and perhaps the clinician's word on the state."""

    spec = RecordSpec(
        topic="clinical",
        table="assessments.csv",
        key=("time",),
        waits_for_its_time=True,
        starts_monitoring=True,
    )

    type: Literal["assessment"] = "assessment"
    time: Time
    ymrs: Ymrs | None = None
    hamd: Hamd | None = None
    state: MoodState | None = None
    phq9: Annotated[float, Field(ge=0, le=27)] | None = None
    phq8: Annotated[float, Field(ge=0, le=24)] | None = None
    phq9_item9: Annotated[float, Field(ge=0, le=3)] | None = None
    asrm: Annotated[float, Field(ge=0, le=20)] | None = None
    qids: Annotated[float, Field(ge=0, le=27)] | None = None
    madrs: Annotated[float, Field(ge=0, le=60)] | None = None


class Episode(KeyedEvent):
    """Sent when an onset is confirmed, and again under the same id when it ends or is corrected."""

    spec = RecordSpec(
        topic="clinical",
        table="episodes.csv",
        key=("episode_id",),
        waits_for_its_time=False,
        starts_monitoring=False,
        dated_by="start",
        hindsight=("end", "ymrs", "hamd", "responded", "hospitalized", "rhythm_instability"),
    )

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


class Medication(KeyedEvent):
    spec = RecordSpec(
        topic="clinical",
        table="medications.csv",
        key=("time", "drug"),
        waits_for_its_time=False,
        starts_monitoring=False,
        hindsight=("end",),
    )

    type: Literal["medication"] = "medication"
    time: Time
    drug: Annotated[str, Field(min_length=1, max_length=1000)]
    end: Time | None = None
    drug_class: Name | None = None
    adherent: bool | None = None


class Note(KeyedEvent):
    spec = RecordSpec(
        topic="clinical",
        table="notes.csv",
        key=("time", "text"),
        waits_for_its_time=True,
        starts_monitoring=False,
    )

    type: Literal["note"] = "note"
    time: Time
    text: Annotated[str, Field(min_length=1, max_length=MAX_NOTE_CHARACTERS, repr=False)]


# Of a study's records that became known at the same moment, those of an earlier type here come first.
Record = (
    SelfReport
    | DailySummary
    | Assessment
    | Episode
    | Medication
    | Note
    | Profile
    | Enrollment
    | ZoneChange
    | Action
    | Admission
    | LimitChange
)
RECORD_TYPES: tuple[type[Record], ...] = get_args(Record)


def study_columns(model: type[Record]) -> list[str]:
    """The fields that a study's table of this record has. An episode's id follows from its start."""
    left_out = "version", "type", "episode_id", "withdrawn", "diagnoses"
    return [name for name in model.model_fields if name not in left_out]
