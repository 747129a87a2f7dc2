"""What a recurrence bundle says about itself."""

from typing import Literal

from moodwatch.metrics import Estimate
from moodwatch.models.bundles import Manifest, Part
from moodwatch.models.calibration import Scaling
from moodwatch.models.recurrence.graphs import Encoder
from moodwatch.models.recurrence.settings import Candidate


class Tally(Part):
    landmarks: int  # with a known outcome
    recurrences: int
    censored: int


class HeldOut(Part):
    auc: Estimate
    brier: Estimate


class RecurrenceManifest(Manifest):
    kind: Literal["recurrence"] = "recurrence"
    served: Candidate
    encoder: Encoder
    scaling: Scaling
    threshold: float
    tallies: dict[str, Tally]  # by split
    held_out: dict[Candidate, HeldOut]  # on the test patients, for every candidate

    @property
    def label(self) -> str:
        return f"{self.kind}-{self.served}"
