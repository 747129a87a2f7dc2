"""Trains an ensemble on a dataset, and calibrates it. The test patients have no part in either."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from more_itertools import sliced

from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.experiments.bdnet.dataset import Dataset, branches_with_input
from moodwatch.experiments.bdnet.days import NO_ONSET, Labels
from moodwatch.experiments.bdnet.members import train_member
from moodwatch.experiments.jobs import StageProgress
from moodwatch.experiments.loop import seeded
from moodwatch.metrics import ScoredDays, fit_threshold
from moodwatch.models import Scaling, best_device
from moodwatch.models.bdnet import (
    PAPER_ABSTAIN_ENTROPY_NATS,
    PAPER_ALERT_PROBABILITY,
    WINDOWS_AT_ONCE,
    BdNetPreset,
    BdNetThresholds,
    Calibration,
    Forecast,
    Logits,
    MemberLogits,
    Members,
    TrainedBdNet,
    input_sizes,
)


def fit_members(
    data: Dataset,
    preset: BdNetPreset,
    unseen: list[str],
    seed: int,
    checkpoints: Path,
    on_progress: StageProgress,
    teacher: Forecast | None = None,
) -> tuple[TrainedBdNet, float]:
    """With the members' mean validation loss. Some branch must have input."""
    preset = preset.with_architecture(branches=branches_with_input(preset, unseen))
    sizes = input_sizes(data.note_size)
    checkpoints.mkdir(exist_ok=True)
    losses = []
    with seeded(seed):
        members = Members(preset.architecture, sizes).to(best_device())
        for index, member in enumerate(members.networks):
            rng = np.random.default_rng([seed, index])
            torch.manual_seed(int(rng.integers(2**63)))
            epochs = train_member(
                member,
                data,
                preset,
                rng,
                lambda share: on_progress(share / len(members)),
                checkpoints / f"member-{index}.safetensors",
                teacher,
            )
            losses.append(min(epochs))
    return TrainedBdNet(members, preset, sizes, unseen), float(np.mean(losses))


def member_logits(
    model: TrainedBdNet, data: Dataset, rows: Int64s, on_progress: StageProgress
) -> MemberLogits:
    def each() -> Iterator[Logits]:
        for some in sliced(rows, WINDOWS_AT_ONCE):
            yield model.ensemble(model.batch(*data.read(some)))
            on_progress(len(some) / len(rows))

    return MemberLogits.of(each())


def calibrate(days: Labels, logits: MemberLogits, preset: BdNetPreset) -> tuple[Calibration, BdNetThresholds]:
    """From every day of the validation patients."""
    at_risk = days["at_risk"]
    scaling = Calibration(
        state=Scaling.fit_classes(logits.state, days["state"]),
        onset=Scaling.fit_odds(logits.any_onset[:, at_risk], days["onset"][at_risk] != NO_ONSET),
    )
    entropy, probability = PAPER_ABSTAIN_ENTROPY_NATS, PAPER_ALERT_PROBABILITY
    if not preset.paper_thresholds:
        forecast = logits.forecast(scaling)
        entropy = float(np.quantile(forecast.entropy_nats, preset.coverage))
        probability = fit_threshold(
            days_at_risk(days, forecast.risk, forecast.manic), preset.false_alerts_per_year
        )
    return scaling, BdNetThresholds(abstain_entropy_nats=entropy, alert_probability=probability)


def days_at_risk(days: Labels, risk: Float64s, manic: Bools | None = None) -> ScoredDays:
    """What the alert policy is tried on. Without `manic`, every alert has the one polarity."""
    chosen = days["at_risk"]
    patient, time_us, next_onset_us = (days[name][chosen] for name in ("patient", "time_us", "next_onset_us"))
    well = np.ones(len(patient), bool)
    return ScoredDays(
        patient, time_us, risk[chosen], ~well if manic is None else manic[chosen], next_onset_us, well
    )
