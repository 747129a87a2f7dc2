"""Small pieces that several parts of the network use, and the stacking of an ensemble's members."""

from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Dense(nn.Linear):
    """Takes (members, items, width). Once stacked, it gives all members an input that has only one."""

    def forward(self, inputs: Tensor) -> Tensor:
        if self.weight.dim() == 2:
            return super().forward(inputs)
        return torch.baddbmm(self.bias[:, None], inputs.expand(len(self.weight), -1, -1), self.weight.mT)


class Norm(nn.LayerNorm):
    def forward(self, inputs: Tensor) -> Tensor:
        if self.weight.dim() == 1:
            return super().forward(inputs)
        return torch.addcmul(
            self.bias[:, None], F.layer_norm(inputs, self.normalized_shape), self.weight[:, None]
        )


def stack(members: Sequence[nn.Module], dtype: torch.dtype) -> nn.Module:
    """For scoring only. Every weight of the members must be in a `Dense` or a `Norm`."""
    stacked = deepcopy(members[0]).requires_grad_(False)
    for name, weights in stacked.named_parameters():
        weights.data = torch.stack([member.get_parameter(name).detach() for member in members]).to(dtype)
    return stacked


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
