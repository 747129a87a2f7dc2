"""Somebody else's package: a model to install by name, and a kind of bundle. It uses only public names."""

from typing import Literal

import numpy as np

from moodwatch.features import MEASURE_COLUMN
from moodwatch.models import BundledModel, Manifest, Provenance, claim_folder, write_bundle


class Elated:
    alert_threshold = 0.75

    def predict(self, weeks):
        return np.array([np.nanmax(week.daily[:, MEASURE_COLUMN["mood"]]) / 100 for week in weeks])


class SlopeManifest(Manifest):
    kind: Literal["slope"] = "slope"
    measure: str


class Slope(BundledModel):
    manifest_type = SlopeManifest

    def predict(self, weeks):
        column = MEASURE_COLUMN[self.manifest.measure]
        return [np.nanmax(week.daily[:, column]) * self.bundle.weights["slope"][0] for week in weeks]


def save_slope(folder):
    origin = Provenance.of("by hand", simulated=False, seed=0, splits={"seen": "training"})
    claim_folder(folder, SlopeManifest)
    manifest = SlopeManifest(feature_schema={"measures": ["mood"]}, provenance=origin, measure="mood")
    write_bundle(folder, manifest, {"slope": np.array([0.007])}, "# Slope\n")
    return folder
