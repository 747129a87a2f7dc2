"""What a side model offers to the estimating stage. Its estimates inform a clinician, and never page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from moodwatch.arrays import Int64s
from moodwatch.epochs import Epochs
from moodwatch.events import Known, Record
from moodwatch.features import Chart

# The newest version of each epoch that starts from one time to just before another.
EpochReader = Callable[[int, int], Epochs]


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


class Estimator(Protocol):
    @property
    def name(self) -> str:
        """Tells one bundle from another."""
        ...

    @property
    def trained_on_simulated(self) -> bool: ...

    def estimate(self, past: Past) -> dict[str, Any] | None:
        """What the patient's page shows, as JSON values, or None while there is nothing to estimate from."""
        ...


def epochs_known_by(versions: Epochs, known_at_us: Int64s, time_us: int) -> Epochs:
    """The newest version of each epoch among those that were known by `time_us`."""
    order = np.lexsort((known_at_us, versions.start_us))
    order = order[known_at_us[order] <= time_us]
    return Epochs(versions.start_us[order], versions.values[order]).newest()
