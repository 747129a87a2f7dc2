"""What a patient's page is told of their admissions. The console reads it back, and loads no torch."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel


class ShownCode(BaseModel):
    code: str
    title: str
    community: int
    is_own: bool  # or else it is strongly linked to the patient's codes, and they do not have it


class ShownLink(BaseModel):
    source: int
    target: int
    count: int
    weight: float


class ScoredAdmission(BaseModel):
    admission_id: str
    admitted: datetime | None
    is_under_way: bool  # most codes come at discharge
    status: Literal["scored", "review", "abstained"]
    predicted: str | None
    probabilities: dict[str, float] | None
    sigma: float | None
    unknown_codes: int


class PatientView(BaseModel):
    target: str
    admissions: list[ScoredAdmission]  # the newest first
    codes: list[ShownCode]  # these two are of the newest
    links: list[ShownLink]
