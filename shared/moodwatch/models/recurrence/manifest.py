"""What a recurrence bundle says about itself, and one patient's estimate as it is written and shown."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from moodwatch.metrics import Estimate
from moodwatch.models.bundles import Manifest, Part
from moodwatch.models.calibration import Scaling
from moodwatch.models.recurrence.graphs import HORIZON_DAYS, MAX_EPISODES, MIN_EPISODES, Encoder, Sketch
from moodwatch.models.recurrence.settings import Candidate

Status = Literal["estimated", "no_finished_episode", "overlapping_episodes"]
Flag = Literal["few_episodes", "many_episodes", "no_medications", "no_rhythm", "new_episode"]

_TRAINED_ON = f"The model learned from histories of {MIN_EPISODES} to {MAX_EPISODES} episodes"
FLAG_WORDING: dict[Flag, str] = {
    "few_episodes": f"{_TRAINED_ON}. This one is shorter, so the estimate is an extrapolation.",
    "many_episodes": f"{_TRAINED_ON}. This one is longer, so only the latest {MAX_EPISODES} count.",
    "no_medications": "No medication is on record, so the model takes it as never having changed.",
    "no_rhythm": "No episode has a usable rhythm measure, so the model takes the rhythm as never disrupted.",
    "new_episode": "A new episode has begun since, so this estimate no longer applies.",
}


@dataclass(frozen=True)
class Outlook:
    patient_id: str
    status: Status
    episodes: int = 0  # the finished ones
    landmark: datetime | None = None  # the end of the last
    risk: float | None = None  # of a new episode from the landmark to `until`
    above_threshold: bool | None = None
    flags: tuple[Flag, ...] = ()
    graph: Sketch | None = None

    @property
    def until(self) -> datetime | None:
        return self.landmark + timedelta(days=HORIZON_DAYS) if self.landmark else None


class Tally(Part):
    landmarks: int  # with a known outcome
    recurrences: int
    censored: int


class RecurrenceFigures(Part):
    auc: Estimate
    brier: Estimate


class RecurrenceManifest(Manifest):
    kind: Literal["recurrence"] = "recurrence"
    served: Candidate
    encoder: Encoder
    scaling: Scaling
    threshold: float
    tallies: dict[str, Tally]  # by split
    held_out: dict[Candidate, RecurrenceFigures]  # on the test patients, for every candidate

    @property
    def label(self) -> str:
        return f"{self.kind}-{self.served}"
