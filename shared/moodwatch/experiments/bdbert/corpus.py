"""The de-identified notes that an encoder may learn from, split by patient."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from moodwatch.errors import MoodwatchError
from moodwatch.events import Episode
from moodwatch.experiments.bdbert.labels import LabelledNote, label_notes
from moodwatch.experiments.bdnet import split_study
from moodwatch.io import Study, loosely, read_table
from moodwatch.models import SHARES, Split, split_patients
from moodwatch.privacy import redact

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
