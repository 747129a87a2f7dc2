"""Three ways to divide a graph. Each gives every node a community, numbered from 0 by falling size."""

from collections.abc import Callable
from functools import wraps

import networkx as nx
import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from moodwatch.arrays import Float64s, Int64s
from moodwatch.experiments.comorbidity.paths import distances_and_loads

LOUVAIN_STARTS = 5
_MAX_SPECTRAL_CUTS = 20

# From the matrix of weights and a seed.
Method = Callable[[Float64s, int], Int64s]


def modularity(weights: Float64s, community: Int64s) -> float:
    shares = weights / weights.sum()
    inside = shares[community[:, None] == community].sum()
    return float(inside - (np.bincount(community, shares.sum(axis=1)) ** 2).sum())


def _on_linked_nodes(method: Method) -> Method:
    """A node without a link is a community of its own, and comes last."""

    @wraps(method)
    def on_all_nodes(weights: Float64s, seed: int) -> Int64s:
        community, is_linked = np.arange(len(weights)) + len(weights), weights.sum(axis=1) > 0
        if is_linked.any():
            community[is_linked] = method(weights[np.ix_(is_linked, is_linked)], seed)
        _, first, which, sizes = np.unique(
            community, return_index=True, return_inverse=True, return_counts=True
        )
        return np.argsort(np.lexsort((first, ~is_linked[first], -sizes)))[which]

    return on_all_nodes


def louvain_at(resolution: float, starts: int = 1) -> Method:
    @_on_linked_nodes
    def best_start(weights: Float64s, seed: int) -> Int64s:
        graph = nx.from_numpy_array(weights)
        found = np.zeros((starts, len(weights)), np.int64)
        for start, community in enumerate(found):
            groups = nx.community.louvain_communities(
                graph, resolution=resolution, seed=seed * starts + start
            )
            for index, members in enumerate(groups):
                community[list(members)] = index
        return np.asarray(max(found, key=lambda community: modularity(weights, community)))

    return best_start


louvain = louvain_at(1, LOUVAIN_STARTS)


@_on_linked_nodes
def girvan_newman(weights: Float64s, seed: int) -> Int64s:
    """Cuts the busiest link until none is left, and keeps the division with the highest modularity."""
    left, divisions = weights.copy(), {}
    while left.any():
        distances, loads = distances_and_loads(left)
        community = np.isfinite(distances).argmax(axis=1)
        divisions[len(set(community))] = community
        one, other = np.unravel_index((loads + loads.T).argmax(), loads.shape)
        left[one, other] = left[other, one] = 0
    return np.asarray(max(divisions.values(), key=lambda community: modularity(weights, community)))


@_on_linked_nodes
def spectral(weights: Float64s, seed: int) -> Int64s:
    """k-means on the leading eigenvectors of the normalized adjacency, up to the widest eigengap."""
    degrees = weights.sum(axis=1)
    values, vectors = (
        np.flip(part, -1) for part in np.linalg.eigh(weights / np.sqrt(np.outer(degrees, degrees)))
    )
    # The gap after the first eigenvalue is often the widest, and would mean no division at all.
    fewest = max(int(np.isclose(values, 1).sum()), 2)
    gaps = -np.diff(values[fewest - 1 : min(fewest + _MAX_SPECTRAL_CUTS, int((values > 0).sum()) + 1)])
    if not len(gaps):
        return np.zeros(len(weights), np.int64)
    count = fewest + int(gaps.argmax())
    means = KMeans(count, n_init=10, random_state=seed % 2**32)
    return np.asarray(means.fit_predict(normalize(vectors[:, :count])), np.int64)
