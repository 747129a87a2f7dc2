"""The folder of a simulated study. Only what the simulator wrote is ever removed from it."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from moodwatch.errors import InputError
from moodwatch.simulation.tables import COLUMNS

# What no clinic would have is kept apart from the study's own tables.
RECIPE_FILE = "simulation/recipe.json"

_PATIENT_FOLDERS = ("epochs", "recordings")
_SIMULATED_NAME = re.compile(r"(sim|null)\d+-\d+(\.parquet)?")


@contextmanager
def study_folder(folder: Path, recipe: str, needed_bytes: int) -> Iterator[None]:
    """Replaces an earlier simulated study. One that is cut short is removed, or it would pass for whole."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = list(folder.iterdir())
    if entries and not ((folder / RECIPE_FILE).is_file() and all(map(_is_simulated, entries))):
        raise InputError(
            folder, "holds files that are not from a simulated study; name a new or empty folder"
        )
    if needed_bytes > (free_bytes := shutil.disk_usage(folder).free):
        raise InputError(
            folder,
            f"the waveforms need about {needed_bytes / 1e9:,.1f} GB and {free_bytes / 1e9:,.1f} GB are free;"
            " write fewer with --raw-days",
        )
    _remove_simulated(folder)
    (folder / RECIPE_FILE).parent.mkdir()
    (folder / RECIPE_FILE).write_text(recipe, encoding="utf-8")
    try:
        yield
    except BaseException:
        _remove_simulated(folder)
        raise


def _remove_simulated(folder: Path) -> None:
    for entry in list(filter(_is_simulated, folder.iterdir())):
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def _is_simulated(entry: Path) -> bool:
    if entry.name in _PATIENT_FOLDERS and entry.is_dir():
        return all(_SIMULATED_NAME.fullmatch(own.name) for own in entry.iterdir())
    if entry.is_dir():
        return all(f"{entry.name}/{own.name}" in (RECIPE_FILE, *COLUMNS) for own in entry.iterdir())
    return entry.name in COLUMNS
