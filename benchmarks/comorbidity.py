"""The network of a whole cohort, and the 100 passes with dropout beside a plain loop over them.

On Diabetes-130 where MOODWATCH_TEST_DATA names the data, and on simulated admissions otherwise. The network
has the paper's size and untrained weights, which take as long as trained ones.
"""

import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import torch
from scipy import sparse
from support.diabetes130 import write_diabetes_study

import moodwatch
from moodwatch.experiments.comorbidity import find_network, write_network
from moodwatch.experiments.comorbidity.communities import louvain, modularity
from moodwatch.experiments.comorbidity.features import GROUP_OF_FEATURE
from moodwatch.experiments.comorbidity.graph import build_graph
from moodwatch.models.comorbidity import (
    GraphThresholds,
    Pieces,
    PsychoGraphNet,
    Selection,
    Sets,
    pass_logits,
    read_cohort,
)
from moodwatch.models.comorbidity.settings import GatArchitecture
from moodwatch.simulation import Recipe, write_study

SCORED_ADMISSIONS = 8000  # the plain loop would take many minutes on all; the gain grows with the number
SIMULATED_PATIENTS = 1000
BATCH_NODES = 800  # larger batches leave the cache, and would slow the plain loop


@torch.inference_mode()
def plain_loop(model: PsychoGraphNet, holds: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    """Every admission through the whole network in every pass, in batches that are built once."""
    size = BATCH_NODES * holds.shape[0] // holds.nnz
    batches = [Sets.of(holds[first : first + size], weights) for first in range(0, holds.shape[0], size)]
    sums = [
        torch.cat([model.after_dropout(mask * model.before_dropout(sets), sets) for sets in batches])
        for mask in model.pass_masks()
    ]
    return torch.stack(sums).numpy() / holds.sum(axis=1)[:, None]


def main() -> None:
    source = Path(os.environ.get("MOODWATCH_TEST_DATA", ""), "clinical/diabetes130/diabetic_data.csv.gz")
    with TemporaryDirectory() as scratch:
        study = Path(scratch, "study")
        if source.is_file():
            write_diabetes_study(source, study)
        else:
            write_study(Recipe(SIMULATED_PATIENTS, weeks=1, seed=0, clinic_only=True), study)
        began = perf_counter()
        cohort = read_cohort(moodwatch.read_study(study), Selection())
        read = perf_counter()
        graph = build_graph(cohort, np.arange(len(cohort)), GraphThresholds(), tested=True)
        community = louvain(graph.weights, 0)
        divided = perf_counter()
        write_network(find_network(cohort, GraphThresholds()), Path(scratch))
        written = perf_counter()

    torch.manual_seed(0)
    model = PsychoGraphNet(GatArchitecture(), torch.randn(len(graph), len(GROUP_OF_FEATURE)), 5).eval()
    holds = cohort.holds[:, graph.columns]
    holds = holds[np.random.default_rng(0).permutation(np.flatnonzero(holds.sum(axis=1)))[:SCORED_ADMISSIONS]]
    passes_began = perf_counter()
    shared = pass_logits(model, Pieces.of(holds, graph.weights), graph.weights)
    shared_s = perf_counter() - passes_began
    plain = plain_loop(model, holds, graph.weights)
    plain_s = perf_counter() - passes_began - shared_s
    figures = {
        "data": "Diabetes-130" if source.is_file() else "simulated",
        "admissions": len(cohort),
        "nodes": len(graph),
        "edges": len(graph.edges),
        "modularity": round(modularity(graph.weights, community), 3),
        "reading_s": round(read - began, 2),
        "network_s": round(divided - began, 2),  # from the CSV files to Louvain's communities
        "network_with_comparison_s": round(read - began + written - divided, 2),
        "scored_admissions": holds.shape[0],
        "mc_dropout_s": round(shared_s, 2),
        "plain_loop_s": round(plain_s, 2),
        "mc_dropout_speedup": round(plain_s / shared_s, 1),
        "largest_logit_difference": float(np.abs(shared - plain).max()),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
