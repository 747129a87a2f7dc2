"""What every model offers to the scoring stage."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from moodwatch.events import Direction, MoodState
from moodwatch.features import Week


@dataclass(frozen=True)
class Prediction:
    onset_risk: float
    polarity: Direction
    reasons: tuple[str, ...]
    abstained: bool = False
    onset_risk_sd: float | None = None
    state_probabilities: dict[MoodState, float] | None = None
    entropy_nats: float | None = None
    influences: dict[str, float] | None = None


@dataclass(frozen=True)
class ScorerInfo:
    name: str  # tells one bundle from another; at most 128 characters
    risk_scale: Literal["ranking", "probability"]
    alert_threshold: float
    trained_on_simulated: bool = False
    training_patients: frozenset[str] = frozenset()  # all that fitted weights or thresholds


class Scorer(Protocol):
    @property
    def info(self) -> ScorerInfo: ...

    def predict(self, weeks: Sequence[Week]) -> list[Prediction]:
        """One prediction for each week. None of the weeks has a `shortfall`."""
        ...

    def check(self) -> None:
        """Loads whatever is otherwise loaded at first need. Raises MoodwatchError if that cannot be done."""
