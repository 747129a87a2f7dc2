"""What training, distilling, tuning and comparing are all given, and the dataset that they all begin with."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from moodwatch.errors import InputError
from moodwatch.experiments.bdnet.cohort import MIN_ONSETS
from moodwatch.experiments.bdnet.dataset import Dataset, build_dataset, count_onsets
from moodwatch.experiments.bdnet.fitting import branches_with_input, unseen_inputs
from moodwatch.experiments.bdnet.held_out import TrueRisk
from moodwatch.experiments.bdnet.patient_windows import HistoryOf
from moodwatch.experiments.progress import Progress, StageProgress, unheard
from moodwatch.experiments.workspace import study_stamp, workspace
from moodwatch.io import Study
from moodwatch.models import Provenance, Split
from moodwatch.models.bdnet import FEATURE_SCHEMA, NoteEmbedder, Preset, recipe_of


@dataclass(frozen=True)
class Job:
    study: Study
    history_of: HistoryOf
    out: Path
    preset: Preset
    seed: int = 0
    true_risk: TrueRisk | None = None
    on_progress: Progress = unheard

    @cached_property
    def embedder(self) -> NoteEmbedder:
        return NoteEmbedder(self.preset.text_encoder)

    def progress(self, stage: str) -> StageProgress:
        return partial(self.on_progress, stage)

    def provenance(self, splits: Mapping[str, Split]) -> Provenance:
        return Provenance.of(self.study.path.resolve().name, self.study.is_simulated, self.seed, splits)

    @contextmanager
    def workspace(self, *settings: object) -> Iterator[Path]:
        zones = [self.study.profile(name).timezone for name in self.study.patient_ids]
        encoder = recipe_of(self.preset.text_encoder)
        identity = self.preset, self.seed, FEATURE_SCHEMA, zones, encoder, *settings
        with workspace(
            self.out, [*study_stamp(self.study.path, self.out), *self.study.frame_digests], *identity
        ) as folder:
            yield folder

    def dataset(self, splits: Mapping[str, Split], folder: Path, every_day: bool = False) -> Dataset:
        self._refuse_encoder_that_saw(splits)
        building = self.progress("Building weeks")
        data = build_dataset(
            self.study,
            self.history_of,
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
