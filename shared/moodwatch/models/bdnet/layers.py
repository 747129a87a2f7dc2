"""Small pieces that several parts of the network use."""

import torch
from torch import Tensor, nn


def two_layers(inputs: int, hidden: int, outputs: int, dropout: float = 0) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.GELU(), nn.Dropout(dropout), nn.Linear(hidden, outputs)
    )


def masked_mean(values: Tensor, present: Tensor) -> Tensor:
    """The mean of (..., items, width) over the items that are present, or zero if none is."""
    return (values * present[..., None]).sum(-2) / present.sum(-1, keepdim=True).clamp(min=1)


def split_heads(projected: Tensor, heads: int) -> tuple[Tensor, ...]:
    """Queries, keys and values of (batch, heads, items, width / heads), from (batch, items, 3 * width)."""
    return torch.unflatten(projected, -1, (3, heads, -1)).permute(2, 0, 3, 1, 4).unbind()


def join_heads(attended: Tensor) -> Tensor:
    return attended.transpose(1, 2).flatten(2)
