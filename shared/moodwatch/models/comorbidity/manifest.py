"""What a comorbidity bundle says about itself."""

from dataclasses import dataclass
from typing import Literal

from moodwatch.icd import System
from moodwatch.metrics import Estimate
from moodwatch.models.bundles import Manifest, Part
from moodwatch.models.calibration import Scaling
from moodwatch.models.comorbidity.presets import Preset
from moodwatch.models.comorbidity.settings import Kind, Selection, Thresholds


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
class Scores:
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
    thresholds: Thresholds
    preset: Preset
    nodes: list[Node]
    links: Links
    scaling: Scaling
    review_sigma: float
    counts: Counts
    held_out: dict[str, Scores]  # the GAT, and any baselines
