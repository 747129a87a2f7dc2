"""Opens a model by its folder."""

from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from moodwatch.errors import InputError, require_extra
from moodwatch.models.bundle_files import MODELS_FOLDER, SWITCHES_FILE

if TYPE_CHECKING:
    from moodwatch.models.scorer import Scorer


def open_model(bundle: Path | None) -> "Scorer":
    # Either model takes seconds to import, and most commands need neither.
    if bundle is None:
        from moodwatch.models.detector import Detector

        return Detector()
    if not bundle.is_dir():
        raise InputError(
            bundle, "is a file, and a bundle is a folder" if bundle.exists() else "no such folder"
        )
    if (bundle / SWITCHES_FILE).is_file():
        return _open_succession(bundle)
    require_extra("models")
    from moodwatch.models.bdnet import BdNetScorer

    return BdNetScorer(bundle)


def exported_models(study: Path) -> Path | None:
    """The folder that `open_model` reads as the models of the system that this study came from."""
    return study / MODELS_FOLDER if (study / MODELS_FOLDER / SWITCHES_FILE).is_file() else None


def _open_succession(folder: Path) -> "Scorer":
    from moodwatch.io import NO_TIME_US, read_table
    from moodwatch.models.succession import Succession

    table = read_table(folder / SWITCHES_FILE, ["time", "scorer"])
    folders = {"detector": None} | {path.name: path for path in folder.iterdir() if path.is_dir()}
    names, times_us = table.cells["scorer"], table.times_us("time", ZoneInfo("UTC"))
    table.refuse(times_us == NO_TIME_US, "time", "is missing")
    table.refuse(~names.isin(folders).to_numpy(), "scorer", "is neither the detector nor a folder here")
    models = {name: open_model(folders[name]) for name in set(names)}
    return Succession(dict(zip(times_us.tolist(), map(models.__getitem__, names), strict=True)))
