"""Searches for settings with Optuna's TPE sampler."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from moodwatch.errors import MoodwatchError
from moodwatch.experiments.jobs import StageProgress
from moodwatch.experiments.loop import DivergedError


def run_search(
    loss_of: Callable[[optuna.Trial, StageProgress], float],
    first: dict[str, Any],
    trials: int,
    seed: int,
    on_progress: StageProgress,
    journal: Path | None = None,
) -> list[FrozenTrial]:
    """The trials that finished, the best first. The first tried has the settings `first`.

    A search that was stopped goes on from its `journal`.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = JournalStorage(JournalFileBackend(str(journal))) if journal else None
    search = optuna.create_study(storage=storage, study_name="search", load_if_exists=True)
    done = len(search.get_trials(states=[TrialState.COMPLETE]))
    # With the same seed, a search that goes on would draw its first trials again.
    search.sampler = optuna.samplers.TPESampler(seed=(seed + len(search.trials)) % 2**32)
    if not done:
        search.enqueue_trial(first)
    on_progress(min(done / trials, 1))
    search.optimize(
        lambda trial: loss_of(trial, lambda share: on_progress(share / trials)),
        max(trials - done, 0),
        catch=DivergedError,
    )
    if not (finished := search.get_trials(states=[TrialState.COMPLETE])):
        raise MoodwatchError("training diverged in every trial")
    return sorted(finished, key=lambda trial: trial.values[0])
