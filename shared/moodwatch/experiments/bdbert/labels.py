"""What a patient's other records say about each note, judged with hindsight."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from moodwatch.events import Assessment, Episode, Known, Medication, MoodState, Note, Record
from moodwatch.features import Chart
from moodwatch.metrics import STATES
from moodwatch.models import severity_of
from moodwatch.models.bdnet import Task
from moodwatch.times import MAX_TIME_US, to_us

_SAME_VISIT = timedelta(days=3)
_NEXT_EPISODE_WITHIN = timedelta(days=365)


@dataclass(frozen=True)
class LabelledNote:
    text: str
    labels: dict[Task, float]  # a class is its index


def label_notes(patient_id: str, records: Sequence[Known[Record]], has_episodes: bool) -> list[LabelledNote]:
    """Time outside any episode is euthymic only in a study that `has_episodes` on record."""
    chart = Chart(
        patient_id, (k for k in records if isinstance(k.event, Assessment | Episode | Medication | Note))
    )
    chart.advance(MAX_TIME_US)
    spans = chart.episode_spans_in_hindsight()
    assessments = [assessment for assessment in chart.all_of(Assessment) if assessment.state]
    medications = sorted(chart.all_of(Medication), key=lambda medication: medication.time)
    notes = []
    for note in chart.all_of(Note):
        state = _assessed_state(note.time, assessments) or (
            spans.state_at(to_us(note.time)) if has_episodes else None
        )
        labels: dict[Task, float | None] = {
            "mood_state": STATES.index(state) if state else None,
            "next_severity": _next_severity(note.time, spans.episodes),
            "adherence": _adherence(note.time, medications),
        }
        known = {task: float(label) for task, label in labels.items() if label is not None}
        notes.append(LabelledNote(note.text, known))
    return notes


def _assessed_state(time: datetime, assessments: Sequence[Assessment]) -> MoodState | None:
    nearest = min(assessments, key=lambda assessment: abs(assessment.time - time), default=None)
    return nearest.state if nearest and abs(nearest.time - time) <= _SAME_VISIT else None


def _next_severity(time: datetime, episodes: Sequence[Episode]) -> float | None:
    episode = next((episode for episode in episodes if episode.start > time), None)
    return severity_of(episode) if episode and episode.start - time <= _NEXT_EPISODE_WITHIN else None


def _adherence(time: datetime, medications: Sequence[Medication]) -> bool | None:
    """Whether every current drug that has a verdict is being taken."""
    latest = {medication.drug: medication for medication in medications if medication.time <= time}
    verdicts = [
        m.adherent for m in latest.values() if m.adherent is not None and (m.end is None or time < m.end)
    ]
    return all(verdicts) if verdicts else None
