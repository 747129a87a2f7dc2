"""Which admissions and codes make up the graph, and the sizes and training settings of its network."""

from dataclasses import dataclass, field, replace
from typing import Literal

from moodwatch.models.schedule import TrainingSchedule

PASSES = 100
PAPER_REVIEW_SIGMA = 0.15
Kind = Literal["state", "onset", "label"]  # of what a model is to tell
PAPER_MIN_CODES = 5
GIRVAN_NEWMAN_MAX_CODES = 100


@dataclass(frozen=True)
class GatArchitecture:
    first_heads: int = 8  # concatenated
    first_width: int = 64
    second_heads: int = 4  # averaged
    second_width: int = 128
    dropout: float = 0.3
    layer: Literal["gat", "gcn"] = "gat"
    attends_to_weights: bool = False  # in the paper, a link's weight does not enter attention

    @property
    def reads_weights(self) -> bool:
        return self.layer == "gcn" or self.attends_to_weights


@dataclass(frozen=True)
class GatPreset:
    name: str
    architecture: GatArchitecture
    schedule: TrainingSchedule
    # The paper's training set. A larger one is sampled afresh each epoch, so that patience costs no more.
    epoch_admissions: int = 10_000
    review_share: float | None = 0.15  # of validation admissions; None is PAPER_REVIEW_SIGMA


_PAPER_SCHEDULE = TrainingSchedule(
    epochs=300,
    patience=20,
    batch_size=256,
    learning_rate=1e-3,
    weight_decay=1e-4,
    max_gradient_norm=None,
    cosine_decay=False,
    decoupled_weight_decay=False,
)
PRESETS = {
    "paper": GatPreset("paper", GatArchitecture(), _PAPER_SCHEDULE),
    "compact": GatPreset(
        "compact",
        GatArchitecture(4, 16, 2, 32),
        replace(_PAPER_SCHEDULE, epochs=60, patience=8, learning_rate=5e-3),
    ),
}


@dataclass(frozen=True)
class GraphThresholds:
    min_admissions: int = 50  # for a code to be a node
    min_pairs: int = 30  # for two codes to be linked
    false_discovery_rate: float | None = None


@dataclass(frozen=True)
class Selection:
    min_codes: int = 0  # distinct categories that an admission needs
    paper_cohort: bool = False  # adults who stayed over a day, were rated, and have five categories
    groups: dict[str, str] = field(default_factory=dict)  # from `codes.read_groups`
