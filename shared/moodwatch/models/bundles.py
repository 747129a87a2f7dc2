"""A trained model on disk: weights as safetensors, a JSON manifest and a model card. Never pickle."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from moodwatch.errors import InputError
from moodwatch.models.bundle_files import (
    BUNDLE_FILES,
    CARD_FILE,
    MANIFEST_FILE,
    METRICS_FILE,
    REPORT_FILE,
    UNFINISHED_FOLDER,
    WEIGHTS_FILE,
    finished_entries,
)
from moodwatch.models.contract import ModelInfo

Split = Literal["training", "validation", "test"]
SHARES: dict[Split, float] = {"training": 0.7, "validation": 0.15, "test": 0.15}
# Raise it with any change that an earlier release would misread, and convert earlier ones as they are read.
FORMAT_VERSION = 2
Weights = dict[str, NDArray[Any]]


def split_patients(strata: Mapping[str, tuple[int | str, ...]], seed: int) -> dict[str, Split]:
    """Deals the patients out in falling order of stratum, each to the split that is furthest behind.

    Unlike sampling within strata, this balances even those that hold a single patient.
    """
    shuffled = np.random.default_rng(seed).permutation(sorted(strata)).tolist()
    counts = dict.fromkeys(SHARES, 0)
    splits = {}
    for dealt, patient_id in enumerate(sorted(shuffled, key=strata.__getitem__, reverse=True), 1):
        splits[patient_id] = split = max(SHARES, key=lambda name: SHARES[name] * dealt - counts[name])
        counts[split] += 1
    return splits


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Provenance(Part):
    study: str  # the folder's name, without its path
    simulated: bool  # true if any patient is
    seed: int
    training_patients: list[str]
    validation_patients: list[str]
    test_patients: list[str]
    release: str | None = None  # of moodwatch

    @classmethod
    def of(cls, study: str, simulated: bool, seed: int, splits: Mapping[str, Split]) -> Self:
        patients = {
            f"{split}_patients": sorted(name for name in splits if splits[name] == split) for split in SHARES
        }
        return cls(study=study, simulated=simulated, seed=seed, release=version("moodwatch"), **patients)

    @property
    def splits(self) -> dict[str, Split]:
        return {name: split for split in SHARES for name in getattr(self, f"{split}_patients")}

    @property
    def fitted_on(self) -> frozenset[str]:
        """The patients who set its weights or its thresholds."""
        return frozenset(self.training_patients + self.validation_patients)

    def taught_by(self, patients: Iterable[str], simulated: bool) -> Self:
        """Adds what another model, on which this one builds, had learned from."""
        splits: dict[str, Split] = {**dict.fromkeys(patients, "training"), **self.splits}
        return self.of(self.study, self.simulated or simulated, self.seed, splits)


class Manifest(Part):
    """Each kind of model adds its own fields, and gives `kind` a default."""

    kind: str
    feature_schema: dict[str, list[str]]
    provenance: Provenance

    @property
    def label(self) -> str:
        return self.kind

    def columns(self, group: str, offered: Sequence[str]) -> list[int]:
        """Where the inputs that the model reads lie among those on offer."""
        return [offered.index(name) for name in self.feature_schema[group]]


ManifestT = TypeVar("ManifestT", bound=Manifest)


@dataclass(frozen=True)
class Bundle(Generic[ManifestT]):
    folder: Path
    manifest: ManifestT
    weights: Weights
    checksum: str  # of the manifest and the weights together

    @property
    def name(self) -> str:
        """Tells one bundle from another, in scores and in the store."""
        return f"{self.manifest.label}-{self.checksum[:12]}"


class BundledModel(Generic[ManifestT]):
    """A kind of trained model. A subclass names its manifest and its inputs, and adds `predict`."""

    manifest_type: ClassVar[type[Manifest]]
    inputs: ClassVar[Mapping[str, list[str]]] = {}  # on offer, by group; a bundle names those that it reads

    def __init__(self, bundle: Bundle[ManifestT]) -> None:
        self.bundle, self.manifest = bundle, bundle.manifest
        origin = bundle.manifest.provenance
        self.info = ModelInfo(
            bundle.name, trained_on_simulated=origin.simulated, training_patients=origin.fitted_on
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Raises InputError for a bundle that is missing, damaged, or reads what is not measured."""
        bundle: Bundle[Any] = read_bundle(folder, cls.manifest_type, cls.inputs)
        return cls(bundle)

    def check(self) -> None:
        pass

    def __reduce__(self) -> tuple[Any, ...]:
        # The other process builds the network for its own device, and needs no folder.
        return type(self), (self.bundle,)


