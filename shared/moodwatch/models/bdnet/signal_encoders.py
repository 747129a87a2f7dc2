"""What reads a week of wristband signals.

BD-Net's own encoder is the temporal convolutional attention network (TCAN).

Each of the paper's rivals takes the TCAN's place, with the same inputs and about as many weights.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from moodwatch.models.bdnet.layers import Dense, Norm, join_heads, masked_mean, split_heads, two_layers
from moodwatch.models.bdnet.presets import BdNetArchitecture, InputSizes

_LAYERS = 2


class Packing(NamedTuple):
    """Where the steps with data go. A week's slots are those steps, then padding up to the longest week."""

    step: Tensor  # (weeks, slots): the step in each slot
    filled: Tensor  # (weeks, slots): false for padding
    token: Tensor  # (weeks, steps): each step's place among all slots, or one past the last if it has none

    @classmethod
    def of(cls, present: Tensor) -> "Packing":
        weeks, slots = len(present), int(present.sum(1).max())
        step = present.to(torch.uint8).argsort(dim=1, descending=True, stable=True)[:, :slots]
        first_token = slots * torch.arange(weeks, device=present.device)[:, None]
        token = torch.where(present, first_token + present.cumsum(1) - 1, weeks * slots)
        return cls(step, present.gather(1, step), token)

    def pack(self, values: Tensor) -> Tensor:
        return values.take_along_dim(self.step[..., None], 1).flatten(0, 1)

    def taps(self, kernel: int, dilation: int) -> Tensor:
        """The tokens that the causal convolution reads for each slot, oldest first."""
        reach = (kernel - 1) * dilation
        padded = F.pad(self.token, (reach, 0), value=self.step.numel())
        steps = self.step[..., None] + torch.arange(0, reach + 1, dilation, device=padded.device)
        return padded.gather(1, steps.flatten(1)).flatten()


class Level(nn.Module):
    def __init__(self, architecture: BdNetArchitecture, channels: int, dilation: int) -> None:
        super().__init__()
        self.kernel, self.dilation, self.heads = (
            architecture.tcan_kernel,
            dilation,
            architecture.attention_heads,
        )
        width = architecture.tcan_width
        # A linear layer over the gathered taps is the convolution.
        self.convolution = Dense(self.kernel * width, width)
        self.to_heads = Dense(width, 3 * width)
        self.from_heads = Dense(width, width)
        self.gate = Dense(width + channels, width) if architecture.missingness_gate else None
        self.norm = Norm(width)

    def forward(self, hidden: Tensor, observed: Tensor, packing: Packing) -> Tensor:
        """`hidden` is (members, tokens, width). A gap, like the time before the week, reads as zero."""
        members, tokens, width = hidden.shape
        rows = F.pad(hidden, (0, 0, 0, 1)).flatten(0, 1)
        first_row = (tokens + 1) * torch.arange(members, device=hidden.device)[:, None]
        taps = rows.index_select(0, (first_row + packing.taps(self.kernel, self.dilation)).flatten())
        local = F.gelu(self.convolution(taps.view(members, tokens, -1)))
        query, key, value = split_heads(
            self.to_heads(local).view(-1, packing.step.shape[1], 3 * width), self.heads
        )
        heads = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        attended = self.from_heads(join_heads(heads).reshape(hidden.shape))
        if self.gate:
            gate = self.gate(torch.cat([local, observed.to(local.dtype).expand(members, -1, -1)], -1))
            mixed = torch.addcmul(hidden, attended, gate.sigmoid())
        else:
            mixed = hidden + attended
        normed: Tensor = self.norm(mixed)
        return normed


class Tcan(nn.Module):
    """Its outputs begin with an axis of members, of which there is one unless it has been stacked."""

    def __init__(self, architecture: BdNetArchitecture, sizes: InputSizes) -> None:
        super().__init__()
        width, outputs = architecture.tcan_width, architecture.signal_width
        self.embed = Dense(2 * sizes.signals + sizes.clock, width)
        self.levels = nn.ModuleList(
            Level(architecture, sizes.signals, dilation) for dilation in architecture.tcan_dilations
        )
        self.project = nn.Sequential(Dense(width, outputs), nn.GELU(), Dense(outputs, outputs))

    def slots(self, signals: Tensor, observed: Tensor, clock: Tensor, packing: Packing) -> Tensor:
        """(members, weeks, slots, width). `signals` is NaN in gaps; `observed` is the share not imputed."""
        hidden: Tensor = self.embed(
            packing.pack(torch.cat([signals.nan_to_num(), observed, clock], -1))[None]
        )
        observed = packing.pack(observed)
        for level in self.levels:
            hidden = level(hidden, observed, packing)
        return hidden.view(len(hidden), *packing.step.shape, -1)

    def forward(self, signals: Tensor, observed: Tensor, clock: Tensor) -> Tensor:
        packing = Packing.of(signals.isfinite().any(-1))
        encoded: Tensor = self.project(
            masked_mean(self.slots(signals, observed, clock, packing), packing.filled)
        )
        return encoded


class _Lstm(nn.Module):
    def __init__(self, architecture: BdNetArchitecture, width: int) -> None:
        super().__init__()
        self.layers = nn.LSTM(width, width, _LAYERS, batch_first=True)

    def forward(self, hidden: Tensor, present: Tensor) -> Tensor:
        outputs: Tensor = self.layers(hidden)[0]
        return hidden + outputs


class _Tcn(nn.Module):
    def __init__(self, architecture: BdNetArchitecture, width: int) -> None:
        super().__init__()
        kernel, dilations = architecture.tcan_kernel, architecture.tcan_dilations
        self.layers = nn.ModuleList(nn.Conv1d(width, width, kernel, dilation=d) for d in dilations)
        self.reaches = [(kernel - 1) * dilation for dilation in dilations]

    def forward(self, hidden: Tensor, present: Tensor) -> Tensor:
        hidden = hidden.mT
        for layer, reach in zip(self.layers, self.reaches, strict=True):
            hidden = hidden + F.gelu(layer(F.pad(hidden, (reach, 0))))
        return hidden.mT


class _Transformer(nn.Module):
    def __init__(self, architecture: BdNetArchitecture, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, architecture.attention_heads, 2 * width, 0, "gelu", batch_first=True
            )
            for _ in range(_LAYERS)
        )

    def forward(self, hidden: Tensor, present: Tensor) -> Tensor:
        for layer in self.layers:
            hidden = layer(hidden, src_key_padding_mask=~present)
        return hidden


class SequenceBaseline(nn.Module):
    def __init__(self, architecture: BdNetArchitecture, sizes: InputSizes) -> None:
        super().__init__()
        width, outputs = 2 * architecture.tcan_width, architecture.signal_width
        self.embed = nn.Linear(2 * sizes.signals + sizes.clock, width)
        body = {"lstm": _Lstm, "tcn": _Tcn, "transformer": _Transformer}[architecture.signal_encoder]
        self.body = body(architecture, width)
        self.project = two_layers(width, outputs, outputs)

    def forward(self, signals: Tensor, observed: Tensor, clock: Tensor) -> Tensor:
        present = signals.isfinite().any(-1)
        hidden = self.body(self.embed(torch.cat([signals.nan_to_num(), observed, clock], -1)), present)
        encoded: Tensor = self.project(masked_mean(hidden, present))
        return encoded[None]
