"""A job for BD-Net, and the study's windows that it begins with.

They are built once and read from disk. Memory holds only a few labels for each day.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from loky import cpu_count
from more_itertools import sliced

from moodwatch.arrays import Float32s, Float64s, Int64s
from moodwatch.cores import parallel_map
from moodwatch.errors import InputError
from moodwatch.experiments.bdnet.days import DAY_TYPE, MIN_ONSETS, Labels, PatientJob, write_patient
from moodwatch.experiments.jobs import Progress, StageProgress, study_stamp, unheard, workspace
from moodwatch.features import SIGNALS
from moodwatch.files import written_whole
from moodwatch.io import Study
from moodwatch.models import Provenance, Split
from moodwatch.models.bdnet import (
    FEATURE_SCHEMA,
    INPUTS_IN,
    MEASURE_NAMES,
    WINDOWS_AT_ONCE,
    BdNetPreset,
    Branch,
    NoteEmbedder,
    Windows,
    inputs_present,
    recipe_of,
    window_type,
)
from moodwatch.simulation import read_true_risk
from moodwatch.times import HORIZON_US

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
    splits: Mapping[str, Split],
    preset: BdNetPreset,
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


_INPUTS_OF: dict[Branch, tuple[str, ...]] = {
    "signals": SIGNALS,
    "notes": ("notes",),
    "episodes": ("episodes",),
    "diary": (*MEASURE_NAMES, "ratings"),
}


def unseen_inputs(data: Dataset) -> list[str]:
    """Those that no training patient has. Their weights would be noise."""
    unseen = [name for names in INPUTS_IN.values() for name in names]
    for rows in sliced(data.rows("training"), WINDOWS_AT_ONCE):
        present = inputs_present(data.read(rows)[0])
        if not (unseen := [name for name in unseen if not present[name].any()]):
            break
    return unseen


def branches_with_input(preset: BdNetPreset, unseen: list[str]) -> tuple[Branch, ...]:
    return tuple(branch for branch in preset.architecture.branches if {*_INPUTS_OF[branch]} - {*unseen})


# A simulated patient's true risk at each of these times.
TrueRisk = Callable[[str, Int64s], Float64s]


@dataclass(frozen=True)
class BdNetJob:
    study: Study
    out: Path
    preset: BdNetPreset
    seed: int = 0
    on_progress: Progress = unheard

    @cached_property
    def embedder(self) -> NoteEmbedder:
        return NoteEmbedder(self.preset.text_encoder)

    @cached_property
    def true_risk(self) -> TrueRisk | None:
        return read_true_risk(self.study.path)

    def progress(self, stage: str) -> StageProgress:
        return partial(self.on_progress, stage)

    def provenance(self, splits: Mapping[str, Split]) -> Provenance:
        return Provenance.of(self.study.path.resolve().name, self.study.is_simulated, self.seed, splits)

    @contextmanager
    def workspace(self, *settings: object) -> Iterator[Path]:
        zones = [(name, self.study.profile(name).timezone) for name in self.study.patient_ids]
        encoder = recipe_of(self.preset.text_encoder)
        identity = self.preset, self.seed, FEATURE_SCHEMA, zones, encoder, *settings
        with workspace(
            self.out, [*study_stamp(self.study.path, self.out), *self.study.frame_digests], *identity
        ) as folder:
            yield folder

    def dataset(self, splits: Mapping[str, Split], folder: Path, every_day: bool = False) -> Dataset:
        self._refuse_encoder_that_saw(splits)
        _ = self.true_risk  # a damaged file is refused now, and not after the training
        building = self.progress("Building weeks")
        data = build_dataset(
            self.study,
            splits,
            self.preset,
            self.embedder,
            folder,
            self.seed,
            building,
            every_day,
        )
        if shortfall := too_few_onsets(data):
            raise InputError(self.study.path, f"too few onsets to train on: {shortfall}")
        return data

    def unseen_inputs(self, data: Dataset) -> list[str]:
        if not branches_with_input(self.preset, unseen := unseen_inputs(data)):
            raise InputError(self.study.path, "has no input for any of the branches that are switched on")
        return unseen

    def _refuse_encoder_that_saw(self, splits: Mapping[str, Split]) -> None:
        recipe = recipe_of(self.preset.text_encoder) if "notes" in self.preset.architecture.branches else None
        if recipe and (
            seen := [name for name in recipe.patients if splits.get(name, "training") != "training"]
        ):
            raise InputError(
                self.preset.text_encoder,
                f"learned from {len(seen)} of the patients who are held out here; it was made from"
                f" {recipe.study} with --seed {recipe.seed}",
            )


def too_few_onsets(data: Dataset) -> str | None:
    for split, needed in MIN_ONSETS.items():
        if (onsets := count_onsets(data.days[data.rows(split)])) < needed:
            return (
                f"the {split} patients have {onsets} that follow a week with enough data,"
                f" and need at least {needed}"
            )
    return None
