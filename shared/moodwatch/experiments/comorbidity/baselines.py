"""Models of the bag of the graph's codes, each tuned and calibrated on the validation patients."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from moodwatch.arrays import Float64s
from moodwatch.experiments.comorbidity.problem import Problem
from moodwatch.models import Scaling

LOGISTIC = "Logistic regression"
_LEAST_PROBABILITY = 1e-4  # for a class that a forest never saw in a leaf

# Each gives fitted models to choose from.
Candidates = Callable[[Problem, int], Iterator[Any]]


def _logistic(problem: Problem, seed: int) -> Iterator[Any]:
    training = problem.cases["training"]
    for strength in (0.01, 0.03, 0.1, 0.3, 1, 3, 10):
        yield LogisticRegression(C=strength, max_iter=1000).fit(training.holds, training.labels)


def _forest(problem: Problem, seed: int) -> Iterator[Any]:
    training = problem.cases["training"]
    for leaf in (2, 8, 32):
        forest = RandomForestClassifier(100, min_samples_leaf=leaf, random_state=seed)
        yield forest.fit(training.holds, training.labels)


def _boosting(problem: Problem, seed: int) -> Iterator[Any]:
    training, validation = problem.cases["training"], problem.cases["validation"]
    is_seen = np.isin(validation.labels, training.labels)
    for leaves in (4, 16):
        trees = HistGradientBoostingClassifier(
            max_iter=500, max_leaf_nodes=leaves, l2_regularization=1, early_stopping=True, random_state=seed
        )
        yield trees.fit(
            _dense(training.holds),
            training.labels,
            X_val=_dense(validation.holds)[is_seen],
            y_val=validation.labels[is_seen],
        )


BASELINES: dict[str, Candidates] = {
    LOGISTIC: _logistic,
    "Random forest": _forest,
    "Gradient boosting": _boosting,
}


def baseline_probabilities(name: str, problem: Problem, holds: sparse.csr_array, seed: int) -> Float64s:
    validation = problem.cases["validation"]

    def logits(model: Any, sets: sparse.csr_array) -> Float64s:
        probabilities = np.zeros((1, sets.shape[0], len(problem.prior)))
        probabilities[0][:, model.classes_] = model.predict_proba(_dense(sets))
        return np.asarray(np.log(probabilities.clip(_LEAST_PROBABILITY)))

    def calibrated(model: Any) -> tuple[float, Any, Scaling]:
        own = logits(model, validation.holds)
        scaling = Scaling.fit_classes(own, validation.labels)
        return scaling.log_loss(own, validation.labels), model, scaling

    _, best, scaling = min(
        map(calibrated, BASELINES[name](problem, seed % 2**32)), key=lambda found: found[0]
    )
    return scaling.probabilities(logits(best, holds))


def _dense(holds: sparse.csr_array) -> Any:
    return holds.astype(np.float32).toarray()
