"""Writes a file or a folder so that a job which stops halfway leaves no half of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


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
