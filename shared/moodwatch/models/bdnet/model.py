"""A trained and calibrated BD-Net, whether it comes from a bundle or has just been fitted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from moodwatch.arrays import Float32s, Int64s
from moodwatch.models.bdnet.dataset import WINDOWS_AT_ONCE, Dataset, in_batches
from moodwatch.models.bdnet.ensemble import Ensemble, Members
from moodwatch.models.bdnet.forecast import MemberLogits, to_batch
from moodwatch.models.bdnet.inputs import FEATURE_SCHEMA, Windows, hide
from moodwatch.models.bdnet.manifest import BdNetManifest
from moodwatch.models.bdnet.network import Batch, Logits
from moodwatch.models.bdnet.presets import InputSizes, Preset
from moodwatch.models.bundles import read_bundle
from moodwatch.models.training import best_device


@dataclass(frozen=True)
class Model:
    members: Members
    preset: Preset
    sizes: InputSizes
    unseen_inputs: list[str]

    @cached_property
    def ensemble(self) -> Ensemble:
        return Ensemble(self.members)

    def batch(self, windows: Windows, embeddings: Float32s) -> Batch:
        hide(windows, slice(None), self.unseen_inputs)
        # A study without notes has embeddings of one zero.
        embeddings = np.broadcast_to(
            embeddings[..., : self.sizes.note], (*embeddings.shape[:2], self.sizes.note)
        )
        return to_batch(windows, embeddings, self.ensemble.device)

    def logits(self, data: Dataset, rows: Int64s, on_progress: Callable[[float], None]) -> MemberLogits:
        def each() -> Iterator[Logits]:
            for some in in_batches(rows, WINDOWS_AT_ONCE):
                yield self.ensemble(self.batch(*data.read(some)))
                on_progress(len(some) / len(rows))

        return MemberLogits.of(each())


def load_model(folder: Path) -> tuple[Model, BdNetManifest, str]:
    """With its name. Raises InputError for a bundle that is missing, damaged, or made for other features."""
    bundle = read_bundle(folder, BdNetManifest, FEATURE_SCHEMA)
    manifest = bundle.manifest
    members = Members(manifest.preset.architecture, manifest.sizes)
    bundle.load_into(members)
    model = Model(members.to(best_device()), manifest.preset, manifest.sizes, manifest.unseen_inputs)
    return model, manifest, f"bdnet-{manifest.preset.name}-{bundle.checksum[:12]}"
