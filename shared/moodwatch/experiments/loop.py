"""The training loop that every network shares. A run that was stopped goes on exactly as if it had not."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from math import inf, isfinite
from pathlib import Path
from typing import TypeVar

import torch
from numpy.random import Generator
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from moodwatch.errors import MoodwatchError
from moodwatch.experiments.jobs import StageProgress, unheard
from moodwatch.files import written_whole
from moodwatch.models import TrainingSchedule, mixed_precision

BatchT = TypeVar("BatchT")


@dataclass
class Run:
    model: nn.Module
    optimizer: torch.optim.Optimizer
    rng: Generator | None
    losses: list[float] = field(default_factory=list)
    steps: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        groups = {
            "weights": self.model.state_dict(),
            "best": self.best_weights,
            "random": {"cpu": torch.get_rng_state()},
            **{str(index): moments for index, moments in self.optimizer.state_dict()["state"].items()},
        }
        if torch.cuda.is_available():
            groups["random"]["cuda"] = torch.cuda.get_rng_state()
        # Copies, since safetensors refuses weights that are tied.
        tensors = {
            f"{group}/{name}": tensor.to("cpu", copy=True).contiguous()
            for group, named in groups.items()
            for name, tensor in named.items()
        }
        rest = [self.losses, self.steps, self.rng and self.rng.bit_generator.state]
        with written_whole(path) as file:
            save_file(tensors, file, {"run": json.dumps(rest)})

    def resume(self, path: Path) -> None:
        groups: defaultdict[str, dict[str, Tensor]] = defaultdict(dict)
        with safe_open(path, "pt") as file:
            self.losses, self.steps, rng_state = json.loads(file.metadata()["run"])
            for key in file.keys():  # noqa: SIM118
                group, _, name = key.partition("/")
                groups[group][name] = file.get_tensor(key).clone()
        self.model.load_state_dict(groups["weights"])
        self.best_weights = groups["best"]
        moments = {int(group): named for group, named in groups.items() if group.isdigit()}
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})
        torch.set_rng_state(groups["random"]["cpu"])
        if torch.cuda.is_available() and "cuda" in groups["random"]:
            torch.cuda.set_rng_state(groups["random"]["cuda"])
        if self.rng:
            self.rng.bit_generator.state = rng_state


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
    schedule: TrainingSchedule,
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
