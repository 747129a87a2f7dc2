"""Gradient surgery (PCGrad; Yu et al. 2020): no task's step may undo another's."""

from collections.abc import Sequence

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector


def reconcile(gradients: Tensor, rng: Generator) -> Tensor:
    """The sum of the rows, each less its parts that oppose another row, taken in random order."""
    total = torch.zeros_like(gradients[0])
    for task, gradient in enumerate(gradients):
        for index in rng.permutation(len(gradients)):
            other = gradients[index]
            if index != task and (overlap := gradient @ other) < 0:
                gradient = gradient - overlap / (other @ other) * other
        total += gradient
    return total


def backward_with_surgery(
    losses: Tensor, shared: Sequence[nn.Parameter], own: Sequence[nn.Parameter], rng: Generator
) -> None:
    """Sets the gradients from one loss a task. Parameters that are one task's `own` cannot conflict."""
    torch.autograd.backward(losses.sum(), inputs=own, retain_graph=True)
    by_task = [
        torch.autograd.grad(loss, shared, retain_graph=True, materialize_grads=True) for loss in losses
    ]
    total = reconcile(
        torch.stack([parameters_to_vector(g.contiguous() for g in task) for task in by_task]), rng
    )
    for parameter, part in zip(shared, torch.split(total, [p.numel() for p in shared]), strict=True):
        parameter.grad = part.view_as(parameter)
