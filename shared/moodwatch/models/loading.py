"""The registry of models, and loading one by its path, by its name, or as an object."""

from importlib.metadata import EntryPoint, entry_points
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple
from zoneinfo import ZoneInfo

from moodwatch.errors import InputError, MoodwatchError, require_extra
from moodwatch.models.bundle_files import MANIFEST_FILE, MODELS_FOLDER, SWITCHES_FILE

# Every model takes seconds to import and most commands need none, so each function imports its own.
if TYPE_CHECKING:
    from moodwatch.models.contract import Model, Scorer, SideModel

ENTRY_POINT_GROUP = "moodwatch.models"
_DETECTOR = "detector"


class _BuiltIn(NamedTuple):
    model_type: str  # a BundledModel
    extra: str | None = None


# By the `kind` in a bundle's manifest. Entry points add to these, and cannot replace one.
BUNDLE_KINDS = {
    "bdnet": _BuiltIn("moodwatch.models.bdnet.scorer:BdNetScorer", "models"),
    "comorbidity": _BuiltIn("moodwatch.models.comorbidity.model:ComorbidityModel", "models"),
    "recurrence": _BuiltIn("moodwatch.models.recurrence.model:RecurrenceModel"),
}


def load_model(model: object = None) -> "Model[Any, Any, Any]":
    """Load a model, ours or your own.

    Parameters
    ----------
    model : None, str, Path or object
        None or "detector" for the personal-baseline detector; the folder of a bundle of any kind; the name
        of a model that is installed under the entry-point group `moodwatch.models`; or any object with
        `predict(weeks)`, which gives a risk from 0 to 1 or a `Prediction` for each week. Where a name is
        also the folder of a bundle, the bundle is loaded.

    Returns
    -------
    Model
        It has `info`, `predict` and `check`, and cloudpickle can pickle it. Loading it again gives it back.

    Raises
    ------
    MoodwatchError
        If there is no such model, or its bundle is damaged.

    Examples
    --------
    >>> load_model().info.name
    'detector'
    >>> class Calm:
    ...     def predict(self, weeks):
    ...         return [0.0] * len(weeks)
    >>> load_model(Calm()).info.alert_threshold
    0.5
    """
    if model is None:
        return _detector()
    if not isinstance(model, str | PathLike):
        return _of_object(model)
    path = Path(model)
    if (path / SWITCHES_FILE).is_file():
        return _load_succession(path)
    if (path / MANIFEST_FILE).exists():
        return _load_bundle(path)
    can_only_be_a_name = len(path.parts) == 1 and not path.exists()
    if can_only_be_a_name or str(path) in (_DETECTOR, *_installed()):
        return named_model(str(path))
    return _load_bundle(path)  # which says what is wrong with it


def load_scorer(model: object = None) -> "Scorer":
    """As `load_model`, for a model that must score weeks."""
    from moodwatch.models.contract import ScorerInfo

    loaded: Any = load_model(model)
    if not isinstance(loaded.info, ScorerInfo):
        raise InputError(loaded.bundle.folder, f"holds a {loaded.manifest.kind} model, not an onset model")
    scorer: Scorer = loaded
    return scorer


def load_side_model(kind: str, folder: Path) -> "SideModel":
    """Raises InputError if the folder holds anything but a bundle of this kind."""
    return _load_built_in(kind, folder)


def named_model(name: str) -> "Scorer":
    """The detector, or a model that is installed under this name. It looks at no folder."""
    if name == _DETECTOR:
        return _detector()
    if not (entry := _installed().get(name)):
        names = ", ".join([_DETECTOR, *sorted(_installed())])
        raise InputError(name, f"no such folder, and no installed model has that name; there is {names}")
    from moodwatch.models.own import OwnModel

    found = _import(entry)
    if hasattr(found, "manifest_type"):
        raise MoodwatchError(f"{name} is a kind of bundle; name the folder of a bundle of that kind")
    is_factory = isinstance(found, type) or (callable(found) and not hasattr(found, "predict"))
    try:
        made = found() if is_factory else found
    except Exception as error:
        raise MoodwatchError(f"the installed model {name} cannot be made: {error!r}") from error
    # Scores and the store know it by the name that every process can load it by.
    return OwnModel(made, name)


def exported_models(study: Path) -> Path | None:
    """The folder that `load_model` reads as the models of the system that this study came from."""
    return study / MODELS_FOLDER if (study / MODELS_FOLDER / SWITCHES_FILE).is_file() else None


def _detector() -> "Scorer":
    from moodwatch.models.detector import Detector

    return Detector()


def _installed() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=ENTRY_POINT_GROUP)}


def _import(entry: EntryPoint) -> Any:
    try:
        return entry.load()
    except Exception as error:
        raise MoodwatchError(f"the installed model {entry.name} cannot be imported: {error!r}") from error


def _load_built_in(kind: str, folder: Path) -> "Model[Any, Any, Any]":
    if extra := BUNDLE_KINDS[kind].extra:
        require_extra(extra)
    model: Model[Any, Any, Any] = resolve_name(BUNDLE_KINDS[kind].model_type).load(folder)
    return model


def _load_bundle(folder: Path) -> "Model[Any, Any, Any]":
    from moodwatch.models.bundles import read_kind

    if (kind := read_kind(folder)) in BUNDLE_KINDS:
        return _load_built_in(kind, folder)
    entry = _installed().get(kind)
    if not entry or not hasattr(model_type := _import(entry), "manifest_type"):
        raise InputError(folder, f"holds a {kind} model; install the package that registers that kind")
    from moodwatch.models.own import OwnModel

    model = model_type.load(folder)
    return OwnModel(model, model.bundle.name)


def _of_object(model: Any) -> "Model[Any, Any, Any]":
    from moodwatch.models.bundles import BundledModel
    from moodwatch.models.detector import Detector
    from moodwatch.models.own import OwnModel
    from moodwatch.models.succession import AtThreshold, Succession

    is_built_in = isinstance(model, BundledModel) and model.manifest.kind in BUNDLE_KINDS
    is_loaded = is_built_in or type(model) in (Detector, OwnModel, Succession, AtThreshold)
    return model if is_loaded else OwnModel(model)


def _load_succession(folder: Path) -> "Scorer":
    from moodwatch.io import NO_TIME_US, read_table
    from moodwatch.models.succession import Succession, as_threshold, at_threshold

    def threshold_in(cell: str) -> float | None:
        try:
            return as_threshold(cell) if cell else None
        except MoodwatchError:
            raise ValueError("is not above 0 and at most 1") from None

    table = read_table(folder / SWITCHES_FILE, ["time", "scorer"], ["threshold"])
    folders = {path.name: path for path in folder.iterdir() if path.is_dir()}
    names, times_us = table.cells["scorer"], table.times_us("time", ZoneInfo("UTC"))
    table.refuse(times_us == NO_TIME_US, "time", "is missing")
    table.refuse(
        ~names.isin([_DETECTOR, *folders, *_installed()]).to_numpy(),
        "scorer",
        "is not the detector, a folder here or an installed model",
    )
    models = {name: load_scorer(folders.get(name) or named_model(name)) for name in set(names)}
    thresholds = table.parsed("threshold", threshold_in) if "threshold" in table else [None] * len(table)
    switches = zip(times_us.tolist(), names, thresholds, strict=True)
    return Succession({us: at_threshold(models[name], threshold) for us, name, threshold in switches})
