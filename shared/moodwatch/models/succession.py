"""Models as a site runs them: at a threshold of its own, and taking over from one another."""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from more_itertools import unique_justseen

from moodwatch.errors import MoodwatchError
from moodwatch.features import Week
from moodwatch.models.contract import Prediction, Scorer, ScorerInfo
from moodwatch.models.detector import Detector


class AtThreshold:
    """A model with the same name and risks, which alerts from another threshold."""

    def __init__(self, model: Scorer, threshold: float) -> None:
        self.info, self._model = replace(model.info, alert_threshold=threshold), model

    def predict(self, weeks: Sequence[Week]) -> list[Prediction]:
        return self._model.predict(weeks)

    def check(self) -> None:
        self._model.check()


class Succession:
    """Each model scores from its time on, and the detector before the first."""

    def __init__(self, models_from_us: dict[int, Scorer]) -> None:
        since: dict[int, Scorer] = {0: Detector(), **models_from_us}
        self.models_from_us = since
        self._times_us = sorted(since)
        self._models = [since[time_us] for time_us in self._times_us]
        infos = [model.info for model in self._models]
        self.info = ScorerInfo(
            name=", then ".join(unique_justseen(info.name for info in infos)),
            # Risks from models of both kinds can be taken together only as a ranking.
            risk_scale="ranking" if any(i.risk_scale == "ranking" for i in infos) else "probability",
            alert_threshold=infos[-1].alert_threshold,
            trained_on_simulated=any(info.trained_on_simulated for info in infos),
            training_patients=frozenset().union(*(info.training_patients for info in infos)),
        )

    def at(self, time_us: int) -> Scorer:
        return self._models[bisect_right(self._times_us, time_us) - 1]

    def predict(self, weeks: Sequence[Week]) -> list[Prediction]:
        return [self.at(week.time_us).predict([week])[0] for week in weeks]

    def check(self) -> None:
        for model in self._models:
            model.check()


def as_threshold(value: Any) -> float:
    """The threshold that somebody gave as a number or typed. At 0 an alert would never close."""
    with suppress(TypeError, ValueError):
        if 0 < float(value) <= 1 and not isinstance(value, bool):
            return float(value)
    raise MoodwatchError(f"a threshold must be above 0 and at most 1, such as 0.6; got {value!r:.40}")


def at_threshold(model: Scorer, threshold: float | None) -> Scorer:
    """With None, the model keeps its own."""
    if threshold is None:
        return model
    if not isinstance(model, Succession):
        return AtThreshold(model, threshold)
    if len({own.info.name for own in model.models_from_us.values()}) > 1:
        raise MoodwatchError(
            f"no threshold suits the risks of several models ({model.info.name}); name one with --model"
        )
    return Succession({us: AtThreshold(own, threshold) for us, own in model.models_from_us.items()})
