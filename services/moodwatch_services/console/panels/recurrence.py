"""The twelve-month risk of recurrence, with the graph that it came from."""

from dataclasses import dataclass

from markupsafe import Markup
from pydantic import TypeAdapter
from sqlalchemy import Connection

from moodwatch.events import Episode
from moodwatch.features import Chart
from moodwatch.models.recurrence import FLAG_WORDING, Outlook
from moodwatch.reports import draw_graph
from moodwatch.store.data import latest_estimate
from moodwatch.times import to_us

TITLE = "Recurrence within 12 months"
_OUTLOOK = TypeAdapter(Outlook)


@dataclass(frozen=True)
class Recurrence:
    model: str
    trained_on_simulated: bool
    outlook: Outlook | None = None  # None where the model failed
    lapsed: str | None = None  # why the risk no longer applies

    @property
    def cautions(self) -> list[str]:
        flags = self.outlook.flags if self.outlook else ()
        return [FLAG_WORDING[flag] for flag in flags if flag != "new_episode"]

    @property
    def drawing(self) -> Markup | None:
        return draw_graph(self.outlook.graph) if self.outlook and self.outlook.graph else None


def panel(db: Connection, chart: Chart, now_us: int) -> Recurrence | None:
    if (estimate := latest_estimate(db, chart.profile.patient_id, "recurrence")) is None:
        return None
    if estimate.details is None:
        return Recurrence(estimate.model, estimate.trained_on_simulated)
    outlook, lapsed = _OUTLOOK.validate_python(estimate.details), None
    # The chart is asked, and not the estimate's flag, so that this holds even while no model is running.
    if outlook.landmark and sum(to_us(e.start) <= now_us for e in chart.all_of(Episode)) > outlook.episodes:
        lapsed = "Another episode has been recorded since, so this estimate no longer applies."
    elif outlook.until and to_us(outlook.until) < now_us:
        lapsed = "The 12 months have passed, so this estimate no longer applies."
    return Recurrence(estimate.model, estimate.trained_on_simulated, outlook, lapsed)
