"""Notes' embeddings on disk, shared by every process of one user.

Each is filed under a hash of its note and encrypted with another, and names no patient. So only someone who
has the note can read it, and erasing the note leaves nothing here that can be read.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from hashlib import sha256, shake_256
from pathlib import Path

import numpy as np

from moodwatch.arrays import Float32s
from moodwatch.cache import cache_folder

_LOCK_PATIENCE_S = 2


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
