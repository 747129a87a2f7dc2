"""What every model offers: `info`, `predict` and `check`.

A scorer turns weeks into onset risks, which can page. A side model turns a patient's past into an estimate,
which informs a clinician and never pages.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Protocol, TypeVar

import numpy as np

from moodwatch.arrays import Int64s
from moodwatch.epochs import Epochs
from moodwatch.events import Direction, Known, MoodState, Record
from moodwatch.features import Chart, Week

InputT = TypeVar("InputT", contravariant=True)
OutputT = TypeVar("OutputT")
InfoT = TypeVar("InfoT", bound="ModelInfo", covariant=True)
# The newest version of each epoch that starts from one time to just before another.
EpochReader = Callable[[int, int], Epochs]


@dataclass(frozen=True)
class ModelInfo:
    name: str  # tells one model from another; at most 128 characters
    _: KW_ONLY
    trained_on_simulated: bool = False
    training_patients: frozenset[str] = frozenset()  # all that fitted weights or thresholds


@dataclass(frozen=True)
class ScorerInfo(ModelInfo):
    risk_scale: Literal["ranking", "probability"]
    alert_threshold: float


@dataclass(frozen=True)
class Prediction:
    """What a scorer says of one week.

    Parameters
    ----------
    onset_risk : float
        From 0 to 1.
    polarity : {"depressive", "manic"}
        The likelier kind of episode.
    reasons : tuple of str
        Short phrases, which a clinician reads in the alert.
    abstained : bool
        Asks for a review. It never holds back an alert.
    opposite_risk, opposite_reasons
        The same of the other polarity, which then has an alert of its own.

    Examples
    --------
    >>> Prediction(0.8, "manic", ("slept 3 h less than usual",)).onset_risk
    0.8
    """

    onset_risk: float
    polarity: Direction
    reasons: tuple[str, ...] = ()
    abstained: bool = False
    onset_risk_sd: float | None = None
    state_probabilities: dict[MoodState, float] | None = None
    entropy_nats: float | None = None
    influences: dict[str, float] | None = None
    opposite_risk: float | None = None
    opposite_reasons: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Past:
    """What was known of one patient at `time_us`, with records of the types that the model reads."""

    patient_id: str
    time_us: int
    records: Sequence[Known[Record]]
    epochs: EpochReader

    def chart(self) -> Chart:
        chart = Chart(self.patient_id, self.records)
        chart.advance(self.time_us)
        return chart


class Model(Protocol[InfoT, InputT, OutputT]):
    """Every model can be pickled with cloudpickle, which is how it reaches a worker process."""

    @property
    def info(self) -> InfoT: ...

    def predict(self, inputs: Sequence[InputT], /) -> list[OutputT]:
        """One answer for each input, which depends on no other input and on no earlier call."""
        ...

    def check(self) -> None:
        """Loads whatever is otherwise loaded at first need. Raises MoodwatchError if that cannot be done."""


# It is never given a week that has a `shortfall`.
Scorer = Model[ScorerInfo, Week, Prediction]
# It gives what the patient's page shows, as JSON values, or None while there is nothing to estimate from.
SideModel = Model[ModelInfo, Past, dict[str, Any] | None]


def epochs_known_by(versions: Epochs, known_at_us: Int64s, time_us: int) -> Epochs:
    """The newest version of each epoch among those that were known by `time_us`."""
    order = np.lexsort((known_at_us, versions.start_us))
    order = order[known_at_us[order] <= time_us]
    return Epochs(versions.start_us[order], versions.values[order]).newest()
