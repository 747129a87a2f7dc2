"""From a study to a calibrated bundle."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import numpy as np
import torch

from moodwatch.arrays import Float64s, Int64s
from moodwatch.errors import InputError
from moodwatch.features.days import RHYTHM_MEASURES
from moodwatch.features.history import History
from moodwatch.features.measures import SIGNALS
from moodwatch.models.bdnet.alerting import fit_alert_threshold
from moodwatch.models.bdnet.card import model_card
from moodwatch.models.bdnet.cohort import MIN_ONSETS, require_episodes, split_study
from moodwatch.models.bdnet.dataset import Dataset, build_dataset, count_onsets
from moodwatch.models.bdnet.forecast import MemberLogits
from moodwatch.models.bdnet.held_out import measure_held_out
from moodwatch.models.bdnet.inputs import FEATURE_SCHEMA, MEASURE_NAMES, hide, input_sizes, to_batch
from moodwatch.models.bdnet.labels import NO_ONSET, Labels
from moodwatch.models.bdnet.manifest import BdNetManifest, Scaling, Thresholds
from moodwatch.models.bdnet.members import in_batches, train_member
from moodwatch.models.bdnet.network import Batch, BdNet, Ensemble
from moodwatch.models.bdnet.presets import PAPER_ABSTAIN_ENTROPY_NATS, PAPER_ALERT_PROBABILITY, Preset
from moodwatch.models.bdnet.text import NoteEmbedder
from moodwatch.models.bundles import Provenance, claim_folder, write_bundle
from moodwatch.models.calibration import fit_risk_scaling, fit_temperature
from moodwatch.models.splits import SHARES, Split
from moodwatch.models.training import best_device
from moodwatch.readers.study import Study

# Hears the name of a stage of the work, and a share of that stage that has just been done.
Progress = Callable[[str, float], None]
# A simulated patient's true risk at each of these times.
TrueRisk = Callable[[str, Int64s], Float64s]


def train(
    study: Study,
    history_of: Callable[[str], History],
    out: Path,
    preset: Preset,
    *,
    seed: int = 0,
    true_risk: TrueRisk | None = None,
    on_progress: Progress = lambda stage, share: None,
) -> BdNetManifest:
    """Test patients fit nothing. Validation patients pick the epoch, the scaling and the thresholds."""
    require_episodes(study)
    splits = split_study(study, seed)
    claim_folder(out)
    rng = np.random.default_rng(seed)
    embedder = NoteEmbedder(preset.text_encoder)
    with TemporaryDirectory(prefix="moodwatch-") as scratch, torch.random.fork_rng():
        torch.manual_seed(seed)
        histories = map(history_of, study.patient_ids)
        building = partial(on_progress, "Building weeks")
        data = build_dataset(histories, splits, preset, embedder, Path(scratch), rng, building)
        onsets = _check_onsets(study, data)
        preset, unseen = _narrow_to_seen_inputs(study, data, preset)
        sizes = input_sizes(data.embeddings.shape[1])
        ensemble = Ensemble(preset.architecture, sizes).to(best_device())
        members = len(ensemble.members)
        for member in cast(Iterable[BdNet], ensemble.members):
            train_member(member, data, preset, rng, lambda share: on_progress("Training", share / members))

        held_out_days = partial(_run, ensemble, data, preset, unseen, on_progress)
        scaling, thresholds = calibrate(*held_out_days("validation"), preset)
        held_out = None
        if data.days["at_risk"][data.rows("test")].any():
            days, logits = held_out_days("test")
            ceiling = {"true risk": _true_risks(data, days, true_risk)} if true_risk else {}
            held_out = measure_held_out(days, logits.forecast(scaling), thresholds, ceiling)

    manifest = BdNetManifest(
        feature_schema=FEATURE_SCHEMA,
        provenance=_provenance(study, splits, seed),
        preset=preset,
        sizes=sizes,
        text_fingerprint=embedder.fingerprint if "notes" in preset.architecture.branches else None,
        unseen_inputs=unseen,
        training_onsets=onsets,
        scaling=scaling,
        thresholds=thresholds,
        held_out=held_out,
    )
    write_bundle(out, manifest, ensemble, model_card(manifest))
    return manifest


def calibrate(days: Labels, logits: MemberLogits, preset: Preset) -> tuple[Scaling, Thresholds]:
    at_risk = days["at_risk"]
    temperature, shift = fit_risk_scaling(logits.any_onset[:, at_risk], days["onset"][at_risk] != NO_ONSET)
    scaling = Scaling(
        state_temperature=fit_temperature(logits.state, days["state"]),
        onset_temperature=temperature,
        onset_shift=shift,
    )
    entropy, probability = PAPER_ABSTAIN_ENTROPY_NATS, PAPER_ALERT_PROBABILITY
    if not preset.paper_thresholds:
        forecast = logits.forecast(scaling)
        entropy = float(np.quantile(forecast.entropy_nats, preset.coverage))
        probability = fit_alert_threshold(days, forecast, preset.false_alerts_per_year)
    return scaling, Thresholds(abstain_entropy_nats=entropy, alert_probability=probability)


def _run(
    ensemble: Ensemble, data: Dataset, preset: Preset, unseen: list[str], on_progress: Progress, split: Split
) -> tuple[Labels, MemberLogits]:
    every = data.rows(split)

    def batches() -> Iterator[Batch]:
        for rows in in_batches(every, preset.schedule.batch_size):
            windows, embeddings = data.read(rows)
            hide(windows, slice(None), unseen)
            yield to_batch(windows, embeddings, best_device())
            on_progress(f"Scoring {split} patients", len(rows) / len(every))

    return data.days[every], MemberLogits.of(ensemble, batches())


def _check_onsets(study: Study, data: Dataset) -> int:
    """Returns how many the training patients have."""
    onsets = {split: count_onsets(data.days[data.rows(split)]) for split in MIN_ONSETS}
    for split, needed in MIN_ONSETS.items():
        if onsets[split] < needed:
            raise InputError(
                study.path,
                f"too few onsets to train on: the {split} patients have {onsets[split]} that follow a"
                f" week with enough data, and need at least {needed}",
            )
    return onsets["training"]


def _narrow_to_seen_inputs(study: Study, data: Dataset, preset: Preset) -> tuple[Preset, list[str]]:
    """Weights for an input that no training patient had would be noise, so it is left out."""
    fields = {
        "signals": SIGNALS,
        "daily_z": MEASURE_NAMES,
        "rhythm": RHYTHM_MEASURES,
        "note_age_days": ("notes",),
        "episode_age_days": ("episodes",),
    }
    seen: set[str] = set()
    for rows in in_batches(data.rows("training"), preset.schedule.batch_size):
        for field, names in fields.items():
            measured = np.isfinite(data.windows[field][rows]).reshape(-1, len(names)).any(axis=0)
            seen.update(np.compress(measured, names).tolist())
    feeds = {"signals": SIGNALS, "diary": MEASURE_NAMES}
    branches = tuple(name for name in preset.architecture.branches if seen & {*feeds.get(name, [name])})
    if not branches:
        raise InputError(study.path, "has no input for any of the branches that are switched on")
    narrowed = replace(preset, architecture=replace(preset.architecture, branches=branches))
    return narrowed, [name for names in fields.values() for name in names if name not in seen]


def _true_risks(data: Dataset, days: Labels, true_risk: TrueRisk) -> Float64s:
    risks = np.empty(len(days))
    for patient in np.unique(days["patient"]):
        own = days["patient"] == patient
        risks[own] = true_risk(data.patient_ids[patient], days["time_us"][own])
    return risks


def _provenance(study: Study, splits: dict[str, Split], seed: int) -> Provenance:
    patients = {split: sorted(name for name in splits if splits[name] == split) for split in SHARES}
    return Provenance(
        study=study.path.resolve().name,
        simulated=any(study.profile(name).simulated for name in splits),
        seed=seed,
        training_patients=patients["training"],
        validation_patients=patients["validation"],
        test_patients=patients["test"],
    )
