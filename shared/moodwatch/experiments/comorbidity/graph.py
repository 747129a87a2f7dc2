"""The comorbidity graph: common codes, linked where they meet more often than chance.

In its shortest paths, a link is as long as one over its weight.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.stats import false_discovery_control, hypergeom

from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.models.comorbidity import AdmissionCohort, GraphThresholds, weight_matrix

FEW_LINKED_CODES = 10
_LOWER_THRESHOLDS = ((50, 30), (30, 15), (20, 10), (10, 5), (5, 3), (3, 2))


def distances_and_loads(weights: Float64s) -> tuple[Float64s, Float64s]:
    """The distance between each two nodes, and how many shortest paths step from each node to each other.

    Of paths that are exactly as long, one is counted. Girvan-Newman calls this once for every link, and
    NetworkX's betweenness would take minutes on a graph of the paper's size.
    """
    lengths = sparse.csr_array(weights)
    lengths.data = 1 / lengths.data
    distances, before = dijkstra(lengths, return_predecessors=True)
    loads = np.zeros(weights.size)
    start, at = np.nonzero(before >= 0)
    while len(at):
        previous = before[start, at]
        loads += np.bincount(previous * len(weights) + at, minlength=weights.size)
        start, at = start[previous != start], previous[previous != start]
    return distances, loads.reshape(weights.shape)


def centralities(weights: Float64s) -> dict[str, Float64s]:
    """All four are weighted, and defined on a graph that falls into parts."""
    distances, loads = distances_and_loads(weights)
    others = max(len(weights) - 1, 1)
    reached = np.isfinite(distances).sum(axis=1) - 1
    total = np.where(np.isfinite(distances), distances, 0).sum(axis=1)
    return {
        "degree": weights.sum(axis=1) / others,
        "betweenness": (loads.sum(axis=0) - reached) / (others * max(others - 1, 1)),
        "closeness": reached**2 / others / np.where(reached, total, 1),  # Wasserman and Faust's form
        "eigenvector": _eigenvector(weights),
    }


def _eigenvector(weights: Float64s) -> Float64s:
    """Each part's leading eigenvector, times its share of the largest eigenvalue."""
    scores, largest = np.zeros(len(weights)), 0.0
    parts, part = connected_components(weights)
    for own in (part == index for index in range(parts)):
        values, vectors = np.linalg.eigh(weights[np.ix_(own, own)])
        scores[own], largest = values[-1] * np.abs(vectors[:, -1]), max(largest, values[-1])
    return scores / (largest or 1)


@dataclass(frozen=True)
class Graph:
    columns: Int64s  # each node's place among the cohort's codes
    counts: Int64s  # admissions with each node
    edges: pd.DataFrame  # source < target, count, log_lift, weight; and q_value, if tested

    def __len__(self) -> int:
        return len(self.columns)

    @cached_property
    def weights(self) -> Float64s:
        return weight_matrix(
            len(self), *(self.edges[name].to_numpy() for name in ("source", "target", "weight"))
        )

    @property
    def is_linked(self) -> Bools:
        return np.asarray(self.weights.any(axis=1))


def build_graph(
    cohort: AdmissionCohort, rows: Int64s, thresholds: GraphThresholds, *, tested: bool = False
) -> Graph:
    """From these admissions alone. With `tested`, links get q-values even if none is filtered by them."""
    holds = cohort.holds[rows]
    counts = holds.sum(axis=0).astype(np.int64)
    columns = np.flatnonzero(counts >= thresholds.min_admissions)
    holds, counts = holds[:, columns], counts[columns]
    pairs = sparse.triu(holds.T @ holds, 1, "csr").sorted_indices().tocoo()
    log_lift = np.log(pairs.data * len(rows) / (counts[pairs.row] * counts[pairs.col]))
    edges = pd.DataFrame(
        {
            "source": pairs.row,
            "target": pairs.col,
            "count": pairs.data.astype(np.int64),
            "log_lift": log_lift,
            "weight": log_lift * np.log1p(pairs.data),
        }
    )[(pairs.data >= thresholds.min_pairs) & (log_lift > 0)]
    if tested or thresholds.false_discovery_rate is not None:
        # One patient's admissions repeat each other, so only one of them is evidence.
        edges = edges.assign(
            q_value=_q_values(holds[np.unique(cohort.patient[rows], return_index=True)[1]], edges)
        )
    if thresholds.false_discovery_rate is not None:
        edges = edges[edges["q_value"] <= thresholds.false_discovery_rate]
    return Graph(columns, counts, edges.reset_index(drop=True))


def sparseness(
    cohort: AdmissionCohort, rows: Int64s, thresholds: GraphThresholds, graph: Graph
) -> str | None:
    """If the thresholds leave next to nothing, says so and suggests others."""
    if graph.is_linked.sum() >= FEW_LINKED_CODES:
        return None
    left = f"the thresholds leave next to nothing: {_size(graph)} from {len(rows):,} admissions"
    if cohort.left_out:
        left += f", after the selection left out {cohort.left_out:,}"
    for min_admissions, min_pairs in _LOWER_THRESHOLDS:
        lower = GraphThresholds(
            min(min_admissions, thresholds.min_admissions), min(min_pairs, thresholds.min_pairs)
        )
        if (larger := build_graph(cohort, rows, lower)).is_linked.sum() >= FEW_LINKED_CODES:
            options = f"--min-admissions {lower.min_admissions} --min-pairs {lower.min_pairs}"
            if replace(lower, false_discovery_rate=thresholds.false_discovery_rate) != lower:
                options += " without --fdr"
            return f"{left}. Try {options}, for {_size(larger)}; links from small counts may be chance"
    return f"{left}. Even --min-admissions 3 --min-pairs 2 would link under {FEW_LINKED_CODES} codes"


def _size(graph: Graph) -> str:
    return f"{len(graph):,} codes and {len(graph.edges):,} links"


def _q_values(holds: sparse.csr_array, edges: pd.DataFrame) -> Float64s:
    """Fisher's exact test, one-sided. Benjamini and Hochberg's correction counts every pair of nodes."""
    if edges.empty:
        return np.empty(0)
    (admissions, nodes), counts = holds.shape, holds.sum(axis=0)
    source, target = edges["source"].to_numpy(), edges["target"].to_numpy()
    together = (holds.T @ holds).toarray()[source, target]
    p_values = np.ones(nodes * (nodes - 1) // 2)
    p_values[: len(edges)] = hypergeom.sf(together - 1, admissions, counts[source], counts[target])
    return false_discovery_control(p_values.clip(0, 1))[: len(edges)]
