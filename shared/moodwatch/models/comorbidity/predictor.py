"""A trained bundle, applied to admissions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from scipy import sparse

from moodwatch.models.bundles import read_bundle
from moodwatch.models.comorbidity.codes import Code
from moodwatch.models.comorbidity.gat import PsychoGraphNet
from moodwatch.models.comorbidity.manifest import ComorbidityManifest
from moodwatch.models.comorbidity.passes import Fitted
from moodwatch.models.comorbidity.pieces import weight_matrix
from moodwatch.models.weights import with_weights

_ADMISSIONS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Answer:
    status: Literal["scored", "review", "abstained"]
    nodes: list[int]
    unknown_codes: int
    predicted: str | None = None
    probabilities: dict[str, float] | None = None
    sigma: float | None = None


class Predictor:
    def __init__(self, folder: Path) -> None:
        # The nodes' features are among the weights, so it does not matter how this release would make them.
        bundle = read_bundle(folder, ComorbidityManifest, feature_schema={})
        self.manifest = manifest = bundle.manifest
        self.name = bundle.name
        nodes, links = len(manifest.nodes), manifest.links
        blank = torch.zeros(bundle.weights["features"].shape)
        model = PsychoGraphNet(manifest.preset.architecture, blank, len(manifest.classes))
        weights = weight_matrix(nodes, np.array(links.source), np.array(links.target), np.array(links.weight))
        self.fitted = Fitted(with_weights(model, bundle.weights), weights, manifest.scaling)
        self._node_of = {Code(node.system, node.name): index for index, node in enumerate(manifest.nodes)}

    def answers(self, holds: sparse.csr_array, codes: Sequence[Code]) -> Iterator[Answer]:
        """One for each row of `holds`, whose columns are `codes`."""
        known = [(column, self._node_of[code]) for column, code in enumerate(codes) if code in self._node_of]
        places = np.array(known, np.int64).reshape(-1, 2).T
        to_nodes = sparse.csr_array(
            (np.ones(len(known)), (places[0], places[1])), (len(codes), len(self._node_of))
        )
        classes = self.manifest.classes
        for first in range(0, holds.shape[0], _ADMISSIONS_AT_ONCE):
            block = holds[first : first + _ADMISSIONS_AT_ONCE]
            own = (block @ to_nodes).sorted_indices()
            node_lists = np.split(own.indices, own.indptr[1:-1])
            unknown = (np.diff(block.indptr) - np.diff(own.indptr)).tolist()
            for nodes, others, shares, sigma in zip(
                node_lists, unknown, *self.fitted.predict(own), strict=True
            ):
                if not len(nodes):
                    yield Answer("abstained", [], others)
                    continue
                yield Answer(
                    "review" if sigma > self.manifest.review_sigma else "scored",
                    nodes.tolist(),
                    others,
                    classes[shares.argmax()],
                    dict(zip(classes, shares.round(6).tolist(), strict=True)),
                    round(float(sigma), 6),
                )
