"""Continued pre-training: give a site's common words a token each, hide some tokens, and predict them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from more_itertools import sliced
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import AddedToken

from moodwatch.arrays import Bools
from moodwatch.experiments.bdbert.corpus import Notes
from moodwatch.experiments.jobs import StageProgress
from moodwatch.experiments.loop import fit
from moodwatch.models import TrainingSchedule
from moodwatch.models.bdnet import split_into_chunks
from moodwatch.privacy import key_of, kind_of

_WORD = re.compile(r"\b[^\W\d_]{4,30}\b")
# BERT's shares: of the tokens chosen, most are hidden, some swapped for another and the rest left.
_CHOSEN_SHARE, _HIDDEN_SHARE, _SWAPPED_SHARE = 0.15, 0.8, 0.1
_NEW_HEAD_LEARNING_RATE = 1e-3
_MAX_HELD_OUT_CHUNKS = 4096
_HELD_OUT_BATCH_SIZE = 16


def choose_words(tokenizer: Any, notes: Notes, min_patients: int, limit: int) -> list[str]:
    """Words that the tokenizer breaks up, those of the most patients first."""
    is_uncased = tokenizer.tokenize("Mood") == tokenizer.tokenize("mood")
    patients: Counter[str] = Counter()
    for own in notes.values():
        words = filter(_names_nobody, {word for note in own for word in _WORD.findall(note.text)})
        patients.update({word.lower() if is_uncased else word for word in words})
    common = sorted(
        (w for w, count in patients.items() if count >= min_patients), key=lambda w: (-patients[w], w)
    )
    return [word for word in common if len(tokenizer.tokenize(f" {word}")) > 1][:limit]


def _names_nobody(word: str) -> bool:
    """A clinician whose name escaped redaction is in many patients' notes too."""
    kind = kind_of(key_of(word))
    return kind in ("clinical", "ordinary") or (kind == "unknown" and word.islower())


@torch.no_grad()
def add_words(tokenizer: Any, model: Any, words: list[str]) -> None:
    """Each starts as the mean of the pieces that it replaces."""
    pieces = [tokenizer.encode(f" {word}", add_special_tokens=False) for word in words]
    tokenizer.add_tokens([AddedToken(word, single_word=True, lstrip=True, normalized=True) for word in words])
    model.resize_token_embeddings(max(len(tokenizer), model.config.vocab_size), mean_resizing=False)
    decoder = model.get_output_embeddings()
    for table in (model.get_input_embeddings().weight, decoder.weight, decoder.bias):
        for token, own in zip(tokenizer.convert_tokens_to_ids(words), pieces, strict=True):
            if table is not None:
                table[token] = table[own].mean(0)


class TokenChunk(NamedTuple):
    tokens: NDArray[np.int32]
    may_hide: Bools


class Masked(NamedTuple):
    tokens: Tensor
    attention: Tensor
    chosen: Tensor
    answers: Tensor


def pad(rows: Iterable[NDArray[Any]], value: int = 0) -> Tensor:
    return pad_sequence([torch.as_tensor(row) for row in rows], batch_first=True, padding_value=value)


@dataclass(frozen=True)
class MaskedLanguage:
    tokenizer: Any
    model: Any

    def chunks(self, texts: Iterable[str], *, whole_words: bool = False) -> list[TokenChunk]:
        """With `whole_words`, only words of one token are hidden. A larger vocabulary leaves those alone."""
        chunks = []
        for text in texts:
            for encoding in split_into_chunks(self.tokenizer, text, overlap_tokens=0).encodings:
                words, sizes = encoding.word_ids, Counter(encoding.word_ids)
                may_hide = np.array([w is not None and (sizes[w] == 1 or not whole_words) for w in words])
                if may_hide.any():
                    chunks.append(TokenChunk(np.array(encoding.ids, np.int32), may_hide))
        return chunks

    def exam(self, chunks: Sequence[TokenChunk], seed: int) -> list[Masked]:
        """Masked once, so that every model is asked the same questions."""
        rng = np.random.default_rng(seed)
        sample = [chunks[index] for index in rng.permutation(len(chunks))[:_MAX_HELD_OUT_CHUNKS]]
        return list(self._batches(sample, _HELD_OUT_BATCH_SIZE, rng, hidden_share=1))

    @torch.no_grad()
    def loss_on(self, exam: Sequence[Masked]) -> float:
        """In nats for each hidden token."""
        self.model.eval()
        total = sum(float(self._loss(batch)) * len(batch.answers) for batch in exam)
        return total / count_questions(exam)

    def train(
        self,
        chunks: Sequence[TokenChunk],
        validation: Sequence[Masked],
        schedule: TrainingSchedule,
        rng: Generator,
        on_progress: StageProgress,
        checkpoint: Path | None = None,
    ) -> None:
        fit(
            self.model,
            schedule,
            lambda: self._batches(chunks, schedule.batch_size, rng, _HIDDEN_SHARE),
            self._loss,
            lambda: self.loss_on(validation),
            on_progress,
            checkpoint=checkpoint,
            rng=rng,
        )

    def train_head(
        self,
        chunks: Sequence[TokenChunk],
        validation: Sequence[Masked],
        schedule: TrainingSchedule,
        rng: Generator,
        on_progress: StageProgress,
    ) -> None:
        """The errors of a random head would undo what the encoder knows, so at first it learns alone."""
        self.model.base_model.requires_grad_(False)
        alone = replace(schedule, epochs=1, learning_rate=_NEW_HEAD_LEARNING_RATE, warmup_steps=0)
        self.train(chunks, validation, alone, rng, on_progress)
        self.model.base_model.requires_grad_(True)

    def _batches(
        self, chunks: Sequence[TokenChunk], size: int, rng: Generator, hidden_share: float
    ) -> Iterator[Masked]:
        for rows in sliced(rng.permutation(len(chunks)), size):
            yield self._mask([chunks[index] for index in rows], rng, hidden_share)

    def _mask(self, chunks: Sequence[TokenChunk], rng: Generator, hidden_share: float) -> Masked:
        tokens = pad((chunk.tokens for chunk in chunks), self.tokenizer.pad_token_id).long()
        chosen = torch.zeros(tokens.shape, dtype=torch.bool)
        for row, chunk in enumerate(chunks):
            places = np.flatnonzero(chunk.may_hide)
            chosen[row, rng.choice(places, max(1, round(_CHOSEN_SHARE * len(places))), replace=False)] = True
        answers = tokens[chosen]
        luck, strangers = rng.random(len(answers)), rng.integers(len(self.tokenizer), size=len(answers))
        fates = [luck < hidden_share, luck < hidden_share + _SWAPPED_SHARE]
        tokens[chosen] = torch.as_tensor(
            np.select(fates, [self.tokenizer.mask_token_id, strangers], answers.numpy())
        )
        return Masked(tokens, pad(np.ones(len(chunk.tokens), np.int64) for chunk in chunks), chosen, answers)

    def _loss(self, batch: Masked) -> Tensor:
        tokens, attention, chosen, answers = (part.to(self.model.device) for part in batch)
        # Scoring the whole vocabulary is most of a small model's work, so only chosen places get that far.
        with self.model.get_output_embeddings().register_forward_pre_hook(
            lambda _, states: states[0][chosen]
        ):
            return cross_entropy(self.model(input_ids=tokens, attention_mask=attention).logits, answers)


def count_questions(exam: Sequence[Masked]) -> int:
    return sum(len(batch.answers) for batch in exam)
