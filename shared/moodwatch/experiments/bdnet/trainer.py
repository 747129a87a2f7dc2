"""From a study, or from a teacher, to a calibrated bundle with its model card."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from more_itertools import sliced

from moodwatch.errors import InputError
from moodwatch.experiments.bdnet.dataset import BdNetJob, Dataset, count_onsets
from moodwatch.experiments.bdnet.days import NO_ONSET, split_study
from moodwatch.experiments.bdnet.fitting import calibrate, fit_members, member_logits
from moodwatch.experiments.bdnet.held_out import (
    BDNET,
    TEACHER,
    TRUE_RISK,
    Answers,
    boosted,
    measure_held_out,
    untrained_rivals,
)
from moodwatch.experiments.trainer import Trainer
from moodwatch.features import describe_inputs
from moodwatch.models import Bundle, Split, Weights, weights_of
from moodwatch.models.bdnet import (
    FEATURE_SCHEMA,
    WINDOWS_AT_ONCE,
    BdNetFigures,
    BdNetManifest,
    MemberLogits,
    NoteEmbedder,
    TrainedBdNet,
    recipe_of,
    window_type,
)
from moodwatch.reports import ModelCard, number, percent, table, with_interval

FEW_ONSETS = 100
_ONSETS_FOR_A_TEST = 10  # with fewer, resampling understates the doubt
_CARD_BASELINES = ("gradient boosting", "self-reports alone")
_REFERENCE_WEEKS = 20_000


def bdnet_card(manifest: BdNetManifest) -> ModelCard:
    preset, origin, thresholds = manifest.preset, manifest.provenance, manifest.thresholds
    branches = preset.architecture.branches
    fitted = (
        "the paper's fixed values"
        if preset.paper_thresholds
        else f"fitted on the validation patients, for {preset.false_alerts_per_year:g} false alerts a"
        f" patient-year and {preset.coverage:.0%} coverage"
    )
    facts = [
        f"Members: {preset.architecture.members}. Branches: {', '.join(branches)}.",
        f"It alerts at a risk of {thresholds.alert_probability:.3f} and abstains above"
        f" {thresholds.abstain_entropy_nats:.2f} nats: {fitted}.",
    ]
    if manifest.teacher:
        facts.append(f"It was distilled from `{manifest.teacher}`.")
    if manifest.text_encoder_base:
        facts.append(
            f"Notes are embedded by `{preset.text_encoder}`,"
            f" a BD-BERT made from `{manifest.text_encoder_base}`."
        )
    elif "notes" in branches:
        facts.append(f"Notes are embedded by the stock encoder `{preset.text_encoder}`, frozen.")
    if manifest.unseen_inputs:
        facts.append(
            f"No training patient had these, so it ignores them: {', '.join(manifest.unseen_inputs)}."
        )
    few = f"With under {FEW_ONSETS} onsets to learn from, the detector may well do better."
    figures = _figures(manifest.held_out) if manifest.held_out else ["No test patient had a day at risk."]
    return ModelCard(
        title=f"BD-Net, {preset.name} preset",
        purpose="It forecasts a patient's mood state seven days on, and the risk of an onset before then.",
        sizes=f"{len(origin.training_patients):,} for training, with {manifest.training_onsets:,} onsets,"
        f" {len(origin.validation_patients):,} for validation and {len(origin.test_patients):,} for testing",
        facts=facts,
        cautions=[few] * (manifest.training_onsets < FEW_ONSETS),
        figures=[f"## Held-out {'simulated ' if origin.simulated else ''}patients", "", *figures],
    )


def verdict(held_out: BdNetFigures, rivals: Iterable[str]) -> str:
    """How BD-Net stands against the best of these, said only as firmly as the interval allows."""
    gaps = {name: held_out.onset[name].auprc_less_bdnets for name in sorted(rivals) if name in held_out.onset}
    best = max(gaps, key=lambda name: gaps[name].value or 0)
    gap = gaps[best]
    if gap.value is None:
        return "The test patients had no onset, so nothing can be compared."
    is_clear = held_out.onsets >= _ONSETS_FOR_A_TEST and (gap.p_value or 1) < 0.05
    return (
        f"BD-Net's AUPRC is {abs(gap.value):.3f} {'below' if gap.value > 0 else 'above'} that of the best"
        f" baseline, {best}. {'Chance is unlikely to' if is_clear else 'With these few onsets, chance could'}"
        " explain that."
    )


def _figures(held_out: BdNetFigures) -> list[str]:
    ours = held_out.onset[BDNET]
    lead_days = ours.median_lead_days.value
    onset_rows = [
        [
            name,
            *map(with_interval, (figures.auroc, figures.auprc)),
            percent(figures.caught_share.value),
            number(figures.false_per_year.value, 1),
        ]
        for name, figures in held_out.onset.items()
    ]
    state_rows = [
        [name, *(percent(share.value, 1) for share in (figures.accuracy, figures.transition_accuracy))]
        for name, figures in held_out.state.items()
    ]
    return [
        f"Days at risk: {held_out.at_risk_days:,}. Onsets: {held_out.onsets:,}. One followed"
        f" {held_out.prevalence:.1%} of those days within a week, and the mean risk was"
        f" {held_out.mean_risk:.1%}. The 95% intervals come from resampling patients.",
        "",
        *table(["Onset within 7 days", "AUROC", "AUPRC", "Onsets caught", "False alerts a year"], onset_rows),
        f"- {verdict(held_out, held_out.onset.keys() - {BDNET, TRUE_RISK, TEACHER})}",
        f"- As many alerts at random would catch {percent(ours.chance_caught_share.value)} of onsets."
        + ("" if lead_days is None else f" Its own came a median of {lead_days:.1f} days ahead."),
        "",
        *table(["State in 7 days", "Accuracy", "Where it differs from the record"], state_rows),
        f"- It gave a state on {held_out.coverage:.1%} of days and was right on"
        f" {percent(held_out.covered_accuracy, 1)} of those. The calibration error over all days was"
        f" {number(held_out.state[BDNET].calibration_error.value, 3)}.",
    ]


def train_bdnet(job: BdNetJob) -> BdNetManifest:
    with job.workspace() as work:
        return BdNetTrainer(job, split_study(job.study, job.seed), work).train(job.out)


def train_student(job: BdNetJob, teacher: Bundle[BdNetManifest]) -> BdNetManifest:
    """Teaches one small network to say what an ensemble says. `job`'s preset is the `student_of` its."""
    if job.out.resolve() == teacher.folder.resolve():
        raise InputError(job.out, "is the teacher's own folder; name another for the student")
    taught = teacher.manifest
    NoteEmbedder(taught.preset.text_encoder, taught.text_fingerprint).check()
    # Whoever the teacher learned from cannot test the student.
    splits = split_study(job.study, job.seed)
    splits |= {name: split for name, split in taught.provenance.splits.items() if name in splits}
    with job.workspace(teacher.name) as work:
        return BdNetTrainer(job, splits, work, teacher).train(job.out)


