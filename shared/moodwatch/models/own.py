"""Makes a scorer of a user's own object, and checks every answer that it gives."""

from collections.abc import Iterable, Mapping, Sequence, Set
from copy import deepcopy
from dataclasses import fields, replace
from numbers import Integral, Real
from typing import Any

from pydantic import TypeAdapter, ValidationError

from moodwatch.errors import MoodwatchError, describe_invalid
from moodwatch.events import Score
from moodwatch.features import Week
from moodwatch.models.contract import Prediction, ScorerInfo
from moodwatch.models.detector import Detector

_INFO, _PREDICTION = TypeAdapter(ScorerInfo), TypeAdapter(Prediction)
_LONGEST_NAME = 128
_ANY_SCORE = {
    "patient_id": "any",
    "time": "2000-01-01T00:00:00Z",
    "status": "scored",
    "scorer": "any",
    "risk_scale": "ranking",
    "alert_threshold": 1,
}


class OwnModel:
    """`name` overrules the object's own. Whatever else `ScorerInfo` holds, the object may say too."""

    def __init__(self, model: Any, name: str | None = None) -> None:
        if isinstance(model, type):
            raise MoodwatchError(f"{model.__name__} is a class; give an instance, as in {model.__name__}()")
        if not callable(getattr(model, "predict", None)):
            raise MoodwatchError(
                f"a model is a bundle's path, an installed model's name, or an object with predict(weeks);"
                f" got {name or type(model).__name__}, which has no predict"
            )
        self.model, self.info = model, _info_of(model, name)

    def predict(self, weeks: Sequence[Week]) -> list[Prediction]:
        if not weeks:
            return []
        answers = self.model.predict([_copy_of(week) for week in weeks])
        if getattr(answers, "ndim", 1) != 1:
            raise self._wrong(f"an array of shape {tuple(answers.shape)}")
        if not isinstance(answers, Iterable) or isinstance(answers, str | bytes | Mapping | Set):
            raise self._wrong(f"a {type(answers).__name__} instead of a list")
        answers = answers.tolist() if hasattr(answers, "tolist") else list(answers)
        if len(answers) != len(weeks):
            raise self._wrong(f"{len(answers)} answers for {len(weeks)} weeks")
        return [self._prediction(answer, week) for answer, week in zip(answers, weeks, strict=True)]

    def check(self) -> None:
        if callable(check := getattr(self.model, "check", None)):
            check()

    def _prediction(self, answer: object, week: Week) -> Prediction:
        risk: Any = answer.onset_risk if isinstance(answer, Prediction) else answer
        risk = risk.item() if getattr(risk, "ndim", None) == 0 else risk
        if not isinstance(risk, Real):
            raise self._wrong(f"a {type(risk).__name__} as a risk")
        if not 0 <= float(risk) <= 1:
            raise self._wrong(f"a risk of {risk}")
        if not isinstance(answer, Prediction):
            # An alert names a pole and says what changed, which the detector can tell of any week.
            return replace(
                Detector().predict([week])[0],
                onset_risk=float(risk),
                opposite_risk=None,
                opposite_reasons=None,
            )
        try:
            prediction = _PREDICTION.validate_python(vars(answer))
            # A score has the limits, such as that a probability is at most 1.
            Score.model_validate(_ANY_SCORE | {k: v for k, v in vars(prediction).items() if k != "abstained"})
        except ValidationError as error:
            raise self._wrong(f"a Prediction with a wrong {describe_invalid(error.errors())}") from None
        return prediction

    def _wrong(self, answer: str) -> MoodwatchError:
        return MoodwatchError(
            f"the model {self.info.name} gave {answer};"
            " predict must give a risk from 0 to 1, or a Prediction, for each week"
        )


def _copy_of(week: Week) -> Week:
    """A model may fill gaps in place, and the score's reasons and gaps are read from the week afterwards."""
    frozen = week.profile, *week.notes, *week.assessments, *week.episodes
    return deepcopy(week, {id(event): event for event in frozen})


def _info_of(model: Any, name: str | None) -> ScorerInfo:
    # Nobody has shown its risk to be a probability, so by default it only ranks weeks.
    said: dict[str, Any] = {"name": type(model).__name__, "risk_scale": "ranking", "alert_threshold": 0.5}
    for source in (getattr(model, "info", None), model):
        for field in fields(ScorerInfo):
            if (value := getattr(source, field.name, None)) is not None:
                said[field.name] = value
    said["name"] = name or said["name"]
    name = str(said["name"])
    if isinstance(ids := said.get("training_patients"), Iterable) and not isinstance(ids, str):
        said["training_patients"] = [str(one) if isinstance(one, Integral) else one for one in ids]
    try:
        info = _INFO.validate_python(said)
    except ValidationError as error:
        raise MoodwatchError(f"the model {name} has a wrong {describe_invalid(error.errors())}") from None
    if not 0 < info.alert_threshold <= 1:
        raise MoodwatchError(
            f"the model {name} has an alert_threshold of {info.alert_threshold};"
            " it must be above 0 and at most 1"
        )
    if not 0 < len(name) <= _LONGEST_NAME or not name.isprintable() or name == Detector.info.name:
        raise MoodwatchError(
            f"a model's name has 1 to {_LONGEST_NAME} printable characters, and is not 'detector';"
            f" got {name!r}"
        )
    return info
