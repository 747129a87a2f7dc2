"""BD-Net's encoders, fused, with its heads. It needs only torch and PyTorch Geometric."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from moodwatch.models.bdnet.diary import DiaryEncoder
from moodwatch.models.bdnet.episodes import EpisodeGraph
from moodwatch.models.bdnet.layers import join_heads, split_heads, two_layers
from moodwatch.models.bdnet.notes import NoteAggregator
from moodwatch.models.bdnet.presets import Architecture, Branch, InputSizes
from moodwatch.models.bdnet.sequence_baselines import SequenceBaseline
from moodwatch.models.bdnet.tcan import Tcan

STATE_COUNT = 5
_RULED_OUT = -30.0


class Batch(NamedTuple):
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

    def __init__(self, architecture: Architecture, sizes: InputSizes, trained: bool = False) -> None:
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

    def forward(self, batch: Batch) -> Logits:
        if "signals" not in self.encoders:
            return self.decide(batch, None)
        encode = partial(
            encode_weeks, self.encoders["signals"], batch, shape=(1, self.architecture.signal_width)
        )
        this_week = encode(slice(1))
        with torch.no_grad():  # a patient's past weeks never change, and would teach it to know patients
            onset_weeks = encode(slice(1, None))
        return self.decide(batch, torch.cat([this_week, onset_weeks], 1)[:, :, 0])

    def decide(self, batch: Batch, weeks: Tensor | None) -> Logits:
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

    def _encode(self, batch: Batch, weeks: Tensor | None) -> dict[Branch, tuple[Tensor, Tensor]]:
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


def encode_weeks(encode: Callable[..., Tensor], batch: Batch, which: slice, shape: tuple[int, int]) -> Tensor:
    """(batch, weeks, *shape), and NaN for a week without signals. `shape` is (members, width)."""
    inputs = [part[:, which] for part in (batch.signals, batch.observed, batch.clock)]
    worn = inputs[0].isfinite().flatten(2).any(2)
    weeks = inputs[0].new_full((*worn.shape, *shape), torch.nan)
    if worn.any():
        weeks[worn] = encode(*(part[worn] for part in inputs)).transpose(0, 1).to(weeks.dtype)
    return weeks


def _any_finite(values: Tensor) -> Tensor:
    return values.isfinite().flatten(1).any(1)
