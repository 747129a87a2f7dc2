"""The training loop that every network shares."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from math import inf, isfinite
from pathlib import Path
from typing import TypeVar

import torch
from numpy.random import Generator
from torch import Tensor, nn

from moodwatch.errors import MoodwatchError
from moodwatch.experiments.checkpoints import Run
from moodwatch.experiments.progress import StageProgress, unheard
from moodwatch.models import Schedule, mixed_precision

BatchT = TypeVar("BatchT")


class DivergedError(MoodwatchError):
    pass


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds torch for what is inside, and leaves the caller's random state as it was."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


class UncertaintyWeighting(nn.Module):
    """Adds up the losses of several tasks, each weighted by a learned precision (Kendall et al. 2018)."""

    def __init__(self, tasks: int) -> None:
        super().__init__()
        self.log_variance = nn.Parameter(torch.zeros(tasks))

    def forward(self, losses: Tensor) -> Tensor:
        return (torch.exp(-self.log_variance) * losses + self.log_variance).sum()


def fit(
    model: nn.Module,
    schedule: Schedule,
    batches: Callable[[], Iterable[BatchT]],
    loss_of: Callable[[BatchT], Tensor],
    validation_loss: Callable[[], float],
    on_progress: StageProgress = unheard,
    *,
    backward: Callable[[Tensor], None] = torch.autograd.backward,
    checkpoint: Path | None = None,
    rng: Generator | None = None,
) -> list[float]:
    """Leaves `model` at its best epoch, in evaluation mode, and returns each epoch's validation loss.

    `batches` is called once an epoch. `on_progress` hears each share of the work done. `backward` turns what
    `loss_of` gave into gradients. The run is saved to `checkpoint` after each epoch and goes on from there
    if the file exists; name the `rng` that the batches draw on, and it ends as an unbroken run would.
    """
    optimizer = torch.optim.Adam(
        model.parameters(),
        weight_decay=schedule.weight_decay,
        decoupled_weight_decay=schedule.decoupled_weight_decay,
        fused=True,
    )
    run = Run(model, optimizer, rng)
    if checkpoint and checkpoint.exists():
        run.resume(checkpoint)
        on_progress(len(run.losses) / schedule.epochs)
    device = next(model.parameters()).device
    while len(run.losses) < schedule.epochs and _epochs_since_best(run.losses) < max(schedule.patience, 1):
        model.train()
        for batch in batches():
            with mixed_precision(device):
                loss = loss_of(batch)
            optimizer.zero_grad()
            backward(loss)
            if schedule.max_gradient_norm:
                nn.utils.clip_grad_norm_(model.parameters(), schedule.max_gradient_norm, foreach=True)
            optimizer.param_groups[0]["lr"] = schedule.rate_at(len(run.losses), run.steps)
            optimizer.step()
            run.steps += 1
        model.eval()
        with torch.no_grad(), mixed_precision(device):
            epoch_loss = float(validation_loss())
        run.losses.append(epoch_loss if isfinite(epoch_loss) else inf)
        if isfinite(epoch_loss) and not _epochs_since_best(run.losses):
            run.best_weights = deepcopy(model.state_dict())
        if checkpoint:
            run.save(checkpoint)
        on_progress(1 / schedule.epochs)
    if not run.best_weights:
        raise DivergedError("training diverged: the validation loss was never a finite number")
    on_progress(1 - len(run.losses) / schedule.epochs)
    model.load_state_dict(run.best_weights)
    model.eval()
    return run.losses


def _epochs_since_best(losses: list[float]) -> int:
    return len(losses) - 1 - losses.index(min(losses)) if losses else 0
