"""The paper's Bayesian search, by cross-validation within the training patients."""

from dataclasses import replace

import numpy as np
import optuna
import pandas as pd

from moodwatch.arrays import Int64s
from moodwatch.experiments.comorbidity.features import FOLDS
from moodwatch.experiments.comorbidity.fitting import train_network
from moodwatch.experiments.comorbidity.problem import pose
from moodwatch.experiments.progress import StageProgress
from moodwatch.experiments.search import run_search
from moodwatch.models.comorbidity import Cohort, Preset, Target, Thresholds


def search(
    cohort: Cohort,
    target: Target,
    rows: Int64s,
    thresholds: Thresholds,
    preset: Preset,
    trials: int,
    seed: int,
    on_progress: StageProgress,
) -> Preset:
    """The first trial is `preset` itself. Each fold has a graph and features of its own."""
    # Patients are dealt out in order of their rarest class, which stratifies the folds.
    order = (
        target.rarest_of_patients(cohort)
        .loc[np.unique(cohort.patient[rows])]
        .sort_values(kind="stable")
        .index
    )
    fold = order.get_indexer(pd.Index(cohort.patient[rows])) % FOLDS
    problems = [
        pose(
            cohort,
            target,
            {"training": rows[fold != held], "validation": rows[fold == held]},
            thresholds,
            seed,
        )
        for held in range(FOLDS)
    ]

    def varied(dropout: float, learning_rate: float, weight_decay: float) -> Preset:
        schedule = replace(preset.schedule, learning_rate=learning_rate, weight_decay=weight_decay)
        return replace(preset, architecture=replace(preset.architecture, dropout=dropout), schedule=schedule)

    def mean_loss(trial: optuna.Trial, on_progress: StageProgress) -> float:
        tried = varied(
            trial.suggest_float("dropout", 0.1, 0.5),
            trial.suggest_float("learning_rate", 1e-4, 1e-2, log=True),
            trial.suggest_float("weight_decay", 1e-6, 1e-2, log=True),
        )
        runs = (train_network(own, tried, seed, lambda share: on_progress(share / FOLDS)) for own in problems)
        return float(np.mean([min(losses) for _, losses in runs]))

    first = {
        "dropout": preset.architecture.dropout,
        "learning_rate": preset.schedule.learning_rate,
        "weight_decay": preset.schedule.weight_decay,
    }
    return varied(**run_search(mean_loss, first, trials, seed, on_progress)[0].params)
