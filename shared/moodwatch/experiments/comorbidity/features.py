"""The 64 features of each node, from training admissions only."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import rankdata

from moodwatch.arrays import Float32s, Float64s, Int64s
from moodwatch.events import HRV_SUMMARIES
from moodwatch.experiments.comorbidity.communities import louvain_at, modularity
from moodwatch.experiments.comorbidity.graph import Graph
from moodwatch.experiments.comorbidity.paths import centralities
from moodwatch.experiments.comorbidity.profiles import (
    RATINGS,
    SEASONS,
    Averages,
    demographic,
    hrv,
    scales,
    temporal,
)
from moodwatch.models.comorbidity import Cohort, Target

FOLDS = 5
_SPREADS, _WAVES = ("mean", "sd"), ("sin", "cos")
FEATURE_GROUPS: dict[str, list[str]] = {
    "centrality": [
        f"{name}_{form}"
        for name in ("degree", "betweenness", "closeness", "eigenvector")
        for form in ("raw", "z", "log")
    ],
    "community": [
        *(f"in_community_{rank}" for rank in (1, 2, 3)),
        *("degree_rank", "bridge", "internal_share"),
        *(f"soft_community_{rank}" for rank in range(1, 7)),
    ],
    "scales": [
        *(f"{name}_{spread}" for name in RATINGS for spread in _SPREADS),
        *(f"class_share_{rank}" for rank in (1, 2, 3)),
        *("ymrs_hamd_correlation", "mmse_age_correlation", "ratings_missing"),
    ],
    "hrv": [f"{name}_{spread}" for name in HRV_SUMMARIES for spread in _SPREADS],
    "temporal": [
        *(f"{name}_{wave}" for name in ("month", "weekday") for wave in _WAVES),
        *(*SEASONS, "stay_days", "readmitted", "days_since_last", "trend"),
    ],
    "demographic": ["age", "female", "deprivation", "isolated"],
}
GROUP_OF_FEATURE = np.array([group for group, names in FEATURE_GROUPS.items() for _ in names])
# The ratings set the mood state, and readmission is the label that users most often name.
_TELLS_OF_LABELS = np.array(
    [group == "scales" or name == "readmitted" for group, names in FEATURE_GROUPS.items() for name in names]
)
_OTHER_RESOLUTIONS = (0.5, 0.75, 1.25, 1.5, 2.0)
_MAX_Z = 5


def node_features(
    cohort: Cohort, target: Target, rows: Int64s, fold: Int64s, graph: Graph, community: Int64s, seed: int
) -> Float32s:
    """(FOLDS + 1, nodes, 64), standardized over nodes. What no admission had is 0.

    In table k, what tells of labels leaves out the `rows` of fold k, so that an admission in training never
    meets its own label or its patient's. The last table has them all, and serves everyone else.
    """
    structure = [*_centrality(graph.weights), *_community(graph.weights, community, seed)]
    tables = []
    for left_out in range(FOLDS + 1):
        own = rows[fold != left_out]
        table: pd.DataFrame = cohort.table.iloc[own]
        of = Averages(sparse.csr_array(cohort.holds[own][:, graph.columns].T))
        statistics = [
            *scales(of, table, target, own),
            *hrv(of, table),
            *temporal(of, table),
            *demographic(of, table),
        ]
        tables.append(np.column_stack([*structure, *statistics]))
    features = np.where(_TELLS_OF_LABELS, tables, tables[-1])
    return (
        np.nan_to_num(_standardized(features, np.nan_to_num(tables[-1])))
        .clip(-_MAX_Z, _MAX_Z)
        .astype(np.float32)
    )


def _standardized(values: Float64s, like: Float64s) -> Float64s:
    spread = like.std(axis=0)
    return np.asarray((values - like.mean(axis=0)) / np.where(spread > 1e-9, spread, np.inf))


def _centrality(weights: Float64s) -> list[Float64s]:
    return [
        form
        for raw in centralities(weights).values()
        for form in (raw, _standardized(raw, raw), np.log1p(raw / (raw.mean() or 1)))
    ]


def _community(weights: Float64s, community: Int64s, seed: int) -> list[Float64s]:
    strength = weights.sum(axis=1)

    def shares_in(division: Int64s) -> Float64s:
        """The share of each node's weight that goes into each community, the largest first."""
        members = division[:, None] == np.arange(max(division.max() + 1, 6))
        return np.asarray(weights @ members / np.where(strength, strength, 1)[:, None])

    shares = shares_in(community)
    internal = shares[np.arange(len(community)), community]
    rank = np.zeros(len(community))
    for members in (community == index for index in set(community)):
        rank[members] = rankdata((internal * strength)[members]) / members.sum()
    others = [louvain_at(resolution)(weights, seed) for resolution in _OTHER_RESOLUTIONS]
    differing = [other for other in others if (other != community).any()]
    runner_up = max(differing, key=lambda other: modularity(weights, other), default=community)
    participation = np.where(strength, 1 - (shares**2).sum(axis=1), 0)
    one_hot = [(community == index).astype(np.float64) for index in range(3)]
    return [*one_hot, rank, participation, internal, *shares_in(runner_up).T[:6]]
