"""Searches for BD-Net's settings. The test patients are never read."""

import shutil
from dataclasses import dataclass

import optuna

from moodwatch.experiments.bdnet.dataset import BdNetJob
from moodwatch.experiments.bdnet.days import split_study
from moodwatch.experiments.bdnet.fitting import fit_members
from moodwatch.experiments.bdnet.options import SETTINGS_FILE, WIDTHS, TunedSettings
from moodwatch.experiments.jobs import StageProgress
from moodwatch.experiments.search import run_search
from moodwatch.io import csv_table

TRIALS_FILE = "trials.csv"


@dataclass(frozen=True)
class Search:
    best: TunedSettings
    best_loss: float
    preset_loss: float | None


def search_settings(job: BdNetJob, trials: int) -> Search:
    """Each trial trains one member, and is judged by its validation loss. The first is the preset itself."""
    start = TunedSettings.of(job.preset, job.seed)
    one_member = job.preset.with_architecture(members=1)
    with job.workspace("tune") as work:
        splits = {name: split for name, split in split_study(job.study, job.seed).items() if split != "test"}
        data = job.dataset(splits, work / "weeks")
        unseen = job.unseen_inputs(data)

        def validation_loss(trial: optuna.Trial, on_progress: StageProgress) -> float:
            preset, checkpoints = _suggest(trial, start).applied_to(one_member), work / str(trial.number)
            _, loss = fit_members(data, preset, unseen, job.seed, checkpoints, on_progress)
            shutil.rmtree(checkpoints)
            return loss

        first = start.model_dump(exclude={"preset", "seed"})
        found = run_search(
            validation_loss, first, trials, job.seed, job.progress("Trials"), work / "trials.log"
        )
        with csv_table(job.out / TRIALS_FILE, ["trial", "validation_loss", *first]) as write:
            write(
                {"trial": trial.number, "validation_loss": trial.value, **trial.params}
                for trial in sorted(found, key=lambda trial: trial.number)
            )
        best = start.model_copy(update=found[0].params)
        (job.out / SETTINGS_FILE).write_text(best.model_dump_json(indent=2) + "\n", encoding="utf-8")
        own = (trial.value for trial in found if trial.params == first)
        return Search(best, found[0].values[0], next(own, None))


def _suggest(trial: optuna.Trial, start: TunedSettings) -> TunedSettings:
    trial.suggest_float("learning_rate", start.learning_rate / 10, start.learning_rate * 5, log=True)
    trial.suggest_float("weight_decay", 1e-3, 2, log=True)
    trial.suggest_float("dropout", 0, 0.5)
    for name in WIDTHS:
        width = getattr(start, name)
        trial.suggest_categorical(name, [width // 2, width, 2 * width])
    return start.model_copy(update=trial.params)
