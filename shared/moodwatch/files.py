"""Where moodwatch keeps what it can make again, and how it writes a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


def cache_folder() -> Path:
    """It may not exist, or be writable. Raises RuntimeError for a user without a home."""
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "moodwatch").expanduser()


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yields where to make a draft, which then takes the place of `path`.

    If `path` is a folder already, the draft's entries move into it, and its other entries stay.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".moodwatch-", dir=path if path.is_dir() else path.parent) as scratch:
        draft = Path(scratch, f"draft{path.suffix}")
        yield draft
        if draft.is_dir() and path.is_dir():
            for entry in list(draft.iterdir()):
                entry.replace(path / entry.name)
        else:
            draft.replace(path)
