"""Trains an ensemble member by member, and calibrates it. The test patients have no part in either."""

from collections.abc import Iterator
from math import log
from pathlib import Path

import numpy as np
import torch
from more_itertools import sliced
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn import functional as F

from moodwatch.arrays import Bools, Float32s, Float64s, Int64s
from moodwatch.events import SELF_REPORT_ITEMS
from moodwatch.experiments.bdnet.dataset import Dataset, branches_with_input
from moodwatch.experiments.bdnet.days import MANIC_ONSET, NO_ONSET, Labels, natural_weights
from moodwatch.experiments.jobs import StageProgress
from moodwatch.experiments.loop import UncertaintyWeighting, fit, seeded
from moodwatch.features import RHYTHM_MEASURES, SIGNALS, SUMMARY_MEASURES, WRISTBAND_MEASURES
from moodwatch.metrics import ScoredDays, fit_threshold
from moodwatch.models import Scaling, best_device
from moodwatch.models.bdnet import (
    EPISODE_FEATURES,
    EPISODE_OUTCOMES,
    EPISODE_TIMING,
    MEASURE_NAMES,
    PAPER_ABSTAIN_ENTROPY_NATS,
    PAPER_ALERT_PROBABILITY,
    RATING_UNIT_POINTS,
    STATE_COUNT,
    WINDOWS_AT_ONCE,
    BdNet,
    BdNetPreset,
    BdNetThresholds,
    Calibration,
    Forecast,
    Logits,
    MemberLogits,
    Members,
    TrainedBdNet,
    Windows,
    hide,
    input_sizes,
    to_batch,
)

_WRISTBAND = (*SIGNALS, *RHYTHM_MEASURES, *(measure.name for measure in WRISTBAND_MEASURES))
_BEYOND_AN_ACTIGRAPH = (
    *(name for name in SIGNALS if not name.startswith("activity")),
    *("resting_hr_bpm", "heart_rate_phase_h"),
)
# Each group is lost as a whole, with its chance.
_LOSSES: list[tuple[tuple[str, ...], float]] = [
    (_WRISTBAND, 0.2),
    (_BEYOND_AN_ACTIGRAPH, 0.2),
    (SIGNALS, 0.4),
    (SELF_REPORT_ITEMS, 0.2),
    (tuple(measure.name for measure in SUMMARY_MEASURES), 0.1),
    (("ratings",), 0.35),
    (("notes",), 0.4),
    (("episodes",), 0.25),
    *(((name,), 0.1) for name in MEASURE_NAMES),
]
_LOST_NOTE_SHARE, _LOST_OUTCOME_SHARE = 0.3, 0.5
_TIMING_SD, _BASELINE_SD = 0.08, 0.2
_TIMING, _OUTCOMES = ([*map(EPISODE_FEATURES.index, names)] for names in (EPISODE_TIMING, EPISODE_OUTCOMES))
_INVERSE_PENALTY = 0.1
# A week's symptoms mostly raise its odds, so a week without any lies this far below the average.
_WELL_WEEK_LOG_ODDS = -0.3
_STEPS_PER_EPOCH = 64
_SMALLEST_BATCH = 32
_TASKS = 3
_WELL_POINTS = 2.5
_RATING_WEIGHT_IN_EPISODE = 0.3  # it is the mild symptoms before an onset that matter


def drop_inputs(rng: Generator, windows: Windows) -> None:
    """Modality dropout: training windows lose inputs in the ways that real patients lack them."""
    for names, chance in _LOSSES:
        hide(windows, rng.random(len(windows)) < chance, names)


def blur_details(rng: Generator, windows: Windows) -> None:
    """A patient's notes and episodes are the same for months. Unblurred, they would serve as a name tag."""
    count, episodes = len(windows), windows["episodes"]
    windows["note_age_days"][rng.random(windows["note_age_days"].shape) < _LOST_NOTE_SHARE] = np.nan
    windows["episode_severity"][rng.random(count) < _LOST_OUTCOME_SHARE] = np.nan
    episodes[..., _OUTCOMES] *= rng.random((count, 1, len(_OUTCOMES))) >= _LOST_OUTCOME_SHARE
    episodes[..., _TIMING] += rng.normal(0, _TIMING_SD, (*episodes.shape[:2], len(_TIMING)))
    windows["signals"][rng.random(count) < _LOST_OUTCOME_SHARE, 1:] = np.nan
    windows["daily_z"] += rng.normal(0, _BASELINE_SD, (count, 1, len(MEASURE_NAMES)))


@torch.no_grad()
def set_priors(member: BdNet, data: Dataset, negative_share: float) -> None:
    """What a member knows before its first step: the little that a few hundred onsets teach directly."""
    rows = data.rows("training")
    member.state_prior.copy_(torch.from_numpy(_state_prior(data.days[rows], negative_share)))
    rows = rows[data.days["at_risk"][rows]]
    onsets = data.days["onset"][rows]
    counts = np.bincount(onsets, minlength=3) + 1
    log_odds = np.log(counts[1:] / counts[0] * negative_share)
    member.onset_prior.copy_(torch.from_numpy(log_odds + _WELL_WEEK_LOG_ODDS))
    history = np.concatenate([data.read(some)[0]["history"] for some in sliced(rows, WINDOWS_AT_ONCE)])
    member.history_centre.copy_(torch.from_numpy(history.mean(axis=0)))
    member.history_weights.copy_(
        torch.from_numpy(_history_weights(history, onsets, counts[1:] / counts[1:].sum()))
    )


