"""From a study to a recalibrated bundle."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

import numpy as np

from moodwatch.errors import InputError
from moodwatch.experiments.progress import Progress, unheard
from moodwatch.experiments.recurrence.card import model_card
from moodwatch.experiments.recurrence.follow_up import FollowUp, censoring_weights, follow_up
from moodwatch.experiments.recurrence.selection import best_f1_threshold, choose, fit_candidate, recalibrate
from moodwatch.io import Study
from moodwatch.metrics import Bootstrap, statistics as metrics
from moodwatch.models import SHARES, Provenance, Scaling, Split, claim_folder, split_patients, write_bundle
from moodwatch.models.recurrence import (
    CANDIDATES,
    FEATURE_SCHEMA,
    MAX_EPISODES,
    MIN_EPISODES,
    Candidate,
    Cases,
    Effort,
    Encoder,
    EpochSource,
    HeldOut,
    Model,
    RecurrenceManifest,
    Tally,
    to_courses,
)

# Of each outcome.
MIN_LANDMARKS: dict[Split, int] = {"training": 5, "validation": 1}


def train(
    study: Study,
    epochs_of: EpochSource,
    out: Path,
    *,
    candidates: Sequence[Candidate] = CANDIDATES,
    effort: Effort = Effort(),  # noqa: B008
    followed_until: datetime | None = None,
    seed: int = 42,
    on_progress: Progress = unheard,
) -> RecurrenceManifest:
    """All of a patient's landmarks fall in one split. Test patients fit nothing."""
    followed: list[FollowUp] = []
    for patient_id in study.patient_ids:
        followed += follow_up(study, patient_id, epochs_of, followed_until)
        on_progress("Building graphs", 1 / len(study.patient_ids))
    patient_ids, patient = np.unique([f.patient_id for f in followed], return_inverse=True)
    recurred = np.array([f.recurred for f in followed], bool)
    weights = censoring_weights(
        np.array([f.days for f in followed]), np.array([f.ended_in_onset for f in followed], bool)
    )

    wells, recurrences = (
        np.bincount(patient, (weights > 0) & side).astype(int) for side in (~recurred, recurred)
    )
    splits = split_patients(
        dict(zip(patient_ids.tolist(), zip(wells, recurrences, strict=True), strict=True)), seed
    )
    rows = {split: np.array([splits[f.patient_id] == split for f in followed], bool) for split in SHARES}
    courses = to_courses([f.landmark for f in followed])
    encoder = Encoder.fit(courses[rows["training"] & (weights > 0)])
    every = Cases(encoder.graphs(courses), recurred, weights, patient)
    cases = {split: every[rows[split]] for split in SHARES}
    _check_outcomes(study, cases)
    if not followed_until:
        _check_follow_up(study, followed)
    claim_folder(out, RecurrenceManifest)

    models = {}
    for name in candidates:
        models[name] = fit_candidate(name, cases["training"].known, cases["validation"].known, effort)
        on_progress("Training", 1 / len(candidates))
    simulated = any(study.profile(patient_id).simulated for patient_id in splits)
    return write_best(
        out, models, encoder, cases, Provenance.of(study.path.resolve().name, simulated, seed, splits)
    )


def write_best(
    out: Path,
    models: Mapping[Candidate, Model],
    encoder: Encoder,
    cases: Mapping[Split, Cases],
    origin: Provenance,
) -> RecurrenceManifest:
    """Recalibrates the models, and writes the bundle of the one that the validation patients choose."""
    validation = cases["validation"].known
    logits = {name: model.logits(validation.graphs) for name, model in models.items()}
    scalings = {
        name: recalibrate(model, cases["training"].known, validation) for name, model in models.items()
    }
    served = choose(logits, validation)
    manifest = RecurrenceManifest(
        feature_schema=FEATURE_SCHEMA,
        provenance=origin,
        served=served,
        encoder=encoder,
        scaling=scalings[served],
        threshold=best_f1_threshold(
            validation.recurred, scalings[served].risk(logits[served]), validation.weights
        ),
        tallies={split: _tally(own) for split, own in cases.items()},
        held_out={
            name: _held_out(model, scalings[name], cases["test"].known) for name, model in models.items()
        },
    )
    write_bundle(out, manifest, models[served].weights, model_card(manifest))
    return manifest


def _tally(cases: Cases) -> Tally:
    known = np.count_nonzero(cases.weights)
    return Tally(
        landmarks=known, recurrences=np.count_nonzero(cases.recurred), censored=len(cases.weights) - known
    )


def _check_outcomes(study: Study, cases: Mapping[Split, Cases]) -> None:
    for split, needed in MIN_LANDMARKS.items():
        tally = _tally(cases[split])
        if min(tally.recurrences, well := tally.landmarks - tally.recurrences) < needed:
            hint = "; if follow-up went on past the last record, give --followed-until" * bool(tally.censored)
            raise InputError(
                study.path,
                f"too few outcomes to train on: after {MIN_EPISODES} to {MAX_EPISODES} episodes, the"
                f" {split} patients have {tally.recurrences} recurrences, {well} years without one and"
                f" {tally.censored} cut short, and need {needed} of each of the first two{hint}",
            )


def _check_follow_up(study: Study, followed: Sequence[FollowUp]) -> None:
    """If only an onset ever shows that a patient was followed, every risk would come out too high."""
    quiet_days = [own.days for own in followed if not own.ended_in_onset]
    if quiet_days and not any(quiet_days):
        raise InputError(
            study.path,
            "does not show how long anyone stayed well after their last episode, so the risks would be too"
            " high; give --followed-until, the date up to which the episodes are on record",
        )


def _held_out(model: Model, scaling: Scaling, test: Cases) -> HeldOut:
    risk, sample = scaling.risk(model.logits(test.graphs)), Bootstrap(test.patient)
    auc = metrics.among(test.weights, metrics.auroc(test.recurred, risk))
    brier = metrics.among(test.weights, metrics.brier(test.recurred, risk))
    return HeldOut(auc=sample.estimate(auc), brier=sample.estimate(brier))
