"""Recency-weighted attention over the embeddings of a patient's notes."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from moodwatch.models.bdnet.presets import Architecture

_START_DECAY = -3.0  # its softplus is 0.05 a day: a note's weight halves in two weeks
_SHUT_OUT = -1e9


class NoteAggregator(nn.Module):
    def __init__(self, architecture: Architecture, embedding: int) -> None:
        super().__init__()
        width, self.scale = architecture.text_width, architecture.note_scale
        self.attends = architecture.note_attention  # or else all notes weigh the same
        self.relevance = nn.Sequential(
            nn.Linear(embedding, width), nn.Tanh(), nn.Linear(width, 1, bias=False)
        )
        self.decay = nn.Parameter(torch.tensor(_START_DECAY))
        self.project = nn.Linear(embedding, width)
        # Weights that sum to one cannot tell a lone note of yesterday from one of last year.
        self.freshness = nn.Linear(1, width, bias=False)

    def forward(self, embeddings: Tensor, age_days: Tensor, days_ago: Tensor) -> Tensor:
        """The notes as they stood at each of several moments: (batch, moments, width), or zero with none.

        `age_days` is (batch, notes) and `days_ago` is (batch, moments). NaN marks an empty slot in both.
        """
        embeddings = self.scale * embeddings
        age_then = age_days[:, None] - days_ago[..., None]
        written = age_then >= 0
        staleness = F.softplus(self.decay) * torch.where(written, age_then, 0)
        scores = (self.relevance(embeddings).transpose(1, 2) - staleness) * self.attends
        weights = scores.masked_fill(~written, _SHUT_OUT).softmax(-1)
        fresh = (weights * torch.exp(-staleness)).sum(-1, keepdim=True)
        summary: Tensor = weights @ self.project(embeddings) + self.freshness(fresh)
        return summary * written.any(-1, keepdim=True)
