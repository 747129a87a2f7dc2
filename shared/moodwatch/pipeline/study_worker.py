"""What each process of a study's replay does with the patient whom it is handed."""

import pickle
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import get_args

from moodwatch.events import Alert, Score
from moodwatch.features import History, Week, study_epochs
from moodwatch.io import Study
from moodwatch.metrics import Outcome, outcome_of
from moodwatch.models import Detector, Prediction, Scorer, ScorerInfo, Succession, load_scorer
from moodwatch.pipeline.history import last_monitored_us, replay_patient
from moodwatch.pipeline.intake import Monitoring
from moodwatch.pipeline.rules import Rules

_model_of_process = cache(load_scorer)


def describe_model(bundle: Path | None) -> ScorerInfo:
    return _model_of_process(bundle).info


def read_patient(study: Study, cleaned_file: Path) -> tuple[int | None, list[str]]:
    """`study` holds one patient. What took cleaning is kept, and the rest is cheaper to read again."""
    [patient_id] = study.patient_ids
    epochs = study_epochs(study, patient_id)
    if study.recordings_folder(patient_id):
        cleaned_file.write_bytes(pickle.dumps(epochs))
    history = History(patient_id, study.records(patient_id, *get_args(Monitoring)), *epochs)
    return last_monitored_us(history), study.notices


def score_patient(
    study: Study, cleaned_file: Path, last_us: int, until_us: int, bundle: Path | None, rules: Rules
) -> tuple[list[Score], list[Alert], Outcome | None]:
    [patient_id] = study.patient_ids
    epochs = pickle.loads(cleaned_file.read_bytes()) if cleaned_file.exists() else study.epochs(patient_id)
    history = History(patient_id, study.records(patient_id), *epochs)
    baseline: dict[int, Prediction] = {}
    scores, alerts = replay_patient(history, until_us, _shadowed(_model_of_process(bundle), baseline), rules)
    if not scores:
        return scores, alerts, None
    detector = {time_us: (made.onset_risk, made.polarity) for time_us, made in baseline.items()}
    return scores, alerts, outcome_of(history, scores, alerts, detector, last_us, rules.schedule.every_days)


def _shadowed(model: Scorer, baseline: dict[int, Prediction]) -> Scorer:
    if isinstance(model, Succession):
        return Succession({us: _shadowed(own, baseline) for us, own in model.models_from_us.items()})
    return model if isinstance(model, Detector) else _Shadowed(model, baseline)


class _Shadowed:
    """A model whose weeks the detector scores too, which costs far less than a second replay."""

    def __init__(self, model: Scorer, baseline: dict[int, Prediction]) -> None:
        self.info, self._model, self._baseline = model.info, model, baseline

    def predict(self, weeks: Sequence[Week]) -> list[Prediction]:
        self._baseline.update(zip((week.time_us for week in weeks), Detector().predict(weeks), strict=True))
        return self._model.predict(weeks)

    def check(self) -> None:
        self._model.check()
