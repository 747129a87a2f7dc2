"""A study's windows, built once and read from disk. Memory holds only a few labels for each day."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from loky import cpu_count

from moodwatch.arrays import Float32s, Int64s
from moodwatch.cores import parallel_map
from moodwatch.drafts import written_whole
from moodwatch.experiments.bdnet.labels import Labels
from moodwatch.experiments.bdnet.patient_windows import DAY_TYPE, HistoryOf, PatientJob, write_patient
from moodwatch.experiments.progress import StageProgress
from moodwatch.horizon import HORIZON_US
from moodwatch.io import Study
from moodwatch.models import Split
from moodwatch.models.bdnet import NoteEmbedder, Preset, Windows, window_type

_PATIENTS_PER_PROCESS = 16  # at least, to be worth its start


@dataclass(frozen=True)
class Dataset:
    """`days` has a row for each window, in order of patient and time. Its "patient" indexes `patient_ids`."""

    patient_ids: list[str]
    splits: Mapping[str, Split]
    days: Labels
    note_size: int
    # Copies of the windows in these rows, and the embeddings of their notes.
    read: Callable[[Int64s], tuple[Windows, Float32s]]

    def rows(self, split: Split, sampled: bool = False) -> Int64s:
        """Held-out patients keep every day that can be scored, and so their natural rate of onsets."""
        members = np.array([self.splits.get(name) == split for name in self.patient_ids])
        is_wanted = self.days["sampled"] | (not sampled and split != "training")
        return np.flatnonzero(members[self.days["patient"]] & is_wanted)

    def split_as(self, splits: Mapping[str, Split]) -> "Dataset":
        """Only for a dataset that was built with every day of every patient."""
        return replace(self, splits=splits)


def count_onsets(days: Labels) -> int:
    """How many onsets follow a day at risk within the horizon."""
    close = days["at_risk"] & (days["next_onset_us"] - days["time_us"] <= HORIZON_US)
    return len(np.unique(days[close][["patient", "next_onset_us"]]))


def build_dataset(
    study: Study,
    history_of: HistoryOf,
    splits: Mapping[str, Split],
    preset: Preset,
    embedder: NoteEmbedder,
    folder: Path,
    seed: int,
    on_progress: StageProgress,
    every_day: bool = False,
) -> Dataset:
    """Patients whose files are in `folder` already are not built again."""
    folder.mkdir(exist_ok=True)
    patient_ids = sorted(splits)
    stems = [folder / str(index) for index in range(len(patient_ids))]
    jobs = [
        PatientJob(
            study.only(name),
            history_of,
            preset.architecture,
            preset.negative_share,
            every_day or splits[name] != "training",
            seed,
            stem,
        )
        for name, stem in zip(patient_ids, stems, strict=True)
        if not stem.with_suffix(".notes").exists()
    ]
    on_progress(1 - len(jobs) / len(stems))
    with parallel_map(min(cpu_count(), len(jobs) // _PATIENTS_PER_PROCESS)) as each:
        for job, notes in zip(jobs, each(write_patient, jobs), strict=True):
            with written_whole(job.stem.with_suffix(".notes")) as file:
                file.write_bytes(b"".join(embedder.embed(note.text).tobytes() for note in notes))
            on_progress(1 / len(stems))

    own_days = [np.fromfile(stem.with_suffix(".days"), DAY_TYPE) for stem in stems]
    counts = [len(own) for own in own_days]
    days = np.concatenate(own_days)
    days["patient"] = np.repeat(np.arange(len(stems)), counts)
    has_notes = any(stem.with_suffix(".notes").stat().st_size for stem in stems)
    note_size = embedder.size if has_notes else 1
    files = _Files(stems, np.cumsum([0, *counts]), window_type(preset.architecture), note_size)
    return Dataset(patient_ids, splits, days, note_size, files.read)


@dataclass(frozen=True)
class _Files:
    stems: list[Path]
    first_rows: Int64s
    window: np.dtype[np.void]
    note_size: int

    def read(self, rows: Int64s) -> tuple[Windows, Float32s]:
        """Plain reads, since the pages of a mapped file would count against the process's memory."""
        windows = np.empty(len(rows), self.window)
        embeddings = np.zeros((*windows["note_rows"].shape, self.note_size), np.float32)
        raw = windows.view(np.uint8).reshape(len(rows), self.window.itemsize)
        patients = self.first_rows.searchsorted(rows, "right") - 1
        for patient in np.unique(patients).tolist():
            stem, own = self.stems[patient], np.flatnonzero(patients == patient)
            with open(f"{stem}.windows", "rb", buffering=0) as file:  # noqa: PTH123
                for place in own.tolist():
                    file.seek((rows[place] - self.first_rows[patient]) * self.window.itemsize)
                    file.readinto(raw[place].data)
            if len(notes := np.fromfile(f"{stem}.notes", np.float32).reshape(-1, self.note_size)):
                embeddings[own] = notes[windows["note_rows"][own]]
        return windows, embeddings
