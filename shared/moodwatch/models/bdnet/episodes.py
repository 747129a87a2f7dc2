"""Graph attention over a patient's episodes, each of which hears from the one before."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from moodwatch.models.bdnet.layers import masked_mean
from moodwatch.models.bdnet.presets import Architecture

_EDGE_FEATURES = 2
_NEGATIVE_SLOPE = 0.2


def _gat_conv(inputs: int, width: int) -> nn.Module:
    from moodwatch.models.graph_layers import GATConv

    layer: nn.Module = GATConv(inputs, width, edge_dim=_EDGE_FEATURES, add_self_loops=False, residual=True)
    return layer


class _TrainedGatConv(nn.Module):
    """Takes the weights of `_gat_conv`'s layer, and gives its answers.

    Importing PyTorch Geometric would cost every scorer seconds and a quarter of its memory.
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
    def __init__(self, architecture: Architecture, features: int, trained: bool = False) -> None:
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
