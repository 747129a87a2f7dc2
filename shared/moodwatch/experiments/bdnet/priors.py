"""What a member knows before its first step: the little that a few hundred onsets can teach directly."""

import numpy as np
import torch
from more_itertools import sliced
from sklearn.linear_model import LogisticRegression

from moodwatch.arrays import Bools, Float32s, Float64s, Int64s
from moodwatch.experiments.bdnet.dataset import Dataset
from moodwatch.experiments.bdnet.labels import MANIC_ONSET, NO_ONSET, Labels
from moodwatch.models.bdnet import STATE_COUNT, WINDOWS_AT_ONCE, BdNet

_INVERSE_PENALTY = 0.1
# A week's symptoms mostly raise its odds, so a week without any lies this far below the average.
_WELL_WEEK_LOG_ODDS = -0.3


def natural_weights(days: Labels, negative_share: float) -> Float64s:
    """Sampling kept every day before an onset, and these give back the natural mix."""
    return np.where(days["onset"] == NO_ONSET, 1, negative_share)


@torch.no_grad()
def set_priors(member: BdNet, data: Dataset, negative_share: float) -> None:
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
