"""The cheap models that could beat BD-Net: gradient boosting on summaries of the same windows."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from more_itertools import sliced
from sklearn.ensemble import HistGradientBoostingClassifier

from moodwatch.arrays import Bools, Float32s, Float64s, Int64s
from moodwatch.events import SELF_REPORT_ITEMS
from moodwatch.experiments.bdnet.dataset import Dataset
from moodwatch.experiments.bdnet.days import NO_ONSET, natural_weights
from moodwatch.metrics import STATES
from moodwatch.models import SHARES, Scaling, Split
from moodwatch.models.bdnet import MEASURE_NAMES, WINDOWS_AT_ONCE, Windows

Summary = Callable[[Windows], Float32s]
_SELF_REPORTS = [MEASURE_NAMES.index(item) for item in SELF_REPORT_ITEMS]
_DEPTHS = (1, 2, 4)  # the validation patients choose, as they do the number of trees
_BINS = 63
_RECENT_DAYS = 3
_SMALLEST_SHARE = 1e-6


def weekly_summary(windows: Windows) -> Float32s:
    """Everything that BD-Net reads, but for the text of the notes."""
    signals, episodes = windows["signals"][:, 0].astype(np.float32), windows["episodes"]
    has_episode = np.isfinite(windows["episode_age_days"])
    return _side_by_side(
        _over_time(windows["daily_z"], _RECENT_DAYS),
        _over_time(signals, signals.shape[1] * _RECENT_DAYS // 7),
        windows["rhythm"],
        windows["ratings"],
        np.where(has_episode[:, :1], episodes[:, 0], np.nan),
        (episodes * has_episode[..., None]).sum(axis=1),
        windows["note_age_days"][:, :2],
        windows["known_state"],
        windows["history"],
    )


def self_report_summary(windows: Windows) -> Float32s:
    return _over_time(windows["daily_z"][..., _SELF_REPORTS], _RECENT_DAYS)


def mask_summary(windows: Windows) -> Float32s:
    """Only what is missing, which may itself follow mood."""
    observed = windows["observed"][:, 0].astype(np.float32)
    return _side_by_side(
        _over_time(np.isfinite(windows["daily_z"]).astype(np.float32), _RECENT_DAYS),
        _over_time(observed, observed.shape[1] * _RECENT_DAYS // 7),
    )


SUMMARIES: dict[str, Summary] = {
    "gradient boosting": weekly_summary,
    "self-reports alone": self_report_summary,
    "the mask alone": mask_summary,
}


@dataclass(frozen=True)
class Booster:
    """Learns from the training patients, and stops and is calibrated on the validation patients."""

    data: Dataset
    negative_share: float
    seed: int
    tables: dict[Split, Float32s]

    @classmethod
    def on(cls, summary: Summary, data: Dataset, negative_share: float, seed: int) -> "Booster":
        tables = {
            split: np.concatenate([summary(data.read(rows)[0]) for rows in sliced(every, WINDOWS_AT_ONCE)])
            for split in SHARES
            if len(every := data.rows(split))
        }
        # A column with nothing in it cannot be binned.
        used = np.isfinite(tables["training"]).any(axis=0)
        return cls(data, negative_share, seed, {split: table[:, used] for split, table in tables.items()})

    def onset_risks(self) -> tuple[Float64s, Float64s]:
        """For every day of the validation patients, and of the test patients."""
        training, validation = (self.data.days[self.data.rows(split)] for split in ("training", "validation"))
        happened, held_out = training["onset"] != NO_ONSET, validation["onset"] != NO_ONSET
        checked = validation["at_risk"] & validation["sampled"]
        log_shares = self._log_shares(happened, training["at_risk"], held_out, checked, 2, None)
        validation_odds, test_odds = (np.diff(shares).T for shares in log_shares)
        scaling = Scaling.fit_odds(validation_odds[:, validation["at_risk"]], held_out[validation["at_risk"]])
        return scaling.risk(validation_odds), scaling.risk(test_odds)

    def states(self) -> Float64s:
        """For every day of the test patients."""
        training, validation = (self.data.days[self.data.rows(split)] for split in ("training", "validation"))
        natural = natural_weights(training, self.negative_share)
        everyone, checked = np.ones(len(training), bool), np.ones(len(validation), bool)
        held_out, test = self._binned()._log_shares(
            training["state"], everyone, validation["state"], checked, len(STATES), natural
        )
        return Scaling.fit_classes(held_out[None], validation["state"]).probabilities(test[None])

    def _binned(self) -> "Booster":
        """Given weights, scikit-learn takes five times as long to choose its bins as to grow the trees."""
        cuts = np.nanquantile(self.tables["training"], np.arange(1, _BINS) / _BINS, axis=0).T
        tables = {split: table.copy() for split, table in self.tables.items()}
        for table in tables.values():
            for column, own in zip(table.T, cuts, strict=True):
                column[:] = np.where(np.isnan(column), np.nan, own.searchsorted(column))
        return replace(self, tables=tables)

    def _log_shares(
        self,
        labels: Bools | Int64s,
        taught: Bools,
        held_out: Bools | Int64s,
        checked: Bools,
        classes: int,
        weights: Float64s | None,
    ) -> tuple[Float64s, Float64s]:
        seen = np.unique(labels[taught]).astype(np.int64)
        checked = checked & np.isin(held_out, seen)
        model = None
        if len(seen) > 1 and checked.any() and self.tables["training"].shape[1]:
            models = [
                HistGradientBoostingClassifier(
                    learning_rate=0.05,
                    max_iter=500,
                    max_depth=depth,
                    min_samples_leaf=40,
                    l2_regularization=10,
                    max_features=0.3,
                    max_bins=_BINS,
                    early_stopping=True,
                    n_iter_no_change=15,
                    random_state=self.seed % 2**32,
                ).fit(
                    self.tables["training"][taught],
                    labels[taught],
                    weights,
                    X_val=self.tables["validation"][checked],
                    y_val=held_out[checked],
                )
                for depth in _DEPTHS
            ]
            model = max(models, key=lambda fitted: fitted.validation_score_[-1])

        def log_shares(table: Float32s) -> Float64s:
            shares = np.full((len(table), classes), _SMALLEST_SHARE)
            shares[:, seen] += (
                model.predict_proba(table) if model else np.bincount(labels)[seen] / len(labels)
            )
            return np.asarray(np.log(shares))

        return log_shares(self.tables["validation"]), log_shares(self.tables["test"])


def _over_time(values: Float32s, recent: int) -> Float32s:
    """Each column's mean, recent mean, spread and share present, from (windows, times, columns)."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a mean of nothing is NaN
        means = np.nanmean(values, 1), np.nanmean(values[:, -max(recent, 1) :], 1)
        return _side_by_side(*means, np.nanstd(values, 1), np.isfinite(values).mean(1))


def _side_by_side(*columns: Float32s) -> Float32s:
    return np.column_stack(columns).astype(np.float32)
