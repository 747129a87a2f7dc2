"""Gives a site's common words a token each."""

import re
from collections import Counter
from typing import Any

import torch
from transformers import AddedToken

from moodwatch.experiments.bdbert.corpus import Notes
from moodwatch.privacy import key_of, kind_of

_WORD = re.compile(r"\b[^\W\d_]{4,30}\b")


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
