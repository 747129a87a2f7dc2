"""What the comorbidity model makes of the patient's admissions, with their part of its network."""

from dataclasses import dataclass
from math import cos, pi, sin

from sqlalchemy import Connection

from moodwatch.features import Chart
from moodwatch.models.comorbidity import PatientView
from moodwatch.store.data import latest_estimate

TITLE = "Admissions and comorbidity"
_MIN_RING, _RING_PER_CODE = 70, 8


@dataclass(frozen=True)
class Comorbidity:
    model: str
    trained_on_simulated: bool
    view: PatientView | None  # None where the model failed

    @property
    def ring(self) -> int:
        """The radius of the circle on which the codes are drawn. It grows so that they never touch."""
        return max(_MIN_RING, _RING_PER_CODE * len(self.view.codes if self.view else ()))

    @property
    def places(self) -> list[tuple[int, int]]:
        count = len(self.view.codes if self.view else ())
        angles = (2 * pi * index / count for index in range(count))
        return [(round(1.5 * self.ring * sin(angle)), round(-self.ring * cos(angle))) for angle in angles]


def panel(db: Connection, chart: Chart, now_us: int) -> Comorbidity | None:
    if (estimate := latest_estimate(db, chart.profile.patient_id, "comorbidity")) is None:
        return None
    view = None if estimate.details is None else PatientView.model_validate(estimate.details)
    return Comorbidity(estimate.model, estimate.trained_on_simulated, view)
