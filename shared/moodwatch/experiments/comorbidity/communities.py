"""Three ways to divide a graph into communities, how well each does, and how much of that is chance.

Communities are numbered from 0 by falling size.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import wraps

import networkx as nx
import numpy as np
from numpy.random import Generator
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score as nmi
from sklearn.preprocessing import normalize

from moodwatch.arrays import Float64s, Int64s
from moodwatch.experiments.comorbidity.graph import Graph, build_graph, distances_and_loads
from moodwatch.models.comorbidity import AdmissionCohort, GraphThresholds, group_of

LOUVAIN_STARTS = 5
_MAX_SPECTRAL_CUTS = 20

# From the matrix of weights and a seed.
Method = Callable[[Float64s, int], Int64s]
REPEATS = 5
_SWAPS_PER_LINK = 5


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


@dataclass(frozen=True)
class Division:
    """Agreements are normalized mutual information over linked nodes, from 0 to 1."""

    communities: int
    modularity: float
    reference_nmi: float | None
    louvain_nmi: float
    seed_stability: float
    resample_stability: float | None


@dataclass(frozen=True)
class Comparison:
    divisions: dict[str, Division]
    reference: str
    rewired_modularity: float  # Louvain's, where each code keeps its number of links and chance sets the rest
    remark: str | None


def compare(
    cohort: AdmissionCohort,
    graph: Graph,
    thresholds: GraphThresholds,
    reference: Mapping[str, str] | None,
    girvan_newman_max_codes: int,
    seed: int,
) -> Comparison:
    """`graph` is from the whole cohort, and has a link. Without a `reference`, ICD's chapters stand in."""
    rng, is_linked = np.random.default_rng(seed), graph.is_linked
    codes = [cohort.codes[column] for column in graph.columns]
    known = np.array(
        [(group_of(code.system, code.name, reference) if reference else code.chapter) or "" for code in codes]
    )
    is_judged = is_linked & (known != "")
    resamples = [build_graph(cohort, _resampled_rows(cohort, rng), thresholds) for _ in range(REPEATS)]
    primary = louvain(graph.weights, seed)

    def judge(method: Method) -> Division:
        found = method(graph.weights, seed)
        seeds = () if method is girvan_newman else range(seed + 1, seed + 1 + REPEATS)  # it draws nothing
        by_seed = [nmi(found[is_linked], method(graph.weights, other)[is_linked]) for other in seeds]
        by_resample = []
        for other in resamples:
            _, here, there = np.intersect1d(graph.columns, other.columns, return_indices=True)
            if (in_both := is_linked[here] & other.is_linked[there]).any():
                by_resample.append(nmi(found[here[in_both]], method(other.weights, seed)[there[in_both]]))
        return Division(
            communities=len(set(found[is_linked])),
            modularity=modularity(graph.weights, found),
            reference_nmi=float(nmi(known[is_judged], found[is_judged])) if is_judged.any() else None,
            louvain_nmi=float(nmi(primary[is_linked], found[is_linked])),
            seed_stability=float(np.mean(by_seed or 1)),
            resample_stability=float(np.mean(by_resample)) if by_resample else None,
        )

    methods, remark = {"Louvain": louvain, "Girvan-Newman": girvan_newman, "Spectral": spectral}, None
    if is_linked.sum() > girvan_newman_max_codes:
        del methods["Girvan-Newman"]
        remark = (
            f"Girvan-Newman was left out: its limit is {girvan_newman_max_codes:,} linked codes, and there"
            f" are {is_linked.sum():,}. Raise it with --girvan-newman-limit."
        )
    rewired = [_rewired(graph, rng) for _ in range(REPEATS)]
    return Comparison(
        {name: judge(method) for name, method in methods.items()},
        "the given groups" if reference else "ICD chapters, a proxy for expert groups",
        float(np.mean([modularity(weights, louvain(weights, seed)) for weights in rewired])),
        remark,
    )


def _resampled_rows(cohort: AdmissionCohort, rng: Generator) -> Int64s:
    patients, patient = np.unique(cohort.patient, return_inverse=True)
    draws = np.bincount(rng.integers(len(patients), size=len(patients)), minlength=len(patients))
    return np.repeat(np.arange(len(cohort)), draws[patient])


def _rewired(graph: Graph, rng: Generator) -> Float64s:
    links, swaps = nx.from_numpy_array(graph.weights), _SWAPS_PER_LINK * len(graph.edges)
    with suppress(nx.NetworkXException):  # a tiny or nearly complete graph allows few swaps
        nx.double_edge_swap(links, swaps, 10 * swaps, seed=int(rng.integers(2**32)))
    weights = np.zeros_like(graph.weights)
    weights[tuple(np.transpose(links.edges))] = rng.permutation(graph.edges["weight"].to_numpy())
    return np.asarray(weights + weights.T)
