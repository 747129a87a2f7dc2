"""Logistic regression on held-out people. Nothing about a person shapes the model that scores them."""

from collections.abc import Sequence

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import BaseCrossValidator, StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.errors import MoodwatchError

_INNER_FOLDS = 5
_INVERSE_PENALTIES = np.geomspace(0.01, 10, 7)


def held_out_risks(
    feature_sets: Sequence[Float64s],
    happened: Bools,
    person: Int64s,
    folds: BaseCrossValidator,
    balanced: bool = False,
) -> Float64s:
    """The mean risk from one regression for each set. `balanced` weighs both outcomes alike."""
    # Every fold must hold somebody, and every inner fold both outcomes.
    needed = max(_INNER_FOLDS + 1, getattr(folds, "n_splits", 0))
    if (people := min(len(np.unique(person[side])) for side in (happened, ~happened))) < needed:
        raise MoodwatchError(f"this needs at least {needed} people with each outcome, and one has {people}")
    risks = np.zeros(len(happened))
    for training, test in folds.split(person, happened, person):
        inner = list(StratifiedGroupKFold(_INNER_FOLDS).split(training, happened[training], person[training]))
        regression = LogisticRegressionCV(
            Cs=_INVERSE_PENALTIES,
            l1_ratios=[0],
            cv=inner,
            scoring="neg_log_loss",
            solver="newton-cholesky",
            class_weight="balanced" if balanced else None,
            use_legacy_attributes=False,
        )
        model = make_pipeline(
            SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler(), regression
        )
        for features in feature_sets:
            model.fit(features[training], happened[training])
            risks[test] += model.predict_proba(features[test])[:, 1]
    return risks / len(feature_sets)
