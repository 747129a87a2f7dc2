"""Where a training run stands after an epoch, so that it can go on exactly as if it had never stopped."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import torch
from numpy.random import Generator
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from moodwatch.drafts import written_whole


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
