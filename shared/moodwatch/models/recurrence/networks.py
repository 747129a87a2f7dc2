"""The relational graph network and the paper's five comparators, which differ only in their two layers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from more_itertools import sliced
from torch import Tensor, nn
from torch.nn import functional as F

from moodwatch.arrays import Float64s
from moodwatch.models.bundles import Weights
from moodwatch.models.graph_layers import (
    GATConv,
    GCNConv,
    RGCNConv,
    SAGEConv,
    TransformerConv,
    global_add_pool,
)
from moodwatch.models.recurrence.graphs import FEATURE_SCHEMA, MAX_EPISODES, RELATIONS, Graphs
from moodwatch.models.recurrence.settings import SEEDS, Candidate
from moodwatch.models.runtime import weights_of, with_weights

WIDTH = 64
# Larger batches are no faster, since they leave the processor's cache.
_GRAPHS_PER_PASS = 256

Layer = Literal["rgcn", "mlp", "gcn", "sage", "gat", "transformer"]


@dataclass(frozen=True)
class GnnArchitecture:
    layer: Layer
    counting: bool = False  # sums messages and nodes, where the paper takes means
    heads: int = 4
    aggregator: str = "mean"
    relations: int = len(RELATIONS)


ARCHITECTURES = {"rgcn": GnnArchitecture("rgcn"), "counting_rgcn": GnnArchitecture("rgcn", counting=True)}
_LAYERS: dict[Layer, Callable[[int, GnnArchitecture], Any]] = {
    "rgcn": lambda inputs, a: RGCNConv(inputs, WIDTH, a.relations, aggr="add" if a.counting else "mean"),
    "mlp": lambda inputs, _: nn.Linear(inputs, WIDTH),
    "gcn": lambda inputs, _: GCNConv(inputs, WIDTH),
    "sage": lambda inputs, a: SAGEConv(inputs, WIDTH, a.aggregator),
    "gat": lambda inputs, a: GATConv(inputs, WIDTH // a.heads, a.heads),
    "transformer": lambda inputs, a: TransformerConv(inputs, WIDTH // a.heads, a.heads),
}


class GraphBatch(NamedTuple):
    """Graphs joined into one, as PyTorch Geometric takes them."""

    nodes: Tensor
    edge_index: Tensor
    edge_type: Tensor
    graph_of_node: Tensor
    node_counts: Tensor


def collate(graphs: Graphs) -> GraphBatch:
    """With array operations alone, since a Python object for each graph would cost more than the network."""
    counts = graphs.present.sum(axis=1)
    graph, relation, *ends = np.unravel_index(np.flatnonzero(graphs.edges), graphs.edges.shape)
    edge_index = np.stack(ends) + (counts.cumsum() - counts)[graph]
    graph_of_node = np.repeat(np.arange(len(graphs)), counts)
    return GraphBatch(
        *map(torch.from_numpy, (graphs.nodes[graphs.present], edge_index, relation, graph_of_node, counts))
    )


class Gnn(nn.Module):
    def __init__(self, architecture: GnnArchitecture, features: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.architecture, self.dropout = architecture, dropout
        self.layers = nn.ModuleList(
            _LAYERS[architecture.layer](size, architecture) for size in (features, WIDTH)
        )
        self.classifier = nn.Sequential(
            nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Dropout(dropout), nn.Linear(WIDTH, 1)
        )

    def forward(self, batch: GraphBatch) -> Tensor:
        """The log odds for each graph."""
        if self.architecture.layer == "mlp":
            pooled = self._encode(self._pool(batch.nodes, batch))
        elif self.architecture.layer == "rgcn":
            pooled = self._pool(self._encode(batch.nodes, batch.edge_index, batch.edge_type), batch)
        else:
            pooled = self._pool(self._encode(batch.nodes, batch.edge_index), batch)
        logits: Tensor = self.classifier(pooled)
        return logits[:, 0]

    def _encode(self, hidden: Tensor, *edges: Tensor) -> Tensor:
        for layer in self.layers:
            hidden = F.dropout(F.relu(layer(hidden, *edges)), self.dropout, self.training)
        return hidden

    def _pool(self, hidden: Tensor, batch: GraphBatch) -> Tensor:
        total: Tensor = global_add_pool(hidden, batch.graph_of_node, len(batch.node_counts))
        return total / (MAX_EPISODES if self.architecture.counting else batch.node_counts[:, None])


class GnnEnsemble(nn.ModuleList):
    @classmethod
    def restore(
        cls, name: Candidate, weights: Weights, schema: Mapping[str, list[str]] = FEATURE_SCHEMA
    ) -> Self:
        architecture = replace(ARCHITECTURES[name], relations=len(schema["relations"]))
        return with_weights(cls(Gnn(architecture, len(schema["node features"])) for _ in SEEDS), weights)

    @property
    def weights(self) -> Weights:
        return weights_of(self)

    @torch.no_grad()
    def logits(self, graphs: Graphs) -> Float64s:
        """(members, graphs)"""
        self.eval()
        batches = map(collate, sliced(graphs, _GRAPHS_PER_PASS))
        logits = ([member(batch).numpy() for member in self] for batch in batches)
        return np.hstack([np.empty((len(self), 0)), *logits])

    @torch.no_grad()
    def message_shares(self, graphs: Graphs) -> Float64s:
        """Of an R-GCN: each relation's share of the mean norm of what a node receives, over both layers."""
        self.eval()
        batch, norms = collate(graphs), np.zeros(len(RELATIONS))
        for member in self:
            hidden = batch.nodes
            for layer in member.get_submodule("layers").children():
                # No edge has the type after the last, so that pass leaves the node's own part.
                *with_one, alone = (
                    layer(hidden, batch.edge_index[:, kept], batch.edge_type[kept])
                    for kept in batch.edge_type == torch.arange(len(RELATIONS) + 1)[:, None]
                )
                norms += [float((output - alone).norm(dim=1).mean()) for output in with_one]
                hidden = F.relu(layer(hidden, batch.edge_index, batch.edge_type))
        return np.asarray(norms / norms.sum())
