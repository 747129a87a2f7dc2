"""The 64 features of each node, from training admissions only.

Each function for a group of features gives them in the order of `FEATURE_GROUPS`.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.stats import rankdata

from moodwatch.arrays import Float32s, Float64s, Int64s
from moodwatch.events import HRV_SUMMARIES
from moodwatch.experiments.comorbidity.communities import louvain_at, modularity
from moodwatch.experiments.comorbidity.graph import Graph, centralities
from moodwatch.models.comorbidity import UNLABELLED, AdmissionCohort, Target, days_between
from moodwatch.times import YEAR_DAYS

RATINGS = ("ymrs", "hamd", "mmse")
SEASONS = ("december_to_february", "march_to_may", "june_to_august", "september_to_november")
_PRIOR_ADMISSIONS = 20
_READMISSION_DAYS = 30
FOLDS = 5
_SPREADS, _WAVES = ("mean", "sd"), ("sin", "cos")


@dataclass(frozen=True)
class Averages:
    """Over each node's admissions, less those that lack the value. A rare code is drawn toward the cohort."""

    members: sparse.csr_array  # (nodes, admissions)

    def mean(self, values: ArrayLike) -> Float64s:
        values = np.asarray(values, np.float64)
        is_known = np.isfinite(values)
        overall = values[is_known].mean() if is_known.any() else np.nan
        sums = self.members @ np.nan_to_num(values) + _PRIOR_ADMISSIONS * overall
        return np.asarray(sums / (self.members @ is_known + _PRIOR_ADMISSIONS))

    def sd(self, values: "pd.Series[float]") -> Float64s:
        centered = values - values.mean()
        variance: Float64s = self.mean(centered**2) - self.mean(centered) ** 2
        return np.sqrt(np.maximum(variance, 0))

    def correlation(self, one: "pd.Series[float]", other: "pd.Series[float]") -> Float64s:
        one, other = one.where(other.notna()), other.where(one.notna())
        spread = self.sd(one) * self.sd(other)
        return (self.mean(one * other) - self.mean(one) * self.mean(other)) / np.where(spread, spread, np.nan)


def scales(of: Averages, table: pd.DataFrame, target: Target, rows: Int64s) -> list[Float64s]:
    ymrs, hamd, mmse = (table[name] for name in RATINGS)
    shares = [
        (ymrs >= 20).where(ymrs.notna()),
        (hamd >= 14).where(hamd.notna()),
        (mmse <= 24).where(mmse.notna()),
    ]
    if target.kind == "label":
        # The paper's three shares are the rates of its classes. Another label brings its own.
        labels = pd.Series(target.labels[rows])
        for index in range(1, min(len(target.classes), len(shares) + 1)):
            shares[index - 1] = (labels == index).where(labels != UNLABELLED)
    paired = table[["mmse", "age"]].where(mmse.notna() & table["age"].notna())
    given_sex = paired - paired.groupby(table["female"], dropna=False).transform("mean")
    return [
        *(figure(table[name]) for name in RATINGS for figure in (of.mean, of.sd)),
        *map(of.mean, shares),
        of.correlation(ymrs, hamd),
        of.correlation(given_sex["mmse"], given_sex["age"]),
        of.mean(table[list(RATINGS)].isna().mean(axis=1)),
    ]


def hrv(of: Averages, table: pd.DataFrame) -> list[Float64s]:
    return [figure(table[name]) for name in HRV_SUMMARIES for figure in (of.mean, of.sd)]


def temporal(of: Averages, table: pd.DataFrame) -> list[Float64s]:
    month, weekday = table["local"].dt.month, table["local"].dt.day_of_week
    stays = table[table["admitted"].notna()].sort_values("admitted").groupby("patient")
    days_since_last = days_between(stays["discharged"].shift(1), table["admitted"])
    days_to_next = days_between(table["discharged"], stays["admitted"].shift(-1))
    is_followed = days_between(table["discharged"], table["admitted"].max()) >= _READMISSION_DAYS
    readmitted = (days_to_next <= _READMISSION_DAYS).where(is_followed)
    years = days_between(table["admitted"].min(), table["admitted"]) / YEAR_DAYS
    # The slope of the code's share of admissions on time, over that share.
    trend = of.mean(years - years.mean()) / (years.var() or np.nan)
    return [
        *(
            of.mean(wave(2 * np.pi * turns))
            for turns in (month / 12, weekday / 7)
            for wave in (np.sin, np.cos)
        ),
        *(of.mean((month % 12 // 3 == season).where(month.notna())) for season in range(len(SEASONS))),
        *(of.mean(days.reindex(table.index)) for days in (table["stay_days"], readmitted, days_since_last)),
        trend,
    ]


def demographic(of: Averages, table: pd.DataFrame) -> list[Float64s]:
    return [of.mean(table[name]) for name in ("age", "female", "deprivation", "isolated")]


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
    cohort: AdmissionCohort,
    target: Target,
    rows: Int64s,
    fold: Int64s,
    graph: Graph,
    community: Int64s,
    seed: int,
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
