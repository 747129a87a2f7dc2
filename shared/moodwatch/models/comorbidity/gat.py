"""Two layers of graph attention over a set of codes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn.functional import dropout, elu

from moodwatch.arrays import Float64s
from moodwatch.models.comorbidity.pieces import induced_links
from moodwatch.models.comorbidity.presets import PASSES, Architecture
from moodwatch.models.graph_layers import GATConv, GCNConv


@dataclass(frozen=True)
class Sets:
    """Several sets of codes, as one graph in which they are not linked to each other."""

    columns: Tensor  # each node's row of features
    links: Tensor  # (2, links)
    weights: Tensor
    owner: Tensor  # each node's set
    count: int

    @classmethod
    def of(cls, sets: sparse.csr_array, weights: Float64s) -> "Sets":
        source, target, weight = induced_links(sets, weights)
        owner = np.repeat(np.arange(sets.shape[0]), np.diff(sets.indptr))
        columns, links = torch.tensor(sets.indices).long(), torch.from_numpy(np.stack([source, target]))
        return cls(columns, links, torch.tensor(np.log1p(weight)).float(), torch.tensor(owner), sets.shape[0])


class PsychoGraphNet(nn.Module):
    """The head is linear, so it can come before the mean over nodes. Methods give sums over each set."""

    features: Tensor
    kept: Tensor

    def __init__(self, shape: Architecture, features: Tensor, classes: int) -> None:
        super().__init__()
        self.shape = shape
        inputs, hidden = features.shape[1], shape.first_heads * shape.first_width
        if shape.layer == "gcn":
            self.first, self.second = GCNConv(inputs, hidden), GCNConv(hidden, shape.second_width)
        else:
            links = 1 if shape.attends_to_weights else None
            self.first = GATConv(inputs, shape.first_width, shape.first_heads, edge_dim=links)
            self.second = GATConv(
                hidden, shape.second_width, shape.second_heads, concat=False, edge_dim=links
            )
        self.norm = nn.BatchNorm1d(hidden)
        self.head = nn.Linear(shape.second_width, classes)
        self.register_buffer("features", features)
        # Each pass is one thinned network, drawn once and saved with the weights. A result therefore
        # depends on the codes alone, and not on what else is scored or when.
        self.register_buffer("kept", torch.rand(PASSES, hidden) >= shape.dropout)

    def forward(self, sets: Sets, features: Tensor | None = None) -> Tensor:
        return self.after_dropout(
            dropout(self.before_dropout(sets, features), self.shape.dropout, self.training), sets
        )

    def before_dropout(self, sets: Sets, features: Tensor | None = None) -> Tensor:
        inputs = (self.features if features is None else features)[sets.columns]
        return elu(self.norm(self._through(self.first, inputs, sets)))

    def after_dropout(self, hidden: Tensor, sets: Sets) -> Tensor:
        return self.read_out(self._through(self.second, hidden, sets), sets)

    def read_out(self, embeddings: Tensor, sets: Sets) -> Tensor:
        logits = self.head(elu(embeddings))
        return torch.zeros(sets.count, logits.shape[1]).index_add(0, sets.owner, logits)

    def pass_masks(self) -> Tensor:
        return self.kept / (1 - self.shape.dropout)

    def attention(self, sets: Sets) -> tuple[Tensor, Tensor]:
        """The links, with one from each node to itself, and each layer's mean attention over its heads."""
        inputs = (self.first, self.features[sets.columns]), (self.second, self.before_dropout(sets))
        found = [
            self._through(layer, values, sets, return_attention_weights=True)[1] for layer, values in inputs
        ]
        return found[0][0], torch.stack([shares.mean(dim=1) for _, shares in found])

    def _through(self, layer: nn.Module, values: Tensor, sets: Sets, **options: bool) -> Any:
        return layer(values, sets.links, sets.weights if self.shape.reads_weights else None, **options)
