"""A trained comorbidity bundle, applied to a table of admissions or to one patient's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from scipy import sparse

from moodwatch.events import Admission
from moodwatch.io import csv_table
from moodwatch.models.bundles import Bundle, BundledModel
from moodwatch.models.comorbidity.cohort import AdmissionCohort, Code, node_of
from moodwatch.models.comorbidity.manifest import (
    ComorbidityManifest,
    PatientView,
    ScoredAdmission,
    ShownCode,
    ShownLink,
)
from moodwatch.models.comorbidity.network import Fitted, PsychoGraphNet
from moodwatch.models.comorbidity.pieces import weight_matrix
from moodwatch.models.contract import Past
from moodwatch.models.runtime import with_weights
from moodwatch.times import to_us

_ADMISSIONS_AT_ONCE = 20_000
_SHOWN_ADMISSIONS = 5
_SHOWN_NEIGHBORS = 4


@dataclass(frozen=True)
class AdmissionEstimate:
    status: Literal["scored", "review", "abstained"]
    nodes: list[int]
    unknown_codes: int
    predicted: str | None = None
    probabilities: dict[str, float] | None = None
    sigma: float | None = None


class ComorbidityModel(BundledModel[ComorbidityManifest]):
    # It asks for no inputs: the nodes' features are among the weights.
    manifest_type = ComorbidityManifest

    def __init__(self, bundle: Bundle[ComorbidityManifest]) -> None:
        super().__init__(bundle)
        manifest = bundle.manifest
        nodes, links = len(manifest.nodes), manifest.links
        blank = torch.zeros(bundle.weights["features"].shape)
        model = PsychoGraphNet(manifest.preset.architecture, blank, len(manifest.classes))
        weights = weight_matrix(nodes, np.array(links.source), np.array(links.target), np.array(links.weight))
        self.fitted = Fitted(with_weights(model, bundle.weights), weights, manifest.scaling)
        self._node_of = {Code(node.system, node.name): index for index, node in enumerate(manifest.nodes)}

    def predict(self, pasts: Sequence[Past]) -> list[dict[str, Any] | None]:
        return [self._estimate(past) for past in pasts]

    def answers(self, holds: sparse.csr_array, codes: Sequence[Code]) -> Iterator[AdmissionEstimate]:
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
                    yield AdmissionEstimate("abstained", [], others)
                    continue
                yield AdmissionEstimate(
                    "review" if sigma > self.manifest.review_sigma else "scored",
                    nodes.tolist(),
                    others,
                    classes[shares.argmax()],
                    dict(zip(classes, shares.round(6).tolist(), strict=True)),
                    round(float(sigma), 6),
                )

    def _estimate(self, past: Past) -> dict[str, Any] | None:
        if not (admissions := _newest_first(past)[:_SHOWN_ADMISSIONS]):
            return None
        manifest = self.manifest
        held = [
            {node_of(d.system, d.code, manifest.selection.groups) for d in own.diagnoses}
            for own in admissions
        ]
        codes = sorted({code for own in held for code in own})
        holds = sparse.csr_array(np.array([[code in own for code in codes] for own in held], np.float64))
        answers = list(self.answers(holds, codes))

        own_nodes = answers[0].nodes
        pull = self.fitted.weights[own_nodes].sum(axis=0)
        pull[own_nodes] = 0
        neighbors = [
            node for node in np.argsort(-pull, kind="stable")[:_SHOWN_NEIGHBORS].tolist() if pull[node]
        ]
        shown = sorted([*own_nodes, *neighbors], key=lambda node: (manifest.nodes[node].community, node))
        place, links = {node: index for index, node in enumerate(shown)}, manifest.links
        return PatientView(
            target=manifest.target,
            admissions=[
                ScoredAdmission(
                    admission_id=own.admission_id,
                    admitted=own.admitted,
                    is_under_way=own.admitted is not None and own.discharged is None,
                    **vars(answer),
                )
                for own, answer in zip(admissions, answers, strict=True)
            ],
            codes=[ShownCode(**vars(manifest.nodes[node]), is_own=node in own_nodes) for node in shown],
            links=[
                ShownLink(source=place[one], target=place[other], count=count, weight=weight)
                for one, other, count, weight in zip(
                    links.source, links.target, links.count, links.weight, strict=True
                )
                if one in place and other in place and (one in own_nodes or other in own_nodes)
            ],
        ).model_dump(mode="json")


def _newest_first(past: Past) -> list[Admission]:
    """An undated admission counts from when it was first heard of."""
    heard_us = {k.event.key: k.known_at_us for k in reversed(past.records) if isinstance(k.event, Admission)}

    def order(admission: Admission) -> tuple[int, str]:
        time = admission.admitted or admission.discharged
        return to_us(time) if time else heard_us[admission.key], admission.admission_id

    return sorted(past.chart().all_of(Admission), key=order, reverse=True)


def write_predictions(model: ComorbidityModel, cohort: AdmissionCohort, path: Path) -> Counter[str]:
    """Returns how many admissions have each status."""
    manifest, counts = model.manifest, Counter[str]()
    origin, fitted_on = manifest.provenance, manifest.provenance.fitted_on
    columns = [
        *("patient_id", "admission_id", "status", "predicted", *(f"p_{name}" for name in manifest.classes)),
        *("sigma", "codes", "unknown_codes", "seen_in_training", "trained_on_simulated"),
    ]
    ids = cohort.table[["patient_id", "admission_id"]].itertuples(index=False, name=None)
    path.parent.mkdir(parents=True, exist_ok=True)
    with csv_table(path, columns) as write:
        for (patient_id, admission_id), answer in zip(
            ids, model.answers(cohort.holds, cohort.codes), strict=True
        ):
            counts[answer.status] += 1
            row = {
                **vars(answer),
                **{f"p_{name}": share for name, share in (answer.probabilities or {}).items()},
                "patient_id": patient_id,
                "admission_id": admission_id,
                "codes": "; ".join(manifest.nodes[node].code for node in answer.nodes),
                "seen_in_training": patient_id in fitted_on,
                "trained_on_simulated": origin.simulated,
            }
            write([row])
    return counts
