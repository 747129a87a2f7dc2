"""Embeds notes with a frozen text encoder, a stock one or a site's BD-BERT, through a cache on disk."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property, lru_cache
from hashlib import sha256, shake_256
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError

from moodwatch.arrays import Float32s
from moodwatch.errors import MoodwatchError
from moodwatch.files import cache_folder
from moodwatch.privacy import redact

_LOCK_PATIENCE_S = 2
CHUNK_TOKENS = 256
OVERLAP_TOKENS = 32
_CHUNKS_AT_ONCE = 8
_REMEMBERED_NOTES = 32_768
_PROBE = "Sleeps four hours a night and feels full of energy."
_FINGERPRINT_SIZE = 8
_FINGERPRINT_TOLERANCE = 0.01


class EmbeddingCache:
    """A file that cannot be used only costs time: the note is embedded again."""

    def __init__(self, path: Path | None, encoder_identity: str) -> None:
        self._path = path
        self._encoder = sha256(encoder_identity.encode(errors="surrogatepass")).digest()

    def get(self, text: str) -> Float32s | None:
        with suppress(*_UNUSABLE), self._open() as db:
            for (sealed,) in db.execute("SELECT sealed FROM embeddings WHERE key = ?", [self._key(text)]):
                return np.frombuffer(self._flip(sealed, text), np.float32).copy()
        return None

    def put(self, text: str, embedding: Float32s) -> None:
        row = self._key(text), self._flip(embedding.tobytes(), text)
        with suppress(*_UNUSABLE), self._open() as db:
            db.execute("INSERT OR IGNORE INTO embeddings VALUES (?, ?)", row)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """Afresh each time, so that threads and forked workers need no care."""
        path = self._path or cache_folder() / "embeddings.sqlite"
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, _LOCK_PATIENCE_S)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, sealed BLOB NOT NULL)")
            yield db

    def _key(self, text: str) -> bytes:
        return self._derive(b"key", text, 32)

    def _flip(self, content: bytes, text: str) -> bytes:
        """Encrypts, and decrypts."""
        pad = self._derive(b"pad", text, len(content))
        return (int.from_bytes(content) ^ int.from_bytes(pad)).to_bytes(len(content))

    def _derive(self, purpose: bytes, text: str, size: int) -> bytes:
        return shake_256(purpose + self._encoder + text.encode(errors="surrogatepass")).digest(size)


_UNUSABLE = (OSError, RuntimeError, sqlite3.Error)  # a RuntimeError is a user without a home folder


def load_pretrained(auto_class: str, encoder: str, **options: Any) -> Any:
    """`auto_class` names one of transformers', such as AutoModel."""
    if encoder.startswith((".", "/")) and not Path(encoder).is_dir():
        raise MoodwatchError(f"the text encoder {encoder} cannot be loaded: there is no such folder")
    import transformers

    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    try:
        return getattr(transformers, auto_class).from_pretrained(encoder, **options)
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).partition("\n")[0]
        raise MoodwatchError(f"the text encoder {encoder} cannot be loaded: {cause}") from None


def split_into_chunks(tokenizer: Any, text: str, overlap_tokens: int = OVERLAP_TOKENS, **options: Any) -> Any:
    return tokenizer(
        text,
        max_length=min(CHUNK_TOKENS, tokenizer.model_max_length),
        stride=overlap_tokens,
        truncation=True,
        return_overflowing_tokens=True,
        **options,
    )


def sum_over_tokens(model: Any, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """A row for each chunk."""
    states: torch.Tensor = model(input_ids=tokens, attention_mask=mask).last_hidden_state
    return (states * mask[..., None]).sum(1)


def to_embedding(total: torch.Tensor) -> torch.Tensor:
    """A note's sum over all its tokens, scaled to unit mean square."""
    return total / total.square().mean(-1, keepdim=True).sqrt()


class NoteEmbedder:
    """Loads the encoder on first use. With a `fingerprint`, it refuses an encoder that has changed.

    `embed` de-identifies a note first, and keeps the result in memory and in `cache_file`.
    """

    def __init__(
        self, encoder: str, fingerprint: list[float] | None = None, cache_file: Path | None = None
    ) -> None:
        self._encoder = encoder
        self._expected = fingerprint
        self._cache_file = cache_file
        self.embed = lru_cache(_REMEMBERED_NOTES)(self._embed_once)

    @cached_property
    def fingerprint(self) -> list[float]:
        return [round(float(value), 4) for value in self._embed(_PROBE)[:_FINGERPRINT_SIZE]]

    @property
    def size(self) -> int:
        return int(self._model.config.hidden_size)

    def check(self) -> None:
        """Raises now if the encoder that the fingerprint came from is missing or has changed."""
        if self._expected and not np.allclose(self.fingerprint, self._expected, atol=_FINGERPRINT_TOLERANCE):
            raise MoodwatchError(
                f"the text encoder {self._encoder} is not the one the model was trained with"
            )

    @cached_property
    def _tokenizer(self) -> Any:
        return load_pretrained("AutoTokenizer", self._encoder)

    @cached_property
    def _model(self) -> Any:
        with torch.random.fork_rng([]):  # layers that the file lacks are drawn at random, and never used
            return load_pretrained("AutoModel", self._encoder).float()

    @cached_property
    def _cache(self) -> EmbeddingCache:
        # A known fingerprint finds what training left, without loading the encoder.
        identity = self._encoder, self._expected or self.fingerprint, CHUNK_TOKENS, OVERLAP_TOKENS
        return EmbeddingCache(self._cache_file, repr(identity))

    def _embed_once(self, text: str) -> Float32s:
        text = redact(text)
        if (embedding := self._cache.get(text)) is None:
            self.check()
            self._cache.put(text, embedding := self._embed(text))
        return embedding

    def _embed(self, text: str) -> Float32s:
        """One note at a time, so that no other sways it."""
        model = self._model
        chunks = split_into_chunks(self._tokenizer, text, padding=True, return_tensors="pt")
        parts = (chunks[name].split(_CHUNKS_AT_ONCE) for name in ("input_ids", "attention_mask"))
        with torch.inference_mode():
            sums = [sum_over_tokens(model, tokens, mask) for tokens, mask in zip(*parts, strict=True)]
            return np.asarray(to_embedding(torch.cat(sums).sum(0)), np.float32)
