"""Every format of recordings: opens a path of whichever it holds, and finds the recordings under a folder."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from os import PathLike
from pathlib import Path

import pandas as pd

from moodwatch.errors import InputError, MoodwatchError
from moodwatch.io.actigraphy import ACTIGRAPHY, holds_counts, read_actigraphy
from moodwatch.io.e4 import E4, FILES
from moodwatch.io.embraceplus import EMBRACEPLUS, avro_files
from moodwatch.io.headers import read_errors
from moodwatch.io.source import Format, Recording
from moodwatch.io.tables import NamedFrame
from moodwatch.plugins import load_plugins
from moodwatch.recording import Signal
from moodwatch.times import zone_named

# What macOS adds to a zip, and the summaries that come with an EmbracePlus export.
_NOT_RECORDINGS = {"__MACOSX", "digital_biomarkers", "metadata"}
_CLEANED = {f"{name}.csv" for name in ("epochs", "days", "heart_rate", "beats", "spans", "hrv")}


@cache
def formats() -> tuple[Format, ...]:
    """The first that owns a path reads it. So one that takes every file with its ending comes last."""
    return *load_plugins("moodwatch.formats", Format), E4, EMBRACEPLUS, ACTIGRAPHY


def read_recording(path: str | PathLike[str] | pd.DataFrame, timezone: str | None = None) -> Recording:
    """Open a recording of any format.

    Parameters
    ----------
    path
        A file, a folder that is one recording, or an actigraph's data frame of `timestamp` and `activity`.
    timezone
        The IANA zone of times that have no offset, and of the days that `clean` gives. By default, UTC.

    Returns
    -------
    Recording
        Its `notices` say what was assumed or left out. Samples are read as `signals()` is iterated.

    Raises
    ------
    InputError
        With the file and the cause. Iterating `signals()` can raise it too.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "watch.csv").write_text("timestamp,activity\\n2024-01-01 10:00,7")
    ...     [signal] = read_recording(Path(folder, "watch.csv"), "Europe/Oslo").signals()
    >>> signal.channel, signal.values.tolist()
    ('counts', [7.0])
    """
    zone = zone_named(timezone) if timezone else None
    if isinstance(path, pd.DataFrame):
        own, notices = ACTIGRAPHY, list[str]()
        recording = read_actigraphy(NamedFrame("data frame", path), zone)
    elif isinstance(path, str | PathLike):
        with read_errors(path := Path(path)):
            own, notices = _format_to_read(path)
            recording = own.read(path, zone)
    else:
        raise MoodwatchError(f"got a {type(path).__name__}; a recording is a path, or a data frame of counts")

    def signals() -> Iterator[Signal]:
        with read_errors(recording.path):
            for signal in recording.signals():
                yield replace(signal, device_model=own.device)

    return Recording(recording.path, signals, (*recording.notices, *notices), zone.key if zone else None)


def _format_of(path: Path) -> Format | None:
    return next((own for own in formats() if own.owns(path)), None)


def _format_to_read(path: Path) -> tuple[Format, list[str]]:
    """With a notice for each file in a folder that is passed over."""
    if not path.is_dir():
        if not path.stat().st_size:
            raise InputError(path, "is empty")
        if path.name.lower() in FILES:
            raise InputError(path, "is one sensor of an E4 session; name the folder that holds it")
    if own := _format_of(path):
        return own, []
    *others, last = (own.description for own in formats())
    expected = f"expected {', '.join(others)}, or {last}"
    if not path.is_dir():
        raise InputError(path, f"is not a recording; {expected}")
    if (inside := recordings_at(path)) != [path]:
        raise InputError(path, f"is a folder of recordings; name each one, such as {inside[0]}")
    if not avro_files(path):
        raise InputError(path, f"holds no recording; {expected}")
    passed_over = [other for other in find_recordings(path) if not _is_embraceplus(other)]
    return EMBRACEPLUS, [f"{other}: ignored, as it is not a recording" for other in passed_over]


def recordings_at(path: Path) -> list[Path]:
    """The recordings within a folder that holds several, or else the path itself."""
    found = find_recordings(path) if path.is_dir() else []
    # Other tables beside an EmbracePlus export do not make it several recordings.
    rest = [own for own in found if _format_of(own) is not ACTIGRAPHY or holds_counts(own)]
    return [path] if not found or (rest and all(map(_is_embraceplus, rest))) else found


def find_recordings(folder: Path) -> list[Path]:
    """Every recording at any depth, or the folder itself if it is one.

    A folder that holds nothing but EmbracePlus recordings is one recording. Hidden files are passed over,
    and so is what `clean` wrote.
    """
    if _format_of(folder):
        return [folder]
    passed_over = _NOT_RECORDINGS | (_CLEANED if (folder / "overview.png").exists() else set())
    found: list[Path] = []
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith(".") or entry.name in passed_over:
            continue
        if entry.is_dir():
            found += find_recordings(entry)
        elif _format_of(entry):
            found.append(entry)
    return [folder] if found and all(map(_is_embraceplus, found)) else found


def _is_embraceplus(recording: Path) -> bool:
    """A folder that was found and that no format owns holds nothing but EmbracePlus files."""
    return _format_of(recording) in (EMBRACEPLUS, None)
