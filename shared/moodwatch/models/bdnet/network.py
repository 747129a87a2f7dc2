"""BD-Net's encoders, fused, with its heads, and an ensemble of them. It needs only torch."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from moodwatch.models.bdnet.branches import DiaryEncoder, EpisodeGraph, NoteAggregator
from moodwatch.models.bdnet.layers import join_heads, split_heads, stack, two_layers
from moodwatch.models.bdnet.presets import BdNetArchitecture, Branch, InputSizes
from moodwatch.models.bdnet.signal_encoders import SequenceBaseline, Tcan
from moodwatch.models.runtime import mixed_precision

STATE_COUNT = 5
_RULED_OUT = -30.0
# How many hidden values the signal encoder works on at once: a CPU's cache, or a GPU's memory.
_CPU_VALUES, _GPU_VALUES = 2**18, 2**27


class WeekBatch(NamedTuple):
    """NaN marks what is missing. A NaN age marks the padding after the last note or episode."""

    signals: Tensor  # (batch, weeks, steps, signals): this week, then the week before each latest onset
    observed: Tensor  # the same shape: the share of each step that was measured and not imputed
    clock: Tensor  # (batch, weeks, steps, clock)
    daily_z: Tensor  # (batch, days, measures)
    rhythm: Tensor  # (batch, rhythm)
    ratings: Tensor  # (batch, ratings)
    notes: Tensor  # (batch, notes, embedding), newest first
    note_age_days: Tensor
    episodes: Tensor  # (batch, episodes, episode), newest first
    episode_age_days: Tensor  # since each onset
    episode_severity: Tensor
    history: Tensor  # (batch, history): the episodes in a few numbers
    known_state: Tensor  # (batch,): the state on record, or STATE_COUNT if there is no record to go by
    pole: Tensor  # (batch, 2): 1 for the direction of an episode on record, which cannot begin again


class Logits(NamedTuple):
    state: Tensor  # (..., STATE_COUNT)
    # (..., 2): the log odds of a depressive and of a manic onset, each against no onset
    onset: Tensor
    rating: Tensor  # (..., 2): the coming week's HAMD and YMRS, above those of a well patient


class Fusion(nn.Module):
    """Each modality is a token that attends to those that are present. An absent one comes out as zero."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.to_heads = nn.Linear(width, 3 * width)
        self.from_heads = nn.Linear(width, width)

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        itself = torch.eye(present.shape[1], dtype=torch.bool, device=present.device)
        query, key, value = split_heads(self.to_heads(tokens), self.heads)
        attended = F.scaled_dot_product_attention(query, key, value, present[:, None, None] | itself)
        fused: Tensor = (tokens + self.from_heads(join_heads(attended))) * present[..., None]
        return fused.flatten(1)