@dataclass
class BdNetTrainer(Trainer[BdNetManifest]):
    """Validation patients pick the epoch, the scaling and the thresholds."""

    job: BdNetJob
    splits: Mapping[str, Split]
    work: Path
    teacher: Bundle[BdNetManifest] | None = None
    manifest_type = BdNetManifest

    def fit(self) -> tuple[BdNetManifest, Weights]:
        job, data, model, teacher = self.job, self._data, self._model, self.teacher
        preset, validation = model.preset, data.rows("validation")
        logits = member_logits(model, data, validation, job.progress("Scoring validation patients"))
        scaling, thresholds = calibrate(data.days[validation], logits, preset)
        origin, reads_notes = job.provenance(self.splits), "notes" in preset.architecture.branches
        if teacher:
            origin = origin.taught_by(
                teacher.manifest.provenance.fitted_on, teacher.manifest.provenance.simulated
            )
        if encoder := recipe_of(preset.text_encoder) if reads_notes else None:
            origin = origin.taught_by(encoder.patients, encoder.simulated)
        manifest = BdNetManifest(
            feature_schema=FEATURE_SCHEMA,
            provenance=origin,
            preset=preset,
            sizes=model.sizes,
            text_fingerprint=job.embedder.fingerprint if reads_notes else None,
            text_encoder_base=encoder.base if encoder else None,
            teacher=teacher.name if teacher else None,
            unseen_inputs=model.unseen_inputs,
            input_reference=_input_reference(data),
            training_onsets=count_onsets(data.days[data.rows("training")]),
            scaling=scaling,
            thresholds=thresholds,
            held_out=None,
        )
        return manifest, weights_of(model.members)

    def held_out(self, manifest: BdNetManifest) -> BdNetFigures | None:
        job, data, preset, test = self.job, self._data, manifest.preset, self._data.rows("test")
        if not data.days["at_risk"][test].any():
            return None
        logits = member_logits(self._model, data, test, job.progress("Scoring test patients"))
        answers = {BDNET: Answers.of(logits.forecast(manifest.scaling), manifest.thresholds)}
        if self.teacher:
            taught = self.teacher.manifest
            forecast = self._teachers_logits.among(test).forecast(taught.scaling)
            answers[TEACHER] = Answers.of(forecast, taught.thresholds)
        for name in _CARD_BASELINES:
            answers[name] = boosted(name, data, preset, job.seed)
            job.on_progress("Fitting baselines", 1 / len(_CARD_BASELINES))
        answers |= untrained_rivals(data, preset, job.true_risk)
        return measure_held_out(data.days[test], answers, manifest.thresholds.abstain_entropy_nats)

    def card(self, manifest: BdNetManifest) -> ModelCard:
        return bdnet_card(manifest)

    @cached_property
    def _data(self) -> Dataset:
        return self.job.dataset(self.splits, self.work / "weeks")

    @cached_property
    def _model(self) -> TrainedBdNet:
        job, data, folder = self.job, self._data, self.work / "members"
        taught = self._teachers_logits.forecast(self.teacher.manifest.scaling) if self.teacher else None
        unseen = job.unseen_inputs(data)
        return fit_members(data, job.preset, unseen, job.seed, folder, job.progress("Training"), taught)[0]

    @cached_property
    def _teachers_logits(self) -> MemberLogits:
        assert self.teacher
        job, data, architecture = self.job, self._data, self.teacher.manifest.preset.architecture
        if window_type(architecture) != window_type(job.preset.architecture):
            finer = replace(job, preset=replace(job.preset, architecture=architecture))
            data = finer.dataset(self.splits, self.work / "teacher's weeks")
        every = np.arange(len(data.days))
        return member_logits(
            TrainedBdNet.restore(self.teacher), data, every, job.progress("Asking the teacher")
        )


def _input_reference(data: Dataset) -> dict[str, dict[str, Any]]:
    rows = data.rows("training")
    # The weeks before an onset were all kept, so they would count several times over.
    rows = rows[data.days["onset"][rows] == NO_ONSET]
    rows = rows[:: len(rows) // _REFERENCE_WEEKS + 1]
    means = [data.read(some)[0]["week_means"].astype(np.float64) for some in sliced(rows, WINDOWS_AT_ONCE)]
    return describe_inputs(np.concatenate(means)) if means else {}
