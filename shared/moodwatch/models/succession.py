"""Models that took over from one another, as in the history of a running system."""

from bisect import bisect_right
from collections.abc import Sequence

from moodwatch.features import Week
from moodwatch.models.contract import Prediction, Scorer, ScorerInfo
from moodwatch.models.detector import Detector


class Succession:
    """Each model scores from its time on, and the detector before the first."""

    def __init__(self, models_from_us: dict[int, Scorer]) -> None:
        since: dict[int, Scorer] = {0: Detector(), **models_from_us}
        self.models_from_us = since
        self._times_us = sorted(since)
        self._models = [since[time_us] for time_us in self._times_us]
        infos = [model.info for model in self._models]
        self.info = ScorerInfo(
            name=", then ".join(info.name for info in infos),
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
