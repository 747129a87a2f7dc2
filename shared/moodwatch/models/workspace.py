"""Where a long job keeps its half-done work, so that the same command goes on from there."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

from moodwatch.errors import InputError

UNFINISHED_FOLDER = "unfinished"
_JOB_FILE = "job.sha256"


@contextmanager
def workspace(out: Path, study: Path, *settings: object) -> Iterator[Path]:
    """A folder in `out`. It holds health data, so it outlasts only a run that is worth going on with.

    Work left by a run on other data or with other settings is thrown away.
    """
    folder = out / UNFINISHED_FOLDER
    job = sha256(repr([version("moodwatch"), settings, *_files(study, out)]).encode()).hexdigest()
    if folder.is_dir() and any(folder.iterdir()):
        if not (folder / _JOB_FILE).is_file():
            raise InputError(folder, "was not made by moodwatch; name another folder to write to")
        if (folder / _JOB_FILE).read_text() != job:
            shutil.rmtree(folder)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / _JOB_FILE).write_text(job)
    try:
        yield folder
    except InputError:
        shutil.rmtree(folder)
        raise
    shutil.rmtree(folder)


def _files(study: Path, out: Path) -> Iterator[tuple[str, int, int]]:
    study, out = study.resolve(), out.resolve()
    written = out / UNFINISHED_FOLDER if out == study or not out.is_relative_to(study) else out
    for path in sorted(study.rglob("*")):
        if path.is_file() and not path.is_relative_to(written):
            yield str(path.relative_to(study)), path.stat().st_size, path.stat().st_mtime_ns
