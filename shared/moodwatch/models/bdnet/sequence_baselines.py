"""The paper's rivals to the TCAN. Each takes its place, with the same inputs and about as many weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from moodwatch.models.bdnet.layers import masked_mean, two_layers
from moodwatch.models.bdnet.presets import Architecture, InputSizes

_LAYERS = 2


class _Lstm(nn.Module):
    def __init__(self, architecture: Architecture, width: int) -> None:
        super().__init__()
        self.layers = nn.LSTM(width, width, _LAYERS, batch_first=True)

    def forward(self, hidden: Tensor, present: Tensor) -> Tensor:
        outputs: Tensor = self.layers(hidden)[0]
        return hidden + outputs


class _Tcn(nn.Module):
    def __init__(self, architecture: Architecture, width: int) -> None:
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
    def __init__(self, architecture: Architecture, width: int) -> None:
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
    def __init__(self, architecture: Architecture, sizes: InputSizes) -> None:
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
