"""A trained model on disk: weights as safetensors, a JSON manifest and a model card. Never pickle."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import safetensors.torch
from pydantic import BaseModel, ConfigDict, ValidationError
from torch import Tensor, nn

from moodwatch.errors import InputError
from moodwatch.models.bundle_files import (
    BUNDLE_FILES,
    CARD_FILE,
    MANIFEST_FILE,
    METRICS_FILE,
    REPORT_FILE,
    WEIGHTS_FILE,
)
from moodwatch.models.splits import SHARES, Split
from moodwatch.models.workspace import UNFINISHED_FOLDER

FORMAT_VERSION = 1


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Provenance(Part):
    study: str  # the folder's name, without its path
    simulated: bool  # true if any patient is
    seed: int
    training_patients: list[str]
    validation_patients: list[str]
    test_patients: list[str]

    @classmethod
    def of(cls, study: str, simulated: bool, seed: int, splits: Mapping[str, Split]) -> Self:
        patients = {
            f"{split}_patients": sorted(name for name in splits if splits[name] == split) for split in SHARES
        }
        return cls(study=study, simulated=simulated, seed=seed, **patients)

    @property
    def splits(self) -> dict[str, Split]:
        return {name: split for split in SHARES for name in getattr(self, f"{split}_patients")}

    def taught_by(self, patients: Iterable[str], simulated: bool) -> Self:
        """Adds what another model, on which this one builds, had learned from."""
        splits: dict[str, Split] = {**dict.fromkeys(patients, "training"), **self.splits}
        return self.of(self.study, self.simulated or simulated, self.seed, splits)


class Manifest(Part):
    """Each kind of model adds its own fields, and gives `kind` a default."""

    kind: str
    feature_schema: dict[str, list[str]]
    provenance: Provenance


ManifestT = TypeVar("ManifestT", bound=Manifest)


@dataclass(frozen=True)
class Bundle(Generic[ManifestT]):
    folder: Path
    manifest: ManifestT
    weights: dict[str, Tensor]
    checksum: str  # of the manifest and the weights together

    def load_into(self, model: nn.Module) -> None:
        try:
            model.load_state_dict(self.weights)
        except RuntimeError:
            raise InputError(
                self.folder, "its weights do not fit this release's network; retrain it"
            ) from None


def claim_folder(folder: Path) -> None:
    """Makes sure, before any training, that a bundle can go here without replacing anything else."""
    folder.mkdir(parents=True, exist_ok=True)
    names = {entry.name for entry in folder.iterdir()} - {UNFINISHED_FOLDER}
    if names and not {WEIGHTS_FILE} <= names <= {*BUNDLE_FILES, REPORT_FILE, METRICS_FILE}:
        raise InputError(folder, "holds files that are not from a bundle; name a new or empty folder")


def write_bundle(folder: Path, manifest: Manifest, model: nn.Module, card: str) -> None:
    claim_folder(folder)
    weights = safetensors.torch.save({name: value.cpu() for name, value in model.state_dict().items()})
    content = manifest.model_dump(mode="json")
    envelope = {"format_version": FORMAT_VERSION, "checksum": _checksum(content, weights), **content}
    (folder / WEIGHTS_FILE).write_bytes(weights)
    (folder / CARD_FILE).write_text(card, encoding="utf-8")
    (folder / MANIFEST_FILE).write_text(json.dumps(envelope, indent=1) + "\n", encoding="utf-8")


def read_bundle(
    folder: Path, manifest_type: type[ManifestT], feature_schema: Mapping[str, list[str]]
) -> Bundle[ManifestT]:
    """`feature_schema` is what this release would feed the model."""
    if not folder.is_dir():
        raise InputError(
            folder, "is a file, not a bundle folder" if folder.exists() else "no such bundle folder"
        )
    path = folder / MANIFEST_FILE
    if (folder / UNFINISHED_FOLDER).is_dir() and not path.exists():
        raise InputError(folder, "its training has not finished; the same command goes on with it")
    try:
        content = json.loads(_read(path))
    except ValueError:
        content = None
    if not isinstance(content, dict) or "format_version" not in content:
        raise InputError(path, "is damaged, or is not a bundle's manifest")
    if (version := content.pop("format_version")) != FORMAT_VERSION:
        raise InputError(path, f"has format version {version}, and this release reads {FORMAT_VERSION}")
    weights = _read(folder / WEIGHTS_FILE)
    if (checksum := content.pop("checksum", None)) != _checksum(content, weights):
        raise InputError(folder, "is damaged: its weights or its manifest changed after it was written")
    if content.get("kind") != (kind := manifest_type.model_fields["kind"].default):
        raise InputError(folder, f"holds a {content.get('kind')} model, not a {kind} model")
    try:
        manifest = manifest_type.model_validate(content)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(path, f"its {field} does not fit this release; retrain it") from None
    if differing := [
        name for name in feature_schema if manifest.feature_schema.get(name) != feature_schema[name]
    ]:
        raise InputError(
            folder, f"was trained on other {differing[0]} than this release measures; retrain it"
        )
    return Bundle(folder, manifest, safetensors.torch.load(weights), checksum)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from None


def _checksum(content: dict[str, Any], weights: bytes) -> str:
    return sha256(json.dumps(content, sort_keys=True).encode() + weights).hexdigest()
