"""The steps that lead to a bundle, in the order that every kind of model takes them."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Generic, TypeVar

from moodwatch.models import Manifest, Weights, claim_folder, write_bundle
from moodwatch.reports import ModelCard

ManifestT = TypeVar("ManifestT", bound=Manifest)


class Trainer(ABC, Generic[ManifestT]):
    """The model is final before it meets the test patients, who can change only its held-out figures."""

    manifest_type: type[ManifestT]

    def train(self, out: Path) -> ManifestT:
        """A folder that cannot be written to is refused before any training."""
        claim_folder(out, self.manifest_type)
        return self.write(out)

    def write(self, out: Path) -> ManifestT:
        """`out` has been claimed."""
        manifest, weights = self.fit()
        manifest = manifest.model_copy(update={"held_out": self.held_out(manifest)})
        write_bundle(out, manifest, weights, self.card(manifest).markdown(manifest.provenance))
        self.report(out, manifest)
        return manifest

    @abstractmethod
    def fit(self) -> tuple[ManifestT, Weights]:
        """Learns from the training patients, and is calibrated on the validation patients."""

    @abstractmethod
    def held_out(self, manifest: ManifestT) -> object:
        """The manifest's `held_out`: how the model and its rivals do on the test patients."""

    @abstractmethod
    def card(self, manifest: ManifestT) -> ModelCard: ...

    def report(self, out: Path, manifest: ManifestT) -> None:
        """Whatever else goes beside the bundle. It comes last, so that a failure here costs no model."""
