"""How well each method divides the network, and how much of its answer is chance."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import networkx as nx
import numpy as np
from numpy.random import Generator
from sklearn.metrics import normalized_mutual_info_score as nmi

from moodwatch.arrays import Float64s, Int64s
from moodwatch.experiments.comorbidity.communities import Method, girvan_newman, louvain, modularity, spectral
from moodwatch.experiments.comorbidity.graph import Graph, build_graph
from moodwatch.models.comorbidity import Cohort, Thresholds, group_of

REPEATS = 5
_SWAPS_PER_LINK = 5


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
    cohort: Cohort,
    graph: Graph,
    thresholds: Thresholds,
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


def _resampled_rows(cohort: Cohort, rng: Generator) -> Int64s:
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
