"""From a study to a bundle. The validation patients decide the scaling, the threshold and the model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

import numpy as np
from sklearn.metrics import precision_recall_curve

from moodwatch.arrays import Bools, Float64s
from moodwatch.errors import InputError
from moodwatch.experiments.jobs import Progress, unheard
from moodwatch.experiments.recurrence.follow_up import FollowUp, censoring_weights, follow_up
from moodwatch.experiments.trainer import Trainer
from moodwatch.io import Study
from moodwatch.metrics import Bootstrap, statistics
from moodwatch.models import SHARES, Provenance, Scaling, Split, Weights, split_patients
from moodwatch.models.recurrence import (
    CANDIDATES,
    EPISODE_MEASURES,
    FEATURE_SCHEMA,
    MAX_EPISODES,
    MIN_EPISODES,
    TITLES,
    Candidate,
    Classifier,
    Effort,
    Encoder,
    LandmarkCases,
    Logistic,
    RecurrenceFigures,
    RecurrenceManifest,
    Tally,
    to_courses,
)
from moodwatch.reports import ModelCard, table, with_interval

_FEW_RECURRENCES = 100
# Of each outcome.
MIN_LANDMARKS: dict[Split, int] = {"training": 5, "validation": 1}


def fit_scaling(logits: Float64s, recurred: Bools, weights: Float64s) -> Scaling:
    """Platt's soft targets keep a few patients who happen to separate from yielding risks of 0 and 1."""
    cases, others = np.count_nonzero(recurred), np.count_nonzero(~recurred)
    target = np.where(recurred, (cases + 1) / (cases + 2), 1 / (others + 2))
    as_case = np.repeat([True, False], len(recurred))
    shares = np.concatenate([weights * target, weights * (1 - target)])
    return Scaling.fit_odds(np.tile(logits, 2), as_case, shares)


def recalibrate(model: Classifier, training: LandmarkCases, validation: LandmarkCases) -> Scaling:
    """A network fits its training patients too well to be calibrated on them.

    The logistic model does not, and the few validation patients alone would add more error than it has.
    """
    groups = [training, validation] if isinstance(model, Logistic) else [validation]
    parts = ((model.logits(own.graphs), own.recurred, own.weights) for own in groups)
    return fit_scaling(*map(np.hstack, zip(*parts, strict=True)))


def best_f1_threshold(recurred: Bools, risk: Float64s, weights: Float64s | None = None) -> float:
    precision, recall, thresholds = precision_recall_curve(recurred, risk, sample_weight=weights)
    f1 = precision * recall / np.maximum(precision + recall, np.finfo(float).tiny)
    return float(thresholds[f1[:-1].argmax()])


def choose(logits: Mapping[Candidate, Float64s], validation: LandmarkCases) -> Candidate:
    """The first candidate, unless a later one has a lower log loss beyond its 95% interval.

    A network has picked its epoch and its setting on these same patients, so a small lead means nothing.
    """
    recurred, weights, sample = validation.recurred, validation.weights, Bootstrap(validation.patient)
    losses = {
        name: statistics.among(
            weights, statistics.log_loss(recurred, fit_scaling(own, recurred, weights).risk(own))
        )
        for name, own in logits.items()
    }
    chosen, *others = losses
    for other in others:
        if (sample.difference(losses[chosen], losses[other]).low or 0) > 0:
            chosen = other
    return chosen


def fit_candidate(
    name: Candidate, training: LandmarkCases, validation: LandmarkCases, effort: Effort
) -> Classifier:
    if name == "logistic":
        return Logistic.fit(training, validation)
    from moodwatch.experiments.recurrence.fitting import fit_ensemble
    from moodwatch.models.recurrence import ARCHITECTURES

    return fit_ensemble([ARCHITECTURES[name]], training, validation, effort)[0]


