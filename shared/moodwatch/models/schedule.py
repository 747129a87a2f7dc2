"""How a network is to be trained. Presets and manifests hold this, and need no torch for it."""

from dataclasses import dataclass, replace
from math import cos, pi
from typing import Self


@dataclass(frozen=True)
class TrainingSchedule:
    """AdamW with a cosine decay. Training stops after `patience` epochs without a better validation loss."""

    epochs: int
    patience: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    max_gradient_norm: float | None = 1.0
    warmup_steps: int = 0
    cosine_decay: bool = True
    decoupled_weight_decay: bool = True  # without it, this is plain Adam

    def lasting(self, epochs: int | None) -> Self:
        return replace(self, epochs=epochs or self.epochs)

    def rate_at(self, epoch: int, step: int) -> float:
        decay = (1 + cos(pi * epoch / self.epochs)) / 2 if self.cosine_decay else 1
        return self.learning_rate * decay * min(1, (step + 1) / (self.warmup_steps + 1))
