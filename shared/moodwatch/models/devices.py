"""Where, and in what precision, a network runs."""

import torch


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on a GPU. A CPU keeps float32, in which replay and a live system agree."""
    return torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda")
