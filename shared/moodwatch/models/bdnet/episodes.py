"""Graph attention over a patient's episodes, each of which hears from the one before."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from moodwatch.models.bdnet.layers import masked_mean
from moodwatch.models.graph_layers import GATConv

LAYERS = 3


class EpisodeGraph(nn.Module):
    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            GATConv(inputs, width, edge_dim=2, add_self_loops=False, residual=True)
            for inputs in (features, *[width] * (LAYERS - 1))
        )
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
