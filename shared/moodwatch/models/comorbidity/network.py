"""Two layers of graph attention over a set of codes, run once or in all of their passes with dropout."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn.functional import dropout, elu, embedding_bag, leaky_relu

from moodwatch.arrays import Float64s
from moodwatch.models.calibration import Scaling
from moodwatch.models.comorbidity.pieces import Pieces, induced_links
from moodwatch.models.comorbidity.settings import PASSES, GatArchitecture
from moodwatch.models.graph_layers import GATConv, GCNConv

_NODES_AT_ONCE = 1200  # few enough to stay in the processor's cache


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

    def __init__(self, shape: GatArchitecture, features: Tensor, classes: int) -> None:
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


@dataclass(frozen=True)
class Fitted:
    model: PsychoGraphNet
    weights: Float64s  # of the graph's links
    scaling: Scaling

    def predict(self, holds: sparse.csr_array) -> tuple[Float64s, Float64s]:
        """Probabilities and sigma. Both are NaN for an admission with no known code."""
        probabilities, sigma = self.summarize(
            pass_logits(self.model, Pieces.of(holds, self.weights), self.weights)
        )
        is_unknown = np.diff(holds.indptr) == 0
        probabilities[is_unknown], sigma[is_unknown] = np.nan, np.nan
        return probabilities, sigma

    def summarize(self, logits: Float64s) -> tuple[Float64s, Float64s]:
        """The mean probabilities, and sigma: the SD over passes of the likeliest class's probability."""
        passes = self.scaling.member_probabilities(logits)
        probabilities = passes.mean(axis=0)
        likeliest = passes[:, np.arange(len(probabilities)), probabilities.argmax(axis=1)]
        return probabilities, likeliest.std(axis=0)


@torch.inference_mode()
def plain_logits(model: PsychoGraphNet, pieces: Pieces, weights: Float64s) -> Float64s:
    """(admissions, classes), from one pass without dropout."""
    sums = torch.cat([model(Sets.of(run, weights)) for run in pieces.in_runs(_NODES_AT_ONCE)])
    return np.asarray(pieces.pooling @ sums.numpy())


@torch.inference_mode()
def pass_logits(model: PsychoGraphNet, pieces: Pieces, weights: Float64s) -> Float64s:
    """(passes, admissions, classes). The first layer runs once for all passes."""
    classes = model.head.out_features
    sums = [torch.zeros(0, PASSES * classes)]
    for run in pieces.in_runs(_NODES_AT_ONCE):
        sets = Sets.of(run, weights)
        hidden = model.before_dropout(sets)
        if model.shape.reads_weights:
            passes = [model.after_dropout(mask * hidden, sets) for mask in model.pass_masks()]
        else:
            passes = [model.read_out(embeddings, sets) for embeddings in _second_layer(model, hidden, sets)]
        sums.append(torch.cat(passes, dim=1))
    return np.asarray(pieces.pooling @ torch.cat(sums).numpy()).reshape(-1, PASSES, classes).swapaxes(0, 1)


def _second_layer(model: PsychoGraphNet, hidden: Tensor, sets: Sets) -> Iterator[Tensor]:
    """What `model.second` gives in each pass. It skips dropped units, and copies no vector for each link.

    With PyTorch Geometric's layer, 8,000 admissions take 3.9 CPU seconds instead of 2.4, in the same memory.
    """
    layer, nodes = model.second, torch.arange(len(hidden))
    heads, width = layer.heads, layer.out_channels
    source, target = torch.cat([sets.links, nodes.expand(2, -1)], dim=1)
    source, target = source[target.argsort(stable=True)], target.sort().values
    projection = layer.lin.weight.T.contiguous() / (1 - model.shape.dropout)

    def scores(vector: Tensor) -> Tensor:
        """(nodes, passes, heads). They are linear in `hidden`, so one product gives those of every pass."""
        of_unit: Tensor = (projection.view(-1, heads, width) * vector).sum(dim=2)
        return hidden.matmul((model.kept.T[:, :, None] * of_unit[:, None]).flatten(1)).view(-1, PASSES, heads)

    raw = leaky_relu(scores(layer.att_src)[source] + scores(layer.att_dst)[target], layer.negative_slope)
    links = target.bincount()
    raised = (raw - torch.segment_reduce(raw, "max", lengths=links)[target]).exp()
    shares = raised / (heads * torch.segment_reduce(raised, "sum", lengths=links))[target]

    rows, firsts = (
        (source[:, None] * heads + torch.arange(heads)).flatten(),
        (links.cumsum(0) - links) * heads,
    )
    units = hidden.T.contiguous()
    for kept, own in zip(model.kept, shares.transpose(0, 1).flatten(1), strict=True):
        which = kept.nonzero()[:, 0]
        messages = (units.index_select(0, which).T @ projection.index_select(0, which)).view(-1, width)
        yield embedding_bag(rows, messages, firsts, mode="sum", per_sample_weights=own) + layer.bias
