"""From a study to a calibrated bundle."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from more_itertools import sliced

from moodwatch.experiments.bdnet.card import model_card
from moodwatch.experiments.bdnet.cohort import split_study
from moodwatch.experiments.bdnet.dataset import Dataset, count_onsets
from moodwatch.experiments.bdnet.fitting import calibrate, fit_members, member_logits
from moodwatch.experiments.bdnet.held_out import BDNET, Answers, boosted, measure_held_out, untrained_rivals
from moodwatch.experiments.bdnet.job import Job
from moodwatch.experiments.bdnet.labels import NO_ONSET
from moodwatch.features import describe_inputs
from moodwatch.models import Provenance, claim_folder, weights_of, write_bundle
from moodwatch.models.bdnet import FEATURE_SCHEMA, WINDOWS_AT_ONCE, BdNetManifest, Model, recipe_of

_CARD_BASELINES = ("gradient boosting", "self-reports alone")
_REFERENCE_WEEKS = 20_000


def train(job: Job) -> BdNetManifest:
    """Test patients fit nothing. Validation patients pick the epoch, the scaling and the thresholds."""
    with job.workspace() as work:
        claim_folder(job.out, BdNetManifest)
        data = job.dataset(split_study(job.study, job.seed), work / "weeks")
        unseen = job.unseen_inputs(data)
        model, _ = fit_members(data, job.preset, unseen, job.seed, work / "members", job.progress("Training"))
        return write_calibrated(job, data, model, job.provenance(data.splits))


def write_calibrated(
    job: Job,
    data: Dataset,
    model: Model,
    origin: Provenance,
    teacher: str | None = None,
    rivals: Mapping[str, Answers] | None = None,
) -> BdNetManifest:
    preset, validation, test = model.preset, data.rows("validation"), data.rows("test")
    logits = member_logits(model, data, validation, job.progress("Scoring validation patients"))
    scaling, thresholds = calibrate(data.days[validation], logits, preset)
    held_out = None
    if data.days["at_risk"][test].any():
        forecast = member_logits(model, data, test, job.progress("Scoring test patients")).forecast(scaling)
        answers = {BDNET: Answers.of(forecast, thresholds), **(rivals or {})}
        for name in _CARD_BASELINES:
            answers[name] = boosted(name, data, preset, job.seed)
            job.on_progress("Fitting baselines", 1 / len(_CARD_BASELINES))
        answers |= untrained_rivals(data, preset, job.true_risk)
        held_out = measure_held_out(data.days[test], answers, thresholds.abstain_entropy_nats)

    reads_notes = "notes" in preset.architecture.branches
    encoder = recipe_of(preset.text_encoder) if reads_notes else None
    manifest = BdNetManifest(
        feature_schema=FEATURE_SCHEMA,
        provenance=origin.taught_by(encoder.patients, encoder.simulated) if encoder else origin,
        preset=preset,
        sizes=model.sizes,
        text_fingerprint=job.embedder.fingerprint if reads_notes else None,
        text_encoder_base=encoder.base if encoder else None,
        teacher=teacher,
        unseen_inputs=model.unseen_inputs,
        input_reference=_input_reference(data),
        training_onsets=count_onsets(data.days[data.rows("training")]),
        scaling=scaling,
        thresholds=thresholds,
        held_out=held_out,
    )
    write_bundle(job.out, manifest, weights_of(model.members), model_card(manifest))
    return manifest


def _input_reference(data: Dataset) -> dict[str, dict[str, Any]]:
    rows = data.rows("training")
    # The weeks before an onset were all kept, so they would count several times over.
    rows = rows[data.days["onset"][rows] == NO_ONSET]
    rows = rows[:: len(rows) // _REFERENCE_WEEKS + 1]
    means = [data.read(some)[0]["week_means"].astype(np.float64) for some in sliced(rows, WINDOWS_AT_ONCE)]
    return describe_inputs(np.concatenate(means)) if means else {}
