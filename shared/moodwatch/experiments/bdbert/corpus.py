"""The de-identified notes that an encoder may learn from, split by patient and labelled with hindsight."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path

from moodwatch.errors import MoodwatchError
from moodwatch.events import Assessment, Episode, Known, Medication, MoodState, Note, Record
from moodwatch.experiments.bdnet import split_study
from moodwatch.features import Chart, severity_of
from moodwatch.io import Study, loosely, read_table
from moodwatch.metrics import STATES
from moodwatch.models import SHARES, Split, split_patients
from moodwatch.models.bdnet import Task
from moodwatch.privacy import redact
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


Notes = Mapping[str, Sequence[LabelledNote]]  # by patient


@dataclass(frozen=True)
class Corpus:
    """These splits are the encoder's own, made within BD-Net's training patients."""

    notes: dict[Split, Notes]
    # Each wording once and in one split only, so that a copied note is never both learned and tested.
    texts: dict[Split, list[str]]

    @classmethod
    def of(cls, notes: Notes, seed: int) -> "Corpus":
        splits = split_patients({name: (len(own),) for name, own in notes.items() if own}, seed)
        split_of_text = {note.text: splits[name] for name in sorted(splits) for note in notes[name]}
        texts = {split: [text for text, its in split_of_text.items() if its == split] for split in SHARES}
        if not all(texts.values()):
            raise MoodwatchError(
                f"too few notes to adapt an encoder: {len(splits)} patients whom it may learn from have"
                f" {len(split_of_text)} different ones, which leaves none to hold out"
            )
        by_split: dict[Split, Notes] = {
            split: {name: notes[name] for name in sorted(splits) if splits[name] == split} for split in SHARES
        }
        return cls(by_split, texts)

    def digest(self) -> str:
        digest = sha256()
        for notes in self.notes.values():
            for patient in notes.items():
                digest.update(repr(patient).encode())
        return digest.hexdigest()

    def labelled(self, split: Split) -> Iterator[LabelledNote]:
        return (note for own in self.notes[split].values() for note in own if note.labels)


def read_corpus(study: Study, extra_notes: Sequence[Path], seed: int) -> Corpus:
    """Leaves out the patients whom BD-Net holds out under this seed, in the extra files too."""
    splits = split_study(study, seed)
    has_episodes = any(study.records(name, Episode) for name in splits)
    notes: defaultdict[str, list[LabelledNote]] = defaultdict(list)
    held_out_texts: set[str] = set()
    for patient_id, split in splits.items():
        own = label_notes(patient_id, study.records(patient_id), has_episodes)
        if split == "training":
            notes[patient_id] = own
        else:
            held_out_texts.update(note.text for note in own)
    ids = {loosely(patient_id): patient_id for patient_id in splits}
    for path in extra_notes:
        for typed_id, text in _read_extra(path):
            patient_id = typed_id if typed_id in splits else ids.get(loosely(typed_id), typed_id)
            if splits.get(patient_id, "training") == "training" and text not in held_out_texts:
                notes[patient_id].append(LabelledNote(text, {}))
    return Corpus.of(notes, seed)


def _read_extra(path: Path) -> Iterator[tuple[str, str]]:
    table = read_table(path, ["patient_id", "text"])
    patient_ids, texts = table.cells["patient_id"], table.cells["text"]
    table.refuse((patient_ids == "").to_numpy(bool), "patient_id", "is missing")
    return ((patient_id, redact(text)) for patient_id, text in zip(patient_ids, texts, strict=True) if text)
