"""A stay in hospital, with its diagnoses."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from moodwatch.events.base import Event, Hamd, Model, MoodState, Name, Time, Ymrs
from moodwatch.icd import System, dotted

MAX_DIAGNOSES = 500
HRV_SUMMARIES = ("sdnn_ms", "rmssd_ms", "lf_ms2", "hf_ms2", "lf_hf", "mean_rr_ms")

_Interval = Annotated[float, Field(ge=0, le=6000)]
_Power = Annotated[float, Field(ge=0, le=1e7)]


class Diagnosis(Model):
    system: System
    code: Annotated[str, Field(max_length=32)]

    @field_validator("code")
    @classmethod
    def _in_usual_form(cls, code: str, info: ValidationInfo) -> str:
        return dotted(code, info.data["system"]) if "system" in info.data else code


def _distinct(diagnoses: tuple[Diagnosis, ...]) -> tuple[Diagnosis, ...]:
    return tuple(sorted(set(diagnoses), key=lambda diagnosis: (diagnosis.system, diagnosis.code)))


class Admission(Event):
    """Sent again under the same id, whole, whenever a diagnosis or anything else is added or corrected."""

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

    @property
    def key(self) -> object:
        return self.admission_id
