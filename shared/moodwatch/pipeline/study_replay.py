"""Replays a whole study through the live stages, a patient at a time on every core, and evaluates it."""

import json
import pickle
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import time
from functools import cache, partial
from math import inf
from numbers import Real
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle
import pandas as pd
from loky import cpu_count

from moodwatch.cores import parallel_map
from moodwatch.errors import InputError, MoodwatchError, output_folder, require_whole_number
from moodwatch.events import RECORD_TYPES, Alert, Score
from moodwatch.features import History, Week, study_epochs
from moodwatch.files import written_whole
from moodwatch.io import Study, StudySource, as_study, csv_table
from moodwatch.metrics import Intervention, PatientOutcome, Risks, outcome_of
from moodwatch.models import (
    SWITCHES_FILE,
    Detector,
    Prediction,
    Scorer,
    ScorerInfo,
    Succession,
    as_threshold,
    at_threshold,
    exported_models,
    load_scorer,
)
from moodwatch.pipeline.history import last_monitored_us, replay_patient, study_end_us
from moodwatch.pipeline.rules import NOON, Rules, Schedule
from moodwatch.reports import ALERT_COLUMNS, SCORE_COLUMNS, alert_rows, read_results, score_rows

# It takes this many to be worth a worker's start, unless they have recordings to clean.
_PATIENTS_PER_PROCESS = 4


@dataclass(frozen=True, eq=False, repr=False)
class Replay:
    """What `replay` found: scores.csv and alerts.csv as data frames, and metrics.json as a dict."""

    scores: pd.DataFrame
    alerts: pd.DataFrame
    metrics: dict[str, Any]

    def __repr__(self) -> str:
        return (
            f"<Replay by {self.metrics['scorer']}: {len(self.scores):,} scores, {len(self.alerts):,} alerts>"
        )


def replay(
    study: StudySource,
    model: object = None,
    *,
    out: str | PathLike[str] | None = None,
    threshold: float | None = None,
    alerts_per_year: float | None = None,
    held_out: bool = False,
    timezone: str | None = None,
    score_time: time = NOON,
    score_every_days: int = 1,
    processes: int | None = None,
    on_progress: Callable[[str, float], None] | None = None,
) -> Replay:
    """Run a study through the live stages on a virtual clock, and evaluate it. Nobody is paged.

    Parameters
    ----------
    study
        A study folder, a study that has been read, or data frames by the names of its tables.
    model
        Whatever `load_model` takes: a bundle's folder, "detector", an installed model's name, or an object
        with `predict`. By default an export's own models score, and otherwise the detector.
    out
        A folder for scores.csv, alerts.csv, metrics.json and report.html. By default no file is kept.
    threshold
        The risk from which the model alerts, above 0 and at most 1. By default, the model's own.
    alerts_per_year
        A budget of the model's onset alerts a patient-year. `metrics["proposal"]` then has the threshold that
        keeps to it, or says why there is none. It needs no labels, and changes no score or alert.
    held_out
        Skip the patients who were used to train the model.
    timezone
        The IANA zone of patients who have none, if the study has not been read yet. By default, UTC.
    score_time
        The time of day at which each patient is scored, on their own clock.
    score_every_days
        The days from one score to the next, from 1 to 28.
    processes
        How many processes score, each with its own copy of the model. By default a model that is given by
        its folder or name uses every core that the study can keep busy, and an object scores in this process.
    on_progress
        Is called with the name of a stage and each further share of it that is done. The shares add up to 1.

    Returns
    -------
    Replay
        `scores` and `alerts` are data frames with the CSV files' columns, and times in UTC. `metrics` is what
        metrics.json holds. Its "notices" say what was ignored in the study, and why.

    Examples
    --------
    >>> import moodwatch
    >>> found = moodwatch.replay(moodwatch.simulate(patients=1, weeks=3))
    >>> found.scores["status"].iloc[[0, -1]].tolist()
    ['insufficient_data', 'scored']
    >>> found.metrics["scorer"]
    'detector'
    """
    require_whole_number("score_every_days", score_every_days, 1, 28)
    if not isinstance(score_time, time):
        raise MoodwatchError(f"score_time must be a datetime.time; got {score_time!r}")
    if processes is not None:
        require_whole_number("processes", processes, 1)
    if threshold is not None:
        threshold = as_threshold(threshold)
    with TemporaryDirectory(prefix="moodwatch-replay-") as scratch:
        folder = output_folder(scratch if out is None else out)
        metrics = write_replay(
            as_study(study, timezone),
            model,
            folder,
            Schedule(score_time, score_every_days),
            threshold=threshold,
            alerts_per_year=alerts_per_year,
            held_out=held_out,
            with_report=out is not None,
            processes=processes,
            on_progress=on_progress,
        )
        return Replay(read_results(folder / "scores.csv"), read_results(folder / "alerts.csv"), metrics)


