"""Opens a recording of whichever kind a path holds, and finds the recordings under a folder."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from zoneinfo import ZoneInfo

from moodwatch.errors import InputError
from moodwatch.io.actigraphy import holds_counts, read_actigraphy
from moodwatch.io.e4 import FILES, holds_e4, read_e4
from moodwatch.io.embraceplus import avro_files, read_embraceplus
from moodwatch.io.headers import read_errors
from moodwatch.io.source import Recording
from moodwatch.times import zone_named

# What macOS adds to a zip, and the summaries that come with an EmbracePlus export.
_NOT_RECORDINGS = {"__MACOSX", "digital_biomarkers", "metadata"}
_CLEANED = {f"{name}.csv" for name in ("epochs", "days", "heart_rate", "beats", "spans", "hrv")}
_KINDS = "an E4 folder or zip, an EmbracePlus .avro file or a folder of them, or an actigraphy .csv"


def read_recording(path: str | PathLike[str], timezone: str | None = None) -> Recording:
    """Open a recording. `timezone` names the zone of times that have no offset; by default they are UTC.

    Samples are read as `signals()` is iterated, so that can raise InputError too.
    """
    path = Path(path)
    zone = zone_named(timezone) if timezone else None
    with read_errors(path):
        if path.is_dir():
            return _read_folder(path, zone)
        if not path.stat().st_size:
            raise InputError(path, "is empty")
        if path.name.lower() in FILES:
            raise InputError(path, "is one sensor of an E4 session; name the folder that holds it")
        match path.suffix.lower():
            case ".zip":
                return read_e4(path, zone)
            case ".avro":
                return read_embraceplus(path, [path])
            case ".csv":
                return read_actigraphy(path, zone)
    raise InputError(path, f"is not a recording; expected {_KINDS}")


def _read_folder(folder: Path, zone: ZoneInfo | None) -> Recording:
    if holds_e4(folder):
        return read_e4(folder, zone)
    if (inside := recordings_at(folder)) != [folder]:
        raise InputError(folder, f"is a folder of recordings; name each one, such as {inside[0]}")
    if not (files := avro_files(folder)):
        raise InputError(folder, f"holds no recording; expected {_KINDS}")
    recording = read_embraceplus(folder, files)
    passed_over = [path for path in find_recordings(folder) if not _is_embraceplus(path)]
    notices = (f"{path}: ignored, as it is not a recording" for path in passed_over)
    return replace(recording, notices=(*recording.notices, *notices))


def recordings_at(path: Path) -> list[Path]:
    """The recordings within a folder that holds several, or else the path itself."""
    found = find_recordings(path) if path.is_dir() else []
    # Other tables beside an EmbracePlus export do not make it several recordings.
    rest = [own for own in found if own.is_dir() or own.suffix.lower() != ".csv" or holds_counts(own)]
    return [path] if not found or (rest and all(map(_is_embraceplus, rest))) else found


def find_recordings(folder: Path) -> list[Path]:
    """Every recording at any depth, or the folder itself if it is one.

    A folder that holds nothing but EmbracePlus recordings is one recording. Hidden files are passed over,
    and so is what `clean` wrote.
    """
    if holds_e4(folder):
        return [folder]
    passed_over = _NOT_RECORDINGS | (_CLEANED if (folder / "overview.png").exists() else set())
    found: list[Path] = []
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith(".") or entry.name in passed_over:
            continue
        if entry.is_dir():
            found += find_recordings(entry)
        elif entry.suffix.lower() in (".zip", ".avro", ".csv"):
            found.append(entry)
    return [folder] if found and all(map(_is_embraceplus, found)) else found


def _is_embraceplus(recording: Path) -> bool:
    return not holds_e4(recording) if recording.is_dir() else recording.suffix.lower() == ".avro"
