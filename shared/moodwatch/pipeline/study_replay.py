"""Replays a whole study, a patient at a time on every core, and writes what happened."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from loky import cpu_count

from moodwatch.cores import parallel_map
from moodwatch.drafts import written_whole
from moodwatch.errors import InputError
from moodwatch.io import Study, csv_table
from moodwatch.metrics import Outcome
from moodwatch.models import ScorerInfo
from moodwatch.pipeline.history import study_end_us
from moodwatch.pipeline.rules import Rules
from moodwatch.pipeline.study_worker import describe_model, read_patient, score_patient
from moodwatch.reports import ALERT_COLUMNS, SCORE_COLUMNS, result_row

# Wraps a long loop in a progress bar: (items, description, total).
Track = Callable[[Iterator[Any], str, int], Iterator[Any]]
# It takes this many to be worth a worker's start, unless they have recordings to clean.
_PATIENTS_PER_PROCESS = 4


def replay_study(
    study: Study, out: Path, bundle: Path | None, rules: Rules, track: Track, held_out_only: bool = False
) -> dict[str, Any]:
    """Returns the metrics. The files in `out` are replaced only once the whole study has run."""
    notices = list(study.notices)
    out.mkdir(parents=True, exist_ok=True)
    with written_whole(out) as draft:
        draft.mkdir()
        with parallel_map(_processes_worth_starting(study)) as each:
            # Asked of a worker, so that this process need not hold the model too.
            [info] = each(describe_model, [bundle])
            if held_out_only:
                study = _held_out(study, info, notices)
            cleaned = {
                patient_id: draft.with_name(str(index)) for index, patient_id in enumerate(study.patient_ids)
            }

            # Nobody can be scored to the study's end before everybody's data has been read.
            read = each(read_patient, map(study.only, cleaned), cleaned.values())
            last_us = _last_data_us(study, track(read, "Reading and cleaning", len(cleaned)), notices)
            until_us = study_end_us(study, max(last_us.values()), rules.schedule)
            score = partial(score_patient, until_us=until_us, bundle=bundle, rules=rules)
            scored = each(score, map(study.only, last_us), map(cleaned.get, last_us), last_us.values())
            outcomes = _write_tables(track(scored, "Scoring", len(last_us)), draft)
        if not outcomes:
            raise InputError(
                study.path, "holds nobody to score: every patient was discharged before their first score"
            )
        return _write_evaluation(study, outcomes, info, notices, draft)


def _processes_worth_starting(study: Study) -> int:
    with_recordings = sum(study.recordings_folder(patient_id) is not None for patient_id in study.patient_ids)
    return min(cpu_count(), max(with_recordings, len(study.patient_ids) // _PATIENTS_PER_PROCESS))


def _held_out(study: Study, info: ScorerInfo, notices: list[str]) -> Study:
    unseen = [patient_id for patient_id in study.patient_ids if patient_id not in info.training_patients]
    if not unseen:
        raise InputError(study.path, "holds nobody but patients who were used to train the model")
    if seen := len(study.patient_ids) - len(unseen):
        notices.append(f"{study.path}: patients who were used to train the model, and are left out: {seen:,}")
    return study.only(*unseen)


def _last_data_us(study: Study, read: Iterator[Any], notices: list[str]) -> dict[str, int]:
    """Of each patient who has any."""
    last_us = {}
    for patient_id, (own_last_us, own_notices) in zip(study.patient_ids, read, strict=True):
        notices += own_notices
        if own_last_us is not None:
            last_us[patient_id] = own_last_us
    if not last_us:
        raise InputError(study.path, "holds no recordings, epochs, daily summaries or self-reports to score")
    return last_us


def _write_tables(scored: Iterator[Any], folder: Path) -> list[Outcome]:
    outcomes = []
    with (
        csv_table(folder / "scores.csv", SCORE_COLUMNS) as write_scores,
        csv_table(folder / "alerts.csv", ALERT_COLUMNS) as write_alerts,
    ):
        for scores, alerts, outcome in scored:
            write_scores(map(result_row, scores))
            write_alerts(map(result_row, alerts))
            outcomes += [outcome] if outcome else []
    return outcomes


def _write_evaluation(
    study: Study, outcomes: list[Outcome], info: ScorerInfo, notices: list[str], folder: Path
) -> dict[str, Any]:
    # Only here, so that bad input does not wait for the statistics and the plotting to be imported.
    from moodwatch.reports import as_json, render_report, summarize

    unscored = len(study.patient_ids) - len(outcomes)
    summary = summarize(study.path.resolve().name, outcomes, info, unscored, notices)
    (folder / "metrics.json").write_text(as_json(summary.metrics), encoding="utf-8")
    (folder / "report.html").write_text(render_report(summary), encoding="utf-8")
    return summary.metrics