class BdNet(nn.Module):
    """One member of the ensemble. A branch that the architecture leaves out has no weights."""

    state_prior: Tensor
    onset_prior: Tensor
    history_centre: Tensor
    history_weights: Tensor

    def __init__(self, architecture: BdNetArchitecture, sizes: InputSizes, trained: bool = False) -> None:
        super().__init__()
        self.architecture = a = architecture
        self.encoders = nn.ModuleDict()
        widths: dict[Branch, int] = {}
        if "signals" in a.branches:
            widths["signals"] = a.signal_width
            self.encoders["signals"] = (Tcan if a.signal_encoder == "tcan" else SequenceBaseline)(a, sizes)
        if "notes" in a.branches:
            widths["notes"] = a.text_width
            self.encoders["notes"] = NoteAggregator(a, sizes.note)
        if "episodes" in a.branches:
            self.encoders["episodes"] = EpisodeGraph(a, sizes.episode + sum(widths.values()), trained)
            widths["episodes"] = a.graph_width
        if "diary" in a.branches:
            widths["diary"] = a.diary_width
            self.encoders["diary"] = DiaryEncoder(
                sizes.days, sizes.measures, sizes.rhythm + sizes.ratings, a.diary_width, a.dropout
            )
        self.to_token = nn.ModuleDict(
            {name: nn.Linear(width, a.fusion_width) for name, width in widths.items()}
        )
        self.fusion = Fusion(a.fusion_width, a.attention_heads)
        fused = len(widths) * a.fusion_width
        self.state_head = two_layers(fused, a.fusion_width, STATE_COUNT, a.dropout)
        self.onset_head = two_layers(fused, a.fusion_width, 2, a.dropout)
        self.rating_head = nn.Linear(fused, 2)
        # `priors.set_priors` fills these. The heads learn only where to differ from them.
        self.register_buffer("state_prior", torch.zeros(STATE_COUNT + 1, STATE_COUNT))
        self.register_buffer("onset_prior", torch.zeros(2))
        self.register_buffer("history_centre", torch.zeros(sizes.history))
        self.register_buffer("history_weights", torch.zeros(sizes.history, 2))

    def forward(self, batch: WeekBatch) -> Logits:
        if "signals" not in self.encoders:
            return self.decide(batch, None)
        encode = partial(
            encode_weeks, self.encoders["signals"], batch, shape=(1, self.architecture.signal_width)
        )
        this_week = encode(slice(1))
        with torch.no_grad():  # a patient's past weeks never change, and would teach it to know patients
            onset_weeks = encode(slice(1, None))
        return self.decide(batch, torch.cat([this_week, onset_weeks], 1)[:, :, 0])

    def decide(self, batch: WeekBatch, weeks: Tensor | None) -> Logits:
        """`weeks` is this member's share of `encode_weeks`, which is by far the costliest part."""
        encoded = self._encode(batch, weeks)
        tokens = torch.stack([self.to_token[name](vectors) for name, (vectors, _) in encoded.items()], 1)
        fused = self.fusion(tokens, torch.stack([present for _, present in encoded.values()], 1))
        rating = self.rating_head(fused)
        onset = self.onset_prior + self.architecture.log_odds_per_symptom * rating.asinh()
        onset = onset + self.architecture.onset_head_share * self.onset_head(fused)
        usual_states = self.state_prior[STATE_COUNT]
        if "episodes" in self.encoders:
            onset = onset + (batch.history - self.history_centre).nan_to_num() @ self.history_weights
            usual_states = self.state_prior[batch.known_state.long()]
        state = usual_states + self.state_head(fused)
        return Logits(state, onset.masked_fill(batch.pole > 0, _RULED_OUT), rating)

    def _encode(self, batch: WeekBatch, weeks: Tensor | None) -> dict[Branch, tuple[Tensor, Tensor]]:
        """For each branch, its vectors and which patients have its input."""
        encoded: dict[Branch, tuple[Tensor, Tensor]] = {}
        nodes = [batch.episodes]
        if weeks is not None:
            vectors = weeks.nan_to_num()
            encoded["signals"] = vectors[:, 0], _any_finite(weeks[:, 0])
            nodes.append(F.pad(vectors[:, 1:], (0, 0, 0, batch.episodes.shape[1] + 1 - weeks.shape[1])))
        if "notes" in self.encoders:
            now_and_onsets = F.pad(batch.episode_age_days, (1, 0))
            summaries = self.encoders["notes"](batch.notes, batch.note_age_days, now_and_onsets)
            encoded["notes"] = summaries[:, 0], _any_finite(batch.note_age_days)
            nodes.append(summaries[:, 1:])
        if "episodes" in self.encoders:
            graph = self.encoders["episodes"](
                torch.cat(nodes, -1), batch.episode_age_days, batch.episode_severity
            )
            encoded["episodes"] = graph, _any_finite(batch.episode_age_days)
        if "diary" in self.encoders:
            diary = self.encoders["diary"](batch.daily_z, torch.cat([batch.rhythm, batch.ratings], -1))
            encoded["diary"] = diary, _any_finite(batch.daily_z) | _any_finite(batch.ratings)
        return encoded


def encode_weeks(
    encode: Callable[..., Tensor], batch: WeekBatch, which: slice, shape: tuple[int, int]
) -> Tensor:
    """(batch, weeks, *shape), and NaN for a week without signals. `shape` is (members, width)."""
    inputs = [part[:, which] for part in (batch.signals, batch.observed, batch.clock)]
    worn = inputs[0].isfinite().flatten(2).any(2)
    weeks = inputs[0].new_full((*worn.shape, *shape), torch.nan)
    if worn.any():
        weeks[worn] = encode(*(part[worn] for part in inputs)).transpose(0, 1).to(weeks.dtype)
    return weeks


def _any_finite(values: Tensor) -> Tensor:
    return values.isfinite().flatten(1).any(1)


class Members(nn.ModuleList):
    """What a bundle's weights load into."""

    def __init__(self, architecture: BdNetArchitecture, sizes: InputSizes, trained: bool = False) -> None:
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

    def __call__(self, batch: WeekBatch) -> Logits:
        return self.decide(batch, self.encode_signals(batch))

    @torch.inference_mode()
    def encode_signals(self, batch: WeekBatch) -> Tensor | None:
        if not self._encoders:
            return None
        shape = self._architecture.members, self._architecture.signal_width
        with mixed_precision(self.device):
            return encode_weeks(self._encode_in_chunks, batch, slice(None), shape)

    @torch.inference_mode()
    def decide(self, batch: WeekBatch, weeks: Tensor | None) -> Logits:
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
