"""BD-Net the plain way: a loop over members, every step computed, and attention under a dense mask."""

import torch
from torch.nn import functional as F

from moodwatch.models import mixed_precision
from moodwatch.models.bdnet import Logits
from moodwatch.models.bdnet.layers import join_heads, masked_mean, split_heads
from moodwatch.models.bdnet.network import encode_weeks


def plain_tcan(tcan, signals, observed, clock):
    present = signals.isfinite().any(-1)
    steps = present.shape[1]
    square = torch.ones(steps, steps, dtype=torch.bool, device=present.device)
    # A step in a gap attends to itself, so that no row is empty. Nothing reads its result.
    allowed = (present[:, None, None] & square.tril()) | square.tril().triu()
    hidden = tcan.embed(torch.cat([signals.nan_to_num(), observed, clock], -1))
    for level in tcan.levels:
        padded = F.pad(hidden * present[..., None], (0, 0, (level.kernel - 1) * level.dilation, 0))
        taps = [padded.narrow(1, tap * level.dilation, steps) for tap in range(level.kernel)]
        local = F.gelu(level.convolution(torch.cat(taps, -1)))
        heads = F.scaled_dot_product_attention(
            *split_heads(level.to_heads(local), level.heads), attn_mask=allowed
        )
        gate = level.gate(torch.cat([local, observed], -1)).sigmoid()
        hidden = level.norm(hidden + level.from_heads(join_heads(heads)) * gate)
    return tcan.project(masked_mean(hidden, present))[None]


@torch.inference_mode()
def plain_logits(members, batch):
    each = []
    with mixed_precision(batch.signals.device):
        for member in members.networks:

            def encode(*inputs, tcan=member.encoders["signals"]):
                return plain_tcan(tcan, *inputs)

            weeks = encode_weeks(encode, batch, slice(None), (1, member.architecture.signal_width))
            each.append(member.decide(batch, weeks[:, :, 0]))
    return Logits(*(torch.stack(head).float() for head in zip(*each, strict=True)))
