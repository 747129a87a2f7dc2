"""Scores batches with every member of an ensemble, in the way that suits the device."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from moodwatch.models.bdnet.network import Batch, BdNet, Logits, encode_weeks
from moodwatch.models.bdnet.presets import Architecture, InputSizes
from moodwatch.models.bdnet.stacking import stack
from moodwatch.models.devices import mixed_precision

# How many hidden values the signal encoder works on at once: a CPU's cache, or a GPU's memory.
_CPU_VALUES, _GPU_VALUES = 2**18, 2**27


class Members(nn.ModuleList):
    """What a bundle's weights load into."""

    def __init__(self, architecture: Architecture, sizes: InputSizes, trained: bool = False) -> None:
        """With `trained`, they are fit only to take a bundle's weights and score."""
        super().__init__(BdNet(architecture, sizes, trained) for _ in range(architecture.members))
        self.architecture = architecture

    @property
    def networks(self) -> list[BdNet]:
        return [member for member in self if isinstance(member, BdNet)]


class Ensemble:
    """Make it once the members are trained and on their device. On a GPU it stacks them, in bfloat16."""

    def __init__(self, members: Members, stacked: bool | None = None) -> None:
        self._architecture = architecture = members.architecture
        self._members = members.eval().networks
        self.device = next(members.parameters()).device
        self._encoders: Sequence[nn.Module] = [
            member.encoders["signals"] for member in self._members if "signals" in architecture.branches
        ]
        is_gpu = self.device.type == "cuda"
        self._values_at_once = _GPU_VALUES if is_gpu else _CPU_VALUES
        if (
            self._encoders
            and architecture.signal_encoder == "tcan"
            and (is_gpu if stacked is None else stacked)
        ):
            self._encoders = [stack(self._encoders, torch.bfloat16 if is_gpu else torch.float32)]
            self._values_at_once //= architecture.members

    def __call__(self, batch: Batch) -> Logits:
        return self.decide(batch, self.encode_signals(batch))

    @torch.inference_mode()
    def encode_signals(self, batch: Batch) -> Tensor | None:
        if not self._encoders:
            return None
        shape = self._architecture.members, self._architecture.signal_width
        with mixed_precision(self.device):
            return encode_weeks(self._encode_in_chunks, batch, slice(None), shape)

    @torch.inference_mode()
    def decide(self, batch: Batch, weeks: Tensor | None) -> Logits:
        """Every member's logits, stacked along a new first axis. `weeks` is from `encode_signals`."""
        with mixed_precision(self.device):
            each = [
                member.decide(batch, None if weeks is None else weeks[:, :, index])
                for index, member in enumerate(self._members)
            ]
        return Logits(*(torch.stack(head).float() for head in zip(*each, strict=True)))

    def _encode_in_chunks(self, *inputs: Tensor) -> Tensor:
        values_per_week = inputs[0].shape[1] * self._architecture.tcan_width
        split = partial(torch.split, split_size_or_sections=max(self._values_at_once // values_per_week, 1))
        chunks = list(zip(*map(split, inputs), strict=True))
        return torch.cat([torch.cat([encoder(*chunk) for chunk in chunks], 1) for encoder in self._encoders])