def _state_prior(days: Labels, negative_share: float) -> Float64s:
    pairs = days["known_state"] * STATE_COUNT + days["state"]
    followers = np.bincount(pairs, natural_weights(days, negative_share), STATE_COUNT**2).reshape(
        STATE_COUNT, -1
    )
    # A state that no training patient had on record is expected to last, as the others do.
    followers = followers + 0.1 + 5 * np.eye(STATE_COUNT)
    followers = np.vstack([followers, followers.sum(axis=0)])
    return np.asarray(np.log(followers / followers.sum(axis=1, keepdims=True)))


def _history_weights(history: Float32s, onsets: Int64s, pole_shares: Float64s) -> Float64s:
    """The number of episodes and the time since the last say how likely; their balance says which way."""
    follows = onsets != NO_ONSET
    how_likely = _slopes(history[:, :2], follows)
    which_way = _slopes(history[follows, 2:], onsets[follows] == MANIC_ONSET)
    # Split between the poles so that the balance leaves the total as it is.
    return np.vstack([np.outer(how_likely, [1, 1]), np.outer(which_way, [-pole_shares[1], pole_shares[0]])])


def _slopes(features: Float32s, happened: Bools) -> Float64s:
    if len(np.unique(happened)) < 2:
        return np.zeros(features.shape[1])
    return np.asarray(
        LogisticRegression(C=_INVERSE_PENALTY).fit(features.astype(np.float64), happened).coef_[0]
    )


def train_member(
    member: BdNet,
    data: Dataset,
    preset: BdNetPreset,
    rng: Generator,
    on_progress: StageProgress,
    checkpoint: Path | None = None,
    teacher: Forecast | None = None,
) -> list[float]:
    """Returns each epoch's validation loss. The member's logits are those of the natural rate of onsets.

    With a `teacher`'s forecast for every row of `data`, it learns that in place of what happened.
    """
    device = next(member.parameters()).device
    training, validation = data.rows("training"), data.rows("validation", sampled=True)
    # In full batches, a small study would get too few steps to learn anything.
    size = min(preset.schedule.batch_size, max(len(training) // _STEPS_PER_EPOCH, _SMALLEST_BATCH))
    set_priors(member, data, preset.negative_share)
    weighting = UncertaintyWeighting(_TASKS).to(device)

    def losses(rows: Int64s) -> Tensor:
        """The summed loss of each head."""
        windows, embeddings = data.read(rows)
        if member.training:
            drop_inputs(rng, windows)
            blur_details(rng, windows)
        logits, days = member(to_batch(windows, embeddings, device)), data.days[rows]
        logits = Logits(*(head.float() for head in logits))
        natural = _tensor(natural_weights(days, preset.negative_share), logits.state)
        if teacher:
            state, onset = _teacher_losses(logits, teacher, rows)
            onset = onset * natural
        else:
            state, onset = _label_losses(logits, days, windows, preset.negative_share)
        return torch.stack(
            [(state * natural).sum(), onset.sum(), (_rating_loss(logits, days) * natural).sum()]
        )

    return fit(
        nn.ModuleList([member, weighting]),
        preset.schedule,
        batches=lambda: sliced(rng.permutation(training), size),
        loss_of=lambda rows: weighting(losses(rows) / size),
        validation_loss=lambda: (
            sum(float(losses(rows)[:2].sum()) for rows in sliced(validation, size)) / len(validation)
        ),
        on_progress=on_progress,
        checkpoint=checkpoint,
        rng=rng,
    )


def _label_losses(
    logits: Logits, days: Labels, windows: Windows, negative_share: float
) -> tuple[Tensor, Tensor]:
    state, onset = (_tensor(days[name], logits.state).long() for name in ("state", "onset"))
    # Sampling raised the odds of an onset by a known factor. The loss expects it, so the head need not.
    sampled_odds = F.pad(logits.onset - log(negative_share), (1, 0))
    # In an episode on record, the onset to foresee is a switch. One not yet on record teaches nothing.
    is_ruled_out = np.pad(windows["pole"], ((0, 0), (1, 0)))[np.arange(len(days)), days["onset"]] > 0
    teaches = _tensor((days["at_risk"] | windows["pole"].any(axis=1)) & ~is_ruled_out, logits.state)
    return (
        F.cross_entropy(logits.state, state, reduction="none"),
        F.cross_entropy(sampled_odds, onset, reduction="none") * teaches,
    )


def _teacher_losses(logits: Logits, teacher: Forecast, rows: Int64s) -> tuple[Tensor, Tensor]:
    risk, manic = teacher.risk[rows], teacher.manic_share[rows]
    onset = np.stack([1 - risk, risk * (1 - manic), risk * manic], axis=1)
    return (
        F.cross_entropy(logits.state, _tensor(teacher.states[rows], logits.state), reduction="none"),
        F.cross_entropy(F.pad(logits.onset, (1, 0)), _tensor(onset, logits.state), reduction="none"),
    )


def _rating_loss(logits: Logits, days: Labels) -> Tensor:
    """Onsets are rare and ratings weekly, so the ratings teach most of what symptoms look like."""
    ratings = _tensor((days["rating"] - _WELL_POINTS) / RATING_UNIT_POINTS, logits.rating)
    losses = (F.huber_loss(logits.rating, ratings.nan_to_num(), reduction="none") * ratings.isfinite()).sum(1)
    return losses * _tensor(np.where(days["at_risk"], 1, _RATING_WEIGHT_IN_EPISODE), losses)


def _tensor(values: Float64s, like: Tensor) -> Tensor:
    return torch.from_numpy(np.array(values, np.float32)).to(like.device)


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
