"""Replays a whole study, a patient at a time on every core, and writes what happened."""

import pickle
import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

from moodwatch.cores import core_count, parallel_map
from moodwatch.errors import InputError
from moodwatch.evaluation.outcomes import Outcome, outcome_of
from moodwatch.evaluation.tables import ALERT_COLUMNS, SCORE_COLUMNS, csv_table, result_row
from moodwatch.events import Alert, Score
from moodwatch.features.history import History
from moodwatch.features.week import Week
from moodwatch.models.detector import Detector
from moodwatch.models.scorer import Prediction, Scorer
from moodwatch.models.succession import Succession
from moodwatch.readers.study import Study
from moodwatch_streams.history import study_epochs
from moodwatch_streams.replay import last_monitored_us, replay_patient, study_end_us
from moodwatch_streams.resources import open_model
from moodwatch_streams.rules import Rules
from moodwatch_streams.stages.intake import Monitoring

# Wraps a long loop in a progress bar: (items, description, total).
Track = Callable[[Iterator[Any], str, int], Iterator[Any]]
_FILES = ("scores.csv", "alerts.csv", "metrics.json", "report.html")
_PATIENTS_PER_PROCESS = 2  # at least, to be worth its start
_model_of_process = cache(open_model)


def replay_study(study: Study, out: Path, bundle: Path | None, rules: Rules, track: Track) -> dict[str, Any]:
    """Returns the metrics. The files in `out` are replaced only once the whole study has run."""
    info = _model_of_process(bundle).info
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as name:
        scratch = Path(name)
        outcomes, notices = _run(study, scratch, bundle, rules, track)

        # Only here, so that no worker pays for importing the statistics and the plotting.
        from moodwatch.evaluation.pages import as_json
        from moodwatch.evaluation.report import render_report
        from moodwatch.evaluation.summary import summarize

        unscored = len(study.patient_ids) - len(outcomes)
        summary = summarize(study.path.resolve().name, outcomes, info, unscored, [*study.notices, *notices])
        (scratch / "metrics.json").write_text(as_json(summary.metrics), encoding="utf-8")
        (scratch / "report.html").write_text(render_report(summary), encoding="utf-8")
        for file in _FILES:
            shutil.move(scratch / file, out / file)
    return summary.metrics


def _run(
    study: Study, scratch: Path, bundle: Path | None, rules: Rules, track: Track
) -> tuple[list[Outcome], list[str]]:
    """Writes the scores and alerts. Returns each scored patient's outcome, and the recordings' notices."""
    files = {patient_id: scratch / str(index) for index, patient_id in enumerate(study.patient_ids)}
    last_us, notices, outcomes = {}, [], []
    with parallel_map(min(core_count(), len(files) // _PATIENTS_PER_PROCESS)) as each:
        # Nobody can be scored to the study's end before everybody's data has been read.
        reading = track(
            each(_read, map(study.only, files), files.values()), "Reading and cleaning", len(files)
        )
        for patient_id, (own_last_us, own_notices) in zip(files, reading, strict=True):
            notices += own_notices
            if own_last_us is not None:
                last_us[patient_id] = own_last_us
        if not last_us:
            raise InputError(
                study.path, "holds no recordings, epochs, daily summaries or self-reports to score"
            )

        until_us = study_end_us(study, max(last_us.values()), rules.schedule)
        replay = partial(_replay, until_us=until_us, bundle=bundle, rules=rules)
        results = each(replay, map(study.only, last_us), map(files.get, last_us), last_us.values())
        with (
            csv_table(scratch / "scores.csv", SCORE_COLUMNS) as write_scores,
            csv_table(scratch / "alerts.csv", ALERT_COLUMNS) as write_alerts,
        ):
            for scores, alerts, outcome in track(results, "Scoring", len(last_us)):
                write_scores(map(result_row, scores))
                write_alerts(map(result_row, alerts))
                outcomes += [outcome] if outcome else []
    if not outcomes:
        raise InputError(
            study.path, "holds nobody to score: every patient was discharged before their first score"
        )
    return outcomes, notices


def _read(study: Study, cleaned_file: Path) -> tuple[int | None, list[str]]:
    """`study` holds one patient. What took cleaning is kept, and the rest is cheaper to read again."""
    [patient_id] = study.patient_ids
    epochs = study_epochs(study, patient_id)
    if study.recordings_folder(patient_id):
        cleaned_file.write_bytes(pickle.dumps(epochs))
    history = History(patient_id, study.records(patient_id, *get_args(Monitoring)), *epochs)
    return last_monitored_us(history), study.notices


def _replay(
    study: Study, cleaned_file: Path, last_us: int, until_us: int, bundle: Path | None, rules: Rules
) -> tuple[list[Score], list[Alert], Outcome | None]:
    [patient_id] = study.patient_ids
    epochs = pickle.loads(cleaned_file.read_bytes()) if cleaned_file.exists() else study.epochs(patient_id)
    history = History(patient_id, study.records(patient_id), *epochs)
    baseline: dict[int, Prediction] = {}
    scores, alerts = replay_patient(history, until_us, _shadowed(_model_of_process(bundle), baseline), rules)
    every_days = rules.schedule.every_days
    return (
        scores,
        alerts,
        outcome_of(history, scores, alerts, baseline, last_us, every_days) if scores else None,
    )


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
