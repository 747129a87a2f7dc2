"""Scores a patient's admissions in a running system."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from moodwatch.errors import require_extra
from moodwatch.events import Admission
from moodwatch.models.comorbidity.codes import node_of
from moodwatch.models.comorbidity.view import PatientView, ScoredAdmission, ShownCode, ShownLink
from moodwatch.models.estimator import Past
from moodwatch.times import to_us

if TYPE_CHECKING:
    from moodwatch.models.comorbidity.predictor import Predictor

_SHOWN_ADMISSIONS = 5
_SHOWN_NEIGHBORS = 4


class ComorbidityEstimator:
    def __init__(self, predictor: "Predictor") -> None:
        self._predictor = predictor
        self.name = predictor.name
        self.trained_on_simulated = predictor.manifest.provenance.simulated

    def estimate(self, past: Past) -> dict[str, Any] | None:
        if not (admissions := _newest_first(past)[:_SHOWN_ADMISSIONS]):
            return None
        manifest = self._predictor.manifest
        held = [
            {node_of(d.system, d.code, manifest.selection.groups) for d in own.diagnoses}
            for own in admissions
        ]
        codes = sorted({code for own in held for code in own})
        holds = sparse.csr_array(np.array([[code in own for code in codes] for own in held], np.float64))
        answers = list(self._predictor.answers(holds, codes))

        own_nodes = answers[0].nodes
        pull = self._predictor.fitted.weights[own_nodes].sum(axis=0)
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


def load_estimator(bundle: Path) -> ComorbidityEstimator:
    require_extra("models")
    from moodwatch.models.comorbidity.predictor import Predictor

    return ComorbidityEstimator(Predictor(bundle))


def _newest_first(past: Past) -> list[Admission]:
    """An undated admission counts from when it was first heard of."""
    heard_us = {k.event.key: k.known_at_us for k in reversed(past.records) if isinstance(k.event, Admission)}

    def order(admission: Admission) -> tuple[int, str]:
        time = admission.admitted or admission.discharged
        return to_us(time) if time else heard_us[admission.key], admission.admission_id

    return sorted(past.chart().all_of(Admission), key=order, reverse=True)
