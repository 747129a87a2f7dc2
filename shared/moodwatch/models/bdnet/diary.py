"""The fourth branch, which the paper lacks: self-reports, past ratings, and daily sleep and rhythm."""

import torch
from torch import Tensor, nn

from moodwatch.models.bdnet.layers import two_layers

_START_HALF_LIVES_DAYS = (2.0, 14.0)


class DiaryEncoder(nn.Module):
    """Averages each measure with learned weights for the days, which all measures share.

    A few hundred onsets cannot teach a weight for every measure on every day.
    """

    def __init__(self, days: int, measures: int, weekly: int, width: int, dropout: float) -> None:
        super().__init__()
        age_days = torch.arange(days).flip(0)
        self.log2_day_weights = nn.Parameter(-age_days / torch.tensor(_START_HALF_LIVES_DAYS)[:, None])
        summaries = len(_START_HALF_LIVES_DAYS) + 2
        self.project = two_layers(summaries * measures + 2 * weekly, width, width, dropout)

    def forward(self, daily_z: Tensor, weekly: Tensor) -> Tensor:
        """`daily_z` is (batch, days, measures), oldest first. NaN marks what is missing."""
        measured, z = daily_z.isfinite().to(daily_z.dtype), daily_z.nan_to_num()
        weights = torch.exp2(self.log2_day_weights)
        # The added one draws a mean of few days toward the patient's usual.
        means = (weights @ z) / (weights @ measured + 1)
        spread = ((z - means[:, -1:]).abs() * measured).sum(1) / (measured.sum(1) + 1)
        summary = [means.flatten(1), spread, measured.mean(1), weekly.nan_to_num(), weekly.isfinite()]
        encoded: Tensor = self.project(torch.cat(summary, -1))
        return encoded
