"""Shortest paths in the graph, where a link is as long as one over its weight."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from moodwatch.arrays import Float64s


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
