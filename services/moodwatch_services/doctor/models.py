"""The bundles, opened as the scorer would open them, and the GPU."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection

from moodwatch import models
from moodwatch.errors import MoodwatchError, has_extra, how_to_install
from moodwatch.store.data import Kind, copy_bundle_files, read_switches
from moodwatch_services.doctor.findings import Finding, failed, ok, warning
from moodwatch_services.doctor.store import read_with
from moodwatch_services.settings import ServerSettings

GPU_REMEDY = (
    "Install a torch that fits the card and its driver, or hide the GPU with CUDA_VISIBLE_DEVICES=''."
)
_ENCODER_REMEDY = (
    "Fetch it with `hf download NAME`, or copy a site's own to the path that it was trained from."
)
_OWN_REMEDY = "See to what the model's own `check` asks for."


def bundle_checks(
    settings: ServerSettings, store_is_readable: bool
) -> Iterator[Callable[[], Iterator[Finding]]]:
    if settings.model:
        yield partial(_check_scorer, settings.model, "MOODWATCH_MODEL")
    if store_is_readable:
        yield partial(read_with, settings, _check_in_force)
    if settings.recurrence_model:
        yield partial(_check_estimator, "recurrence", settings.recurrence_model)
    if settings.comorbidity_model:
        yield partial(_check_estimator, "comorbidity", settings.comorbidity_model)


def check_gpu() -> Iterator[Finding]:
    # The driver brings this program. Asking torch instead would take seconds on every machine.
    if not shutil.which("nvidia-smi"):
        yield ok("no NVIDIA driver is installed, so models run on the CPU")
        return
    if not has_extra("models"):
        yield warning("the GPU is of use only to BD-Net", f"For that, {how_to_install('models')}.")
        return
    import torch

    if not torch.cuda.is_available():
        cause = "finds no usable GPU" if torch.version.cuda else "was built without CUDA"
        yield warning(
            f"an NVIDIA driver is installed, but torch {torch.__version__} {cause}, so models run on the CPU",
            "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, and install a torch that fits the driver.",
        )
        return
    # torch also reports a card that it has no kernels for, on which the scorer would fail.
    with models.mixed_precision(device := models.best_device()):
        ones = torch.ones(64, 64, device=device)
        (ones @ ones).sum().item()
    free_bytes, _ = torch.cuda.mem_get_info()
    yield ok(f"{torch.cuda.get_device_name()} computes in bfloat16, with {free_bytes / 1e9:.0f} GB free")


def _check_in_force(db: Connection, settings: ServerSettings) -> Iterator[Finding]:
    """`moodwatch model use` may have switched to a bundle that no setting names."""
    latest = next(reversed(read_switches(db)), None)
    if settings.model and (latest is None or latest.by_setting):
        return
    with TemporaryDirectory(prefix="moodwatch-") as folder:
        if latest and copy_bundle_files(db, latest.scorer, Path(folder)):
            yield from _check_scorer(Path(folder), "the store's latest bundle")
        elif latest and latest.scorer != "detector":
            yield from _check_scorer(Path(latest.scorer), "the model in force")
        else:
            yield ok("none is in force, so the personal-baseline detector scores")


def _check_scorer(bundle: Path, source: str) -> Iterator[Finding]:
    model = models.load_scorer(bundle)
    yield _opened(
        source, model.info.name, model.info.trained_on_simulated, "the detector scores real patients"
    )
    try:
        model.check()
    except MoodwatchError as error:
        yield failed(str(error), _OWN_REMEDY if isinstance(model, models.OwnModel) else _ENCODER_REMEDY)
    else:
        task = "score" if isinstance(model, models.OwnModel) else "read notes"
        yield ok(f"{model.info.name} has all that it needs to {task}")


def _check_estimator(kind: Kind, bundle: Path) -> Iterator[Finding]:
    model = models.load_side_model(kind, bundle)
    source = f"MOODWATCH_{kind.upper()}_MODEL"
    yield _opened(source, model.info.name, model.info.trained_on_simulated, "real patients get no estimate")


def _opened(source: str, name: str, is_simulated: bool, consequence: str) -> Finding:
    opens = f"{source} opens as {name}, in a format that this release reads"
    if is_simulated:
        return warning(
            f"{opens}, but learned from simulated people: {consequence}", "Train on your own site."
        )
    return ok(opens)
