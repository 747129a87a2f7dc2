"""How a long job tells of its progress, and where it keeps half-done work so as to go on from there."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

from moodwatch.errors import InputError
from moodwatch.models import UNFINISHED_FOLDER

# Hears the name of a stage of the work, and a share of that stage that has just been done.
Progress = Callable[[str, float], None]
# The same within one stage.
StageProgress = Callable[[float], None]
_JOB_FILE = "job.sha256"


def unheard(*progress: object) -> None:
    """Serves as either, where nobody listens."""


@contextmanager
def workspace(out: Path, *identity: object) -> Iterator[Path]:
    """A folder in `out`. It holds health data, so it outlasts only a run that is worth going on with.

    `identity` is the data and the settings. Work left by a run with another is thrown away.
    """
    if out.is_file():
        raise InputError(out, "is a file; name a folder to write to")
    folder = out / UNFINISHED_FOLDER
    job = sha256(repr([version("moodwatch"), identity]).encode()).hexdigest()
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


def study_stamp(study: Path, out: Path) -> list[tuple[str, int, int]]:
    """Changes with any of the study's files, but not with what a job writes to an `out` among them."""
    study, out = study.resolve(), out.resolve()
    written = out / UNFINISHED_FOLDER if out == study or not out.is_relative_to(study) else out
    files = (path for path in sorted(study.rglob("*")) if path.is_file() and not path.is_relative_to(written))
    return [(str(path.relative_to(study)), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