def train_recurrence(
    study: Study,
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
        followed += follow_up(study, patient_id, followed_until)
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
    every = LandmarkCases(encoder.graphs(courses), recurred, weights, patient)
    cases = {split: every[rows[split]] for split in SHARES}
    _check_outcomes(study, cases)
    if not followed_until:
        _check_follow_up(study, followed)

    def fit_candidates() -> dict[Candidate, Classifier]:
        models = {}
        for name in candidates:
            models[name] = fit_candidate(name, cases["training"].known, cases["validation"].known, effort)
            on_progress("Training", 1 / len(candidates))
        return models

    simulated = any(study.profile(patient_id).simulated for patient_id in splits)
    origin = Provenance.of(study.path.resolve().name, simulated, seed, splits)
    return RecurrenceTrainer(fit_candidates, encoder, cases, origin).train(out)


@dataclass
class RecurrenceTrainer(Trainer[RecurrenceManifest]):
    """Recalibrates every candidate. The bundle holds the one that the validation patients choose."""

    fit_candidates: Callable[[], Mapping[Candidate, Classifier]]
    encoder: Encoder
    cases: Mapping[Split, LandmarkCases]
    origin: Provenance
    manifest_type = RecurrenceManifest

    def fit(self) -> tuple[RecurrenceManifest, Weights]:
        validation = self.cases["validation"].known
        logits = {name: model.logits(validation.graphs) for name, (model, _) in self._candidates.items()}
        model, scaling = self._candidates[served := choose(logits, validation)]
        manifest = RecurrenceManifest(
            feature_schema=FEATURE_SCHEMA,
            provenance=self.origin,
            served=served,
            encoder=self.encoder,
            scaling=scaling,
            threshold=best_f1_threshold(
                validation.recurred, scaling.risk(logits[served]), validation.weights
            ),
            tallies={split: _tally(own) for split, own in self.cases.items()},
            held_out={},
        )
        return manifest, model.weights

    def held_out(self, manifest: RecurrenceManifest) -> dict[Candidate, RecurrenceFigures]:
        test = self.cases["test"].known
        return {name: _held_out(*scaled, test) for name, scaled in self._candidates.items()}

    def card(self, manifest: RecurrenceManifest) -> ModelCard:
        encoder = manifest.encoder
        unseen = [name for name in EPISODE_MEASURES if name not in encoder.scales]
        unseen += [f"{relation} edges" for relation in encoder.unseen_relations]
        facts = [
            f"{split.capitalize()}: {tally.landmarks:,} landmarks with {tally.recurrences:,} recurrences,"
            f" and {tally.censored:,} more censored."
            for split, tally in manifest.tallies.items()
        ]
        facts.append(
            f"Model: {TITLES[manifest.served]}. The validation patients set its threshold of"
            f" {manifest.threshold:.2f}."
        )
        if unseen:
            facts.append(f"The training patients lacked these, so it ignores them: {', '.join(unseen)}.")
        few = f"With under {_FEW_RECURRENCES} recurrences to learn from, its risks are rough."
        rows = (
            [TITLES[n], with_interval(h.auc), with_interval(h.brier)] for n, h in manifest.held_out.items()
        )
        return ModelCard(
            title="Twelve-month recurrence",
            purpose="It estimates the risk of a new episode within 12 months of the end of the last, from"
            f" {MIN_EPISODES} to {MAX_EPISODES} episodes.",
            sizes=f"{len(manifest.provenance.splits):,} with a landmark",
            facts=facts,
            cautions=[few] * (manifest.tallies["training"].recurrences < _FEW_RECURRENCES),
            figures=table(["On the test patients", "AUC (95% interval)", "Brier score (95% interval)"], rows),
        )

    @cached_property
    def _candidates(self) -> dict[Candidate, tuple[Classifier, Scaling]]:
        known = self.cases["training"].known, self.cases["validation"].known
        return {name: (model, recalibrate(model, *known)) for name, model in self.fit_candidates().items()}


def _tally(cases: LandmarkCases) -> Tally:
    known = np.count_nonzero(cases.weights)
    return Tally(
        landmarks=known, recurrences=np.count_nonzero(cases.recurred), censored=len(cases.weights) - known
    )


def _check_outcomes(study: Study, cases: Mapping[Split, LandmarkCases]) -> None:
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


def _held_out(model: Classifier, scaling: Scaling, test: LandmarkCases) -> RecurrenceFigures:
    risk, sample = scaling.risk(model.logits(test.graphs)), Bootstrap(test.patient)
    auc = statistics.among(test.weights, statistics.auroc(test.recurred, risk))
    brier = statistics.among(test.weights, statistics.brier(test.recurred, risk))
    return RecurrenceFigures(auc=sample.estimate(auc), brier=sample.estimate(brier))