def write_replay(
    study: Study,
    model: object,
    out: Path,
    schedule: Schedule,
    *,
    threshold: float | None = None,
    alerts_per_year: float | None = None,
    held_out: bool = False,
    with_report: bool = True,
    processes: int | None = None,
    on_progress: Callable[[str, float], None] | None = None,
) -> dict[str, Any]:
    """As `replay`, but it returns only the metrics, and so holds one patient's scores at a time.

    The files in `out` are replaced only once the whole study has run.
    """

    def tracked(stage: str, results: Iterable[Any], total: int) -> Iterator[Any]:
        tell = on_progress or (lambda stage, share: None)
        tell(stage, 0)
        for result in results:
            yield result
            tell(stage, 1 / total)

    if alerts_per_year is not None and not (isinstance(alerts_per_year, Real) and 0 < alerts_per_year < inf):
        raise MoodwatchError(
            f"the alerts a patient-year must be a number above 0; got {alerts_per_year!r:.40}"
        )
    rules, notices = Rules("replay", schedule, site_limits=study.site_limits), list(study.notices)
    if model is None and (model := exported_models(study.path)):
        # As in the system that it came from, a model of simulated people scores no real one.
        rules = replace(rules, mode="import")
    is_object = not isinstance(model, str | PathLike | None)
    workers = processes or _processes_worth_starting(study)
    # An object may keep state or hold what cannot be copied, so it is copied only on request.
    scores_here = workers <= 1 or (is_object and not processes)

    out.mkdir(parents=True, exist_ok=True)
    with written_whole(out) as draft:
        draft.mkdir()
        get_model: Callable[[], Scorer]
        if scores_here:
            get_model = cache(partial(load_scorer, model))
        else:
            get_model = _for_workers(load_scorer(model) if is_object else model, draft.with_name("model"))
        get_model = partial(_at_threshold, get_model, threshold)
        with parallel_map(workers) as each:
            each_with_model: Callable[..., Iterator[Any]] = map if scores_here else each
            # Asked of a worker, so that this process need not hold the model too.
            [info] = each_with_model(_describe, [get_model])
            if held_out:
                study = _held_out(study, info, notices)
            cleaned = {name: draft.with_name(str(index)) for index, name in enumerate(study.patient_ids)}

            # Nobody can be scored to the study's end before everybody's data has been read.
            read = each(_read_patient, map(study.only, cleaned), cleaned.values())
            last_us = _last_data_us(study, tracked("Reading and cleaning", read, len(cleaned)), notices)
            until_us = study_end_us(study, max(last_us.values()), schedule)
            score = partial(_score_patient, until_us=until_us, get_model=get_model, rules=rules)
            scored = each_with_model(
                score, map(study.only, last_us), map(cleaned.get, last_us), last_us.values()
            )
            outcomes = _write_tables(tracked("Scoring", scored, len(last_us)), draft)
        if not outcomes:
            raise InputError(
                study.path, "holds nobody to score: every patient was discharged before their first score"
            )
        scorers = set[str]().union(*(outcome.scorers for outcome in outcomes))
        if threshold and scorers - {info.name}:
            notices.append(f"the detector stood in for {info.name}, and there it kept its own threshold")
        typed = _as_typed(model, min(scorers, default=info.name))
        return _write_evaluation(study, outcomes, info, notices, typed, alerts_per_year, draft, with_report)


def _as_typed(model: object, scorer: str) -> str:
    """What to give `moodwatch model use` for the model that scored."""
    if scorer != Detector.info.name and isinstance(model, str | PathLike):
        if not (Path(model) / SWITCHES_FILE).is_file():
            return shlex.quote(str(model))
        if (bundle := Path(model) / scorer).is_dir():
            return shlex.quote(str(bundle))
    return shlex.quote(scorer)


