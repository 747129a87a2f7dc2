"""Searches for settings with Optuna's TPE sampler. The test patients are never read."""

import shutil
from dataclasses import dataclass, replace

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from moodwatch.errors import MoodwatchError
from moodwatch.evaluation.tables import csv_table
from moodwatch.models.bdnet.cohort import split_study
from moodwatch.models.bdnet.fitting import fit_members
from moodwatch.models.bdnet.job import Job
from moodwatch.models.bdnet.tuning import SETTINGS_FILE, WIDTHS, Tuning
from moodwatch.models.training import DivergedError

TRIALS_FILE = "trials.csv"


@dataclass(frozen=True)
class Search:
    best: Tuning
    best_loss: float
    preset_loss: float | None


def tune(job: Job, trials: int) -> Search:
    """Each trial trains one member, and is judged by its validation loss. The first is the preset itself."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    start = Tuning.of(job.preset, job.seed)
    one_member = replace(job.preset, architecture=replace(job.preset.architecture, members=1))
    with job.workspace("tune") as work:
        splits = {name: split for name, split in split_study(job.study, job.seed).items() if split != "test"}
        data = job.dataset(splits, work / "weeks")
        unseen = job.unseen_inputs(data)

        def validation_loss(trial: optuna.Trial) -> float:
            preset, checkpoints = (
                _suggest(trial, start).applied_to(one_member),
                work / f"trial-{trial.number}",
            )
            _, loss = fit_members(
                data,
                preset,
                unseen,
                job.seed,
                checkpoints,
                lambda share: job.on_progress("Trials", share / trials),
            )
            shutil.rmtree(checkpoints)
            return loss

        storage = JournalStorage(JournalFileBackend(str(work / "trials.log")))
        search = optuna.create_study(storage=storage, study_name="bdnet", load_if_exists=True)
        done = len(search.get_trials(states=[TrialState.COMPLETE]))
        # With the same seed, a search that goes on would draw its first trials again.
        search.sampler = optuna.samplers.TPESampler(seed=(job.seed + len(search.trials)) % 2**32)
        if not done:
            search.enqueue_trial(start.model_dump(exclude={"preset", "seed"}))
        job.on_progress("Trials", min(done / trials, 1))
        search.optimize(validation_loss, max(trials - done, 0), catch=DivergedError)

        finished = search.get_trials(states=[TrialState.COMPLETE])
        if not finished:
            raise MoodwatchError("training diverged in every trial")
        with csv_table(job.out / TRIALS_FILE, ["trial", "validation_loss", *finished[0].params]) as write:
            write(
                {"trial": trial.number, "validation_loss": trial.value, **trial.params} for trial in finished
            )
        best = start.model_copy(update=search.best_params)
        (job.out / SETTINGS_FILE).write_text(best.model_dump_json(indent=2) + "\n", encoding="utf-8")
        own = (trial.value for trial in finished if start.model_copy(update=trial.params) == start)
        return Search(best, search.best_value, next(own, None))


def _suggest(trial: optuna.Trial, start: Tuning) -> Tuning:
    trial.suggest_float("learning_rate", start.learning_rate / 10, start.learning_rate * 5, log=True)
    trial.suggest_float("weight_decay", 1e-3, 2, log=True)
    trial.suggest_float("dropout", 0, 0.5)
    for name in WIDTHS:
        width = getattr(start, name)
        trial.suggest_categorical(name, [width // 2, width, 2 * width])
    return start.model_copy(update=trial.params)
