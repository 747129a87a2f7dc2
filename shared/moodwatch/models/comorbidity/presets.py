"""The sizes and training settings of the graph attention network."""

from dataclasses import dataclass, replace
from typing import Literal

from moodwatch.models.schedule import Schedule

PASSES = 100
PAPER_REVIEW_SIGMA = 0.15


@dataclass(frozen=True)
class Architecture:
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
class Preset:
    name: str
    architecture: Architecture
    schedule: Schedule
    # The paper's training set. A larger one is sampled afresh each epoch, so that patience costs no more.
    epoch_admissions: int = 10_000
    review_share: float | None = 0.15  # of validation admissions; None is PAPER_REVIEW_SIGMA


_PAPER_SCHEDULE = Schedule(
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
    "paper": Preset("paper", Architecture(), _PAPER_SCHEDULE),
    "compact": Preset(
        "compact",
        Architecture(4, 16, 2, 32),
        replace(_PAPER_SCHEDULE, epochs=60, patience=8, learning_rate=5e-3),
    ),
}
