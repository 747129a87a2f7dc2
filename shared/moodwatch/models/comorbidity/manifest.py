"""What a comorbidity bundle says about itself, and what a patient's page is told. Neither needs torch."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from moodwatch.icd import System
from moodwatch.metrics import Estimate
from moodwatch.models.bundles import Manifest, Part
from moodwatch.models.calibration import Scaling
from moodwatch.models.comorbidity.settings import GatPreset, GraphThresholds, Kind, Selection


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


class Node(Part):
    name: str
    system: Literal[System, "group"]
    code: str  # the name, with the system where two share it
    title: str
    count: int
    community: int


class Links(Part):
    source: list[int]
    target: list[int]
    count: list[int]
    weight: list[float]


class Counts(Part):
    admissions: int
    not_selected: int
    unlabelled: int
    test_abstained: int  # labelled, with no known code
    cases: dict[str, list[int]]  # for each split, by class


@dataclass(frozen=True)
class ComorbidityFigures:
    """With over two classes, AUROC and AUPRC are means of each class against the rest."""

    auroc: Estimate
    auprc: Estimate
    macro_f1: Estimate
    accuracy: Estimate
    log_loss: Estimate
    ece: Estimate


class ComorbidityManifest(Manifest):
    kind: Literal["comorbidity"] = "comorbidity"
    target_kind: Kind
    target: str
    classes: list[str]
    selection: Selection
    thresholds: GraphThresholds
    preset: GatPreset
    nodes: list[Node]
    links: Links
    scaling: Scaling
    review_sigma: float
    counts: Counts
    held_out: dict[str, ComorbidityFigures]  # the GAT, and any baselines