def claim_folder(folder: Path, manifest_type: type[Manifest]) -> None:
    """Makes sure, before any training, that the folder holds no more than an earlier bundle of this kind."""
    if folder.is_file():
        raise InputError(folder, "is a file, and a bundle is a folder; name a new or empty one")
    folder.mkdir(parents=True, exist_ok=True)
    if not (names := finished_entries(folder)):
        return
    if not {WEIGHTS_FILE} <= names <= {*BUNDLE_FILES, REPORT_FILE, METRICS_FILE}:
        raise InputError(folder, "holds files that are not from a bundle; name a new or empty folder")
    kind = _kind_of(manifest_type)
    if MANIFEST_FILE in names and (found := _parse(folder / MANIFEST_FILE).get("kind", kind)) != kind:
        raise InputError(folder, f"holds a {found} model, which this would replace; name another folder")


def write_bundle(folder: Path, manifest: Manifest, weights: Weights, card: str) -> None:
    """Into a folder that was claimed before training. A file put there since must not cost the whole run."""
    packed, content = safetensors.numpy.save(weights), manifest.model_dump(mode="json")
    envelope = {"format_version": FORMAT_VERSION, "checksum": _checksum(content, packed), **content}
    for name in (REPORT_FILE, METRICS_FILE):
        (folder / name).unlink(missing_ok=True)  # they tell of the model that is being replaced
    (folder / WEIGHTS_FILE).write_bytes(packed)
    (folder / CARD_FILE).write_text(card, encoding="utf-8")
    (folder / MANIFEST_FILE).write_text(json.dumps(envelope, indent=1) + "\n", encoding="utf-8")


def read_kind(folder: Path) -> str:
    """Raises InputError for a bundle that is missing or damaged."""
    return str(_read_checked(folder)[0].get("kind"))


def _read_checked(folder: Path) -> tuple[dict[str, Any], bytes, str]:
    """The manifest's content in this release's format, the packed weights, and the checksum."""
    if not folder.is_dir():
        raise InputError(
            folder, "is a file, and a bundle is a folder" if folder.exists() else "no such folder"
        )
    path = folder / MANIFEST_FILE
    if not path.exists():
        if (folder / UNFINISHED_FOLDER).is_dir():
            raise InputError(folder, "its training has not finished; the same command goes on with it")
        raise InputError(folder, f"is not a bundle: it has no {MANIFEST_FILE}")
    content = _parse(path)
    if not isinstance(format_version := content.pop("format_version", None), int):
        raise InputError(path, "is damaged, or is not a bundle's manifest")
    if format_version > FORMAT_VERSION:
        raise InputError(
            folder,
            f"has format version {format_version}, and this release reads up to {FORMAT_VERSION};"
            " upgrade moodwatch",
        )
    weights = _read(folder / WEIGHTS_FILE)
    if (checksum := content.pop("checksum", None)) != _checksum(content, weights):
        raise InputError(folder, "is damaged: its weights or its manifest changed after it was written")
    return _from_version_1(content) if format_version == 1 else content, weights, checksum


def read_bundle(
    folder: Path, manifest_type: type[ManifestT], feature_schema: Mapping[str, list[str]]
) -> Bundle[ManifestT]:
    """`feature_schema` names the inputs on offer. The bundle may read any of them, in any order."""
    content, weights, checksum = _read_checked(folder)
    if content.get("kind") != (kind := _kind_of(manifest_type)):
        raise InputError(folder, f"holds a {content.get('kind')} model, not a {kind} model")
    try:
        manifest = manifest_type.model_validate(content)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(
            folder / MANIFEST_FILE, f"its {field} does not fit this release; upgrade moodwatch, or retrain it"
        ) from None
    for group, offered in feature_schema.items():
        if unknown := [name for name in manifest.feature_schema.get(group, ()) if name not in offered]:
            raise InputError(
                folder,
                f"reads {group} that are not measured here: {', '.join(unknown)}."
                " Install what measures them, or retrain it",
            )
    return Bundle(folder, manifest, safetensors.numpy.load(weights), checksum)


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Each kind had a scaling of its own shape, and BD-Net's constants were in the code."""
    scaling = content["scaling"]
    if content["kind"] == "recurrence":
        scaling["offsets"] = [scaling.pop("shift")]
    elif content["kind"] == "bdnet":
        content["scaling"] = {
            "state": {"temperature": scaling["state_temperature"]},
            "onset": {"temperature": scaling["onset_temperature"], "offsets": [scaling["onset_shift"]]},
        }
        content["preset"]["architecture"] |= {
            "attention_heads": 4,
            "tcan_kernel": 3,
            "tcan_dilations": [1, 2, 4, 8, 16, 32],
            "graph_layers": 3,
            "note_scale": 0.2,
            "log_odds_per_symptom": 1.5,
            "onset_head_share": 0.3,
            "robust_baseline": False,
        }
    return content


def _kind_of(manifest_type: type[Manifest]) -> str:
    return str(manifest_type.model_fields["kind"].default)


def _parse(path: Path) -> dict[str, Any]:
    """Empty unless the file holds a JSON object."""
    try:
        content = json.loads(_read(path))
    except ValueError:
        return {}
    return content if isinstance(content, dict) else {}


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from None


def _checksum(content: dict[str, Any], weights: bytes) -> str:
    return sha256(json.dumps(content, sort_keys=True).encode() + weights).hexdigest()
