"""Runs the members of an ensemble as one module, with each weight stacked along a new first axis."""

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
