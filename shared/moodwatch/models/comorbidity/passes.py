"""Runs the network over admissions: once, or in all of its passes with dropout."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag, leaky_relu

from moodwatch.arrays import Float64s
from moodwatch.models.calibration import Scaling
from moodwatch.models.comorbidity.gat import PsychoGraphNet, Sets
from moodwatch.models.comorbidity.pieces import Pieces
from moodwatch.models.comorbidity.presets import PASSES

_NODES_AT_ONCE = 1200  # few enough to stay in the processor's cache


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
    """What `model.second` gives in each pass. It skips dropped units, and copies no vector for each link."""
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
