"""A trained and calibrated BD-Net, whether it comes from a bundle or has just been fitted."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from moodwatch.arrays import Float32s
from moodwatch.models.bdnet.ensemble import Ensemble, Members
from moodwatch.models.bdnet.forecast import to_batch
from moodwatch.models.bdnet.inputs import FEATURE_SCHEMA, GROUP_OF_FIELD, Windows, hide
from moodwatch.models.bdnet.manifest import BdNetManifest
from moodwatch.models.bdnet.network import Batch
from moodwatch.models.bdnet.presets import InputSizes, Preset
from moodwatch.models.bundles import Bundle
from moodwatch.models.devices import best_device
from moodwatch.models.weights import with_weights


@dataclass(frozen=True)
class Model:
    members: Members
    preset: Preset
    sizes: InputSizes
    unseen_inputs: list[str]
    columns: dict[str, list[int]] = field(default_factory=dict)  # that it reads, by field; or else all

    @classmethod
    def restore(cls, bundle: Bundle[BdNetManifest]) -> Self:
        manifest = bundle.manifest
        blank = Members(manifest.preset.architecture, manifest.sizes, trained=True)
        members = with_weights(blank, bundle.weights).to(best_device())
        columns = {
            name: manifest.columns(group, FEATURE_SCHEMA[group])
            for name, group in GROUP_OF_FIELD.items()
            if manifest.feature_schema[group] != FEATURE_SCHEMA[group]
        }
        added = [
            name
            for group, names in FEATURE_SCHEMA.items()
            for name in names
            if name not in manifest.feature_schema[group]
        ]
        return cls(members, manifest.preset, manifest.sizes, manifest.unseen_inputs + added, columns)

    @cached_property
    def ensemble(self) -> Ensemble:
        return Ensemble(self.members)

    def batch(self, windows: Windows, embeddings: Float32s) -> Batch:
        hide(windows, slice(None), self.unseen_inputs)
        # A study without notes has embeddings of one zero.
        embeddings = np.broadcast_to(
            embeddings[..., : self.sizes.note], (*embeddings.shape[:2], self.sizes.note)
        )
        batch = to_batch(windows, embeddings, self.ensemble.device)
        return batch._replace(**{name: getattr(batch, name)[..., own] for name, own in self.columns.items()})