def _processes_worth_starting(study: Study) -> int:
    with_recordings = sum(study.recordings_folder(patient_id) is not None for patient_id in study.patient_ids)
    return min(cpu_count(), max(with_recordings, len(study.patient_ids) // _PATIENTS_PER_PROCESS))


def _for_workers(model: object, file: Path) -> Callable[[], Scorer]:
    """The model goes by a file, so that it is not sent again with every patient."""
    try:
        file.write_bytes(cloudpickle.dumps(model))
    except (TypeError, pickle.PicklingError) as error:
        raise MoodwatchError(
            f"the model cannot be copied to other processes ({error}); leave out `processes`"
        ) from None
    return partial(_model_of_worker, file)


@cache
def _model_of_worker(file: Path) -> Scorer:
    return load_scorer(pickle.loads(file.read_bytes()))


def _at_threshold(get_model: Callable[[], Scorer], threshold: float | None) -> Scorer:
    return at_threshold(get_model(), threshold)


def _describe(get_model: Callable[[], Scorer]) -> ScorerInfo:
    return get_model().info


def _held_out(study: Study, info: ScorerInfo, notices: list[str]) -> Study:
    unseen = [patient_id for patient_id in study.patient_ids if patient_id not in info.training_patients]
    if not unseen:
        raise InputError(study.path, "holds nobody but patients who were used to train the model")
    if seen := len(study.patient_ids) - len(unseen):
        notices.append(f"{study.path}: patients who were used to train the model, and are left out: {seen:,}")
    return study.only(*unseen)


def _read_patient(study: Study, cleaned_file: Path) -> tuple[int | None, list[str]]:
    """`study` holds one patient. What took cleaning is kept, and the rest is cheaper to read again."""
    [patient_id] = study.patient_ids
    epochs = study_epochs(study, patient_id)
    if study.recordings_folder(patient_id):
        cleaned_file.write_bytes(pickle.dumps(epochs))
    history = History(
        patient_id,
        study.records(patient_id, *(kind for kind in RECORD_TYPES if kind.spec.starts_monitoring)),
        *epochs,
    )
    return last_monitored_us(history), study.notices


def _last_data_us(study: Study, read: Iterator[Any], notices: list[str]) -> dict[str, int]:
    """Of each patient who has any."""
    last_us = {}
    told = set(notices)  # a study whose recordings were read before has their notices already
    for patient_id, (own_last_us, own_notices) in zip(study.patient_ids, read, strict=True):
        notices += [notice for notice in own_notices if notice not in told]
        if own_last_us is not None:
            last_us[patient_id] = own_last_us
    if not last_us:
        raise InputError(study.path, "holds no recordings, epochs, daily summaries or self-reports to score")
    return last_us


def _score_patient(
    study: Study,
    cleaned_file: Path,
    last_us: int,
    until_us: int,
    get_model: Callable[[], Scorer],
    rules: Rules,
) -> tuple[list[Score], list[Alert], PatientOutcome | None]:
    [patient_id] = study.patient_ids
    epochs = pickle.loads(cleaned_file.read_bytes()) if cleaned_file.exists() else study.epochs(patient_id)
    history = History(patient_id, study.records(patient_id), *epochs)
    baseline: dict[int, Prediction] = {}
    outputs: list[object] = []
    scores, alerts = replay_patient(
        history, until_us, _shadowed(get_model(), baseline), rules, outputs.append
    )
    if not scores:
        return scores, alerts, None
    detector = {
        us: Risks(made.onset_risk, made.polarity, made.opposite_risk) for us, made in baseline.items()
    }
    interventions = [output for output in outputs if isinstance(output, Intervention)]
    outcome = outcome_of(history, scores, alerts, detector, last_us, rules.schedule.every_days, interventions)
    return scores, alerts, outcome


def _shadowed(model: Scorer, baseline: dict[int, Prediction]) -> Scorer:
    if isinstance(model, Succession):
        return Succession({us: _shadowed(own, baseline) for us, own in model.models_from_us.items()})
    return model if model.info.name == Detector.info.name else _Shadowed(model, baseline)


class _Shadowed:
    """A model whose weeks the detector scores too, which costs far less than a second replay."""

    def __init__(self, model: Scorer, baseline: dict[int, Prediction]) -> None:
        self.info, self._model, self._baseline = model.info, model, baseline

    def predict(self, weeks: Sequence[Week]) -> list[Prediction]:
        self._baseline.update(zip((week.time_us for week in weeks), Detector().predict(weeks), strict=True))
        return self._model.predict(weeks)

    def check(self) -> None:
        self._model.check()


def _write_tables(scored: Iterator[Any], folder: Path) -> list[PatientOutcome]:
    outcomes = []
    with (
        csv_table(folder / "scores.csv", SCORE_COLUMNS) as write_scores,
        csv_table(folder / "alerts.csv", ALERT_COLUMNS) as write_alerts,
    ):
        for scores, alerts, outcome in scored:
            write_scores(score_rows(scores))
            write_alerts(alert_rows(alerts))
            outcomes += [outcome] if outcome else []
    return outcomes


def _write_evaluation(
    study: Study,
    outcomes: list[PatientOutcome],
    info: ScorerInfo,
    notices: list[str],
    model_as_typed: str,
    alerts_per_year: float | None,
    folder: Path,
    with_report: bool,
) -> dict[str, Any]:
    # Only here, so that bad input does not wait for the statistics and the plotting to be imported.
    from moodwatch.reports import as_json, summarize_replay

    unscored = len(study.patient_ids) - len(outcomes)
    summary = summarize_replay(
        study.path.resolve().name, outcomes, info, unscored, notices, model_as_typed, alerts_per_year
    )
    (folder / "metrics.json").write_text(text := as_json(summary.metrics), encoding="utf-8")
    if with_report:
        from moodwatch.reports import render_replay_report

        (folder / "report.html").write_text(render_replay_report(summary), encoding="utf-8")
    return dict(json.loads(text))
