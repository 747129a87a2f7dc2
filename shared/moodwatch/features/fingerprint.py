"""Tells apart the code that measures days, so that what one version measured is never used by another."""

import sys
from collections.abc import Iterator
from hashlib import sha256
from importlib.metadata import entry_points, version
from pathlib import Path

from moodwatch.features.measures import MEASURES, MEASURES_GROUP


def _parts() -> Iterator[bytes]:
    points = entry_points(group=MEASURES_GROUP)
    releases = sorted(f"{point.name} {point.value} {point.dist and point.dist.version}" for point in points)
    yield repr([version("moodwatch"), version("numpy"), releases, [own.name for own in MEASURES]]).encode()
    # All of each package, since any list of the files that matter would go out of date.
    for package in sorted({"moodwatch", *(point.module.partition(".")[0] for point in points)}):
        yield from map(Path.read_bytes, _source_files(package))


def _source_files(package: str) -> list[Path]:
    module = sys.modules[package]
    if folders := getattr(module, "__path__", None):
        files = sorted(file for folder in folders for file in Path(folder).rglob("*.py"))
    else:
        files = [Path(str(module.__file__))]
    return [file for file in files if file.is_file()]


# Taken on import, because the files may be replaced while a process still runs the old code.
CODE_FINGERPRINT = sha256(b"\0".join(_parts())).hexdigest()
