"""The branches that read the chart: the diary, the graph of episodes, and the notes.

The diary holds self-reports, past ratings, and daily sleep and rhythm. The paper lacks it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from moodwatch.models.bdnet.layers import masked_mean, two_layers
from moodwatch.models.bdnet.presets import BdNetArchitecture

_START_HALF_LIVES_DAYS = (2.0, 14.0)
_EDGE_FEATURES = 2
_NEGATIVE_SLOPE = 0.2
_START_DECAY = -3.0  # its softplus is 0.05 a day: a note's weight halves in two weeks
_SHUT_OUT = -1e9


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


def _gat_conv(inputs: int, width: int) -> nn.Module:
    from moodwatch.models.graph_layers import GATConv

    layer: nn.Module = GATConv(inputs, width, edge_dim=_EDGE_FEATURES, add_self_loops=False, residual=True)
    return layer


class _TrainedGatConv(nn.Module):
    """Takes the weights of `_gat_conv`'s layer, and gives its answers.

    Importing PyTorch Geometric would take each scorer from 1.6 to 4.4 CPU seconds to start, and from 750
    to 990 MB, and it scores no faster.
    """

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.lin, self.res, self.lin_edge = (
            nn.Linear(size, width, bias=False) for size in (inputs, inputs, _EDGE_FEATURES)
        )
        self.att_src, self.att_dst, self.att_edge = (nn.Parameter(torch.zeros(1, 1, width)) for _ in range(3))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, nodes: Tensor, links: Tensor, edges: Tensor) -> Tensor:
        values, source, target = self.lin(nodes), links[0], links[1]
        terms = (
            values[source] * self.att_src
            + values[target] * self.att_dst
            + self.lin_edge(edges) * self.att_edge
        )
        scores = F.leaky_relu(terms[0].sum(-1), _NEGATIVE_SLOPE)
        zeros = scores.new_zeros(len(nodes))
        raised = (scores - zeros.scatter_reduce(0, target, scores, "amax", include_self=False)[target]).exp()
        shares = raised / zeros.index_add(0, target, raised)[target]
        own: Tensor = self.res(nodes) + self.bias
        return own.index_add(0, target, shares[:, None] * values[source])


class EpisodeGraph(nn.Module):
    """Graph attention over a patient's episodes, each of which hears from the one before."""

    def __init__(self, architecture: BdNetArchitecture, features: int, trained: bool = False) -> None:
        super().__init__()
        width, depth = architecture.graph_width, architecture.graph_layers
        layer = _TrainedGatConv if trained else _gat_conv
        self.layers = nn.ModuleList(layer(inputs, width) for inputs in (features, *[width] * (depth - 1)))
        self.readout = nn.Linear(2 * width, width)

    def forward(self, nodes: Tensor, age_days: Tensor, severity: Tensor) -> Tensor:
        """Episodes come newest first, as (batch, episodes, ...). A NaN age marks the padding after them."""
        present = age_days.isfinite()
        hidden, age_days, severity = nodes[present], age_days[present], severity[present]
        every = torch.arange(len(hidden), device=nodes.device)
        followed = every[present.nonzero()[:, 1] > 0]
        # Each episode also hears itself, as the first has no other neighbour.
        earlier, later = torch.cat([followed, every]), torch.cat([followed - 1, every])
        nearness = 1 / (age_days[earlier] - age_days[later]).clamp(min=1)
        edges = torch.stack([nearness, (severity[later] - severity[earlier]).nan_to_num()], -1)
        for layer in self.layers:
            hidden = F.elu(layer(hidden, torch.stack([earlier, later]), edges))
        padded = hidden.new_zeros(*present.shape, hidden.shape[-1]).index_put((present,), hidden)
        # The mean alone would drown an episode that is under way in a long history.
        encoded: Tensor = self.readout(torch.cat([masked_mean(padded, present), padded[:, 0]], -1))
        return encoded


class NoteAggregator(nn.Module):
    """Recency-weighted attention over the embeddings of a patient's notes."""

    def __init__(self, architecture: BdNetArchitecture, embedding: int) -> None:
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
