"""Where a network runs, in what precision, and its weights as the plain arrays that a bundle holds."""

from typing import Any, TypeVar

import torch
from numpy.typing import NDArray
from torch import nn

from moodwatch.errors import MoodwatchError

ModuleT = TypeVar("ModuleT", bound=nn.Module)


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on a GPU. A CPU keeps float32, in which replay and a live system agree."""
    return torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda")


def weights_of(network: nn.Module) -> dict[str, NDArray[Any]]:
    return {name: value.cpu().contiguous().numpy() for name, value in network.state_dict().items()}


def with_weights(network: ModuleT, weights: dict[str, NDArray[Any]]) -> ModuleT:
    """In evaluation mode."""
    try:
        network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    except RuntimeError:
        raise MoodwatchError("the bundle's weights do not fit this release's network; retrain it") from None
    return network.eval()
