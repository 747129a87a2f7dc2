"""Courses of illness as arrays, and as typed graphs. They are so small that dense arrays hold them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import numpy as np
from numpy.random import Generator

from moodwatch.arrays import Bools, Float32s, Float64s, Int64s

MIN_EPISODES = 4
MAX_EPISODES = 10
HORIZON_DAYS = 365
NO_EPISODE = -1
POLARITIES = ("depressive", "manic", "hypomanic", "mixed")
# The interval is the time well before the episode. Rhythm instability has two sources, each with its scale.
EPISODE_MEASURES = ("severity", "duration_days", "interval_days", "reported_rhythm", "measured_rhythm")
RELATIONS = ("temporal", "pharmacological", "rhythm")


@dataclass(frozen=True)
class Courses:
    polarity: Int64s  # a place in `POLARITIES`, or `NO_EPISODE`
    measures: Float64s  # `EPISODE_MEASURES` on the last axis; NaN is missing
    regimen_changed: Bools  # since the episode before

    @classmethod
    def empty(cls, count: int) -> Self:
        shape = count, MAX_EPISODES
        measures = np.full((*shape, len(EPISODE_MEASURES)), np.nan)
        return cls(np.full(shape, NO_EPISODE), measures, np.zeros(shape, bool))

    def __getitem__(self, rows: Int64s | Bools) -> "Courses":
        return Courses(self.polarity[rows], self.measures[rows], self.regimen_changed[rows])

    @property
    def present(self) -> Bools:
        return np.asarray(self.polarity != NO_EPISODE)


def pairs_among(chosen: Bools) -> Bools:
    """For each course, every pair of its chosen episodes, as [earlier, later]."""
    return np.triu(chosen[:, :, None] & chosen[:, None, :], 1)


NODE_FEATURES = (*POLARITIES, "severity", "log_duration", "log_interval", "position", "rhythm_instability")
FEATURE_SCHEMA = {"node features": [*NODE_FEATURES], "relations": [*RELATIONS]}

_UNSTABLE_QUANTILE = 0.6
_FEWEST_VALUES = 10
_MAX_Z = 4.0
_SUCCESSION = np.eye(MAX_EPISODES, k=1, dtype=bool)
_DAYS = [index for index, name in enumerate(EPISODE_MEASURES) if name.endswith("_days")]
# Our own measure has a known scale, so it can serve a model whose training patients wore no wristband.
_ASSUMED_SCALES = {"measured_rhythm": (0.4, 0.12)}


@dataclass(frozen=True)
class Sketch:
    """One graph, for drawing."""

    polarities: list[str]
    edges: list[tuple[str, int, int]]  # the relation, from and to
    starts: list[datetime]  # a simulated course has no dates


@dataclass(frozen=True)
class Graphs:
    nodes: Float32s  # (graphs, episodes, features)
    edges: Bools  # (graphs, relations, from, to)
    present: Bools  # (graphs, episodes)
    features: Sequence[str] = NODE_FEATURES

    def __len__(self) -> int:
        return len(self.nodes)

    def __getitem__(self, rows: Int64s | Bools | slice) -> "Graphs":
        return Graphs(self.nodes[rows], self.edges[rows], self.present[rows], self.features)

    @property
    def edge_counts(self) -> Int64s:
        return np.asarray(self.edges.sum(axis=(2, 3)))

    def sketch(self, row: int, starts: Sequence[datetime] = ()) -> Sketch:
        polarities = self.nodes[row, self.present[row], : len(POLARITIES)].argmax(axis=1).tolist()
        edges = [
            (RELATIONS[kind], first, last) for kind, first, last in np.argwhere(self.edges[row]).tolist()
        ]
        return Sketch([POLARITIES[polarity] for polarity in polarities], edges, list(starts))

    def only(self, schema: Mapping[str, list[str]]) -> "Graphs":
        """As a stored model reads them."""
        features, relations = schema["node features"], schema["relations"]
        nodes = self.nodes[..., [self.features.index(name) for name in features]]
        return Graphs(nodes, self.edges[:, [*map(RELATIONS.index, relations)]], self.present, features)

    def without(self, relations: Collection[str]) -> Self:
        kept = np.array([relation not in relations for relation in RELATIONS])
        return replace(self, edges=self.edges & kept[:, None, None])

    def untyped(self) -> Self:
        """One edge wherever there was any. This hides every change of medication."""
        return replace(self, edges=np.asarray(self.edges.any(axis=1, keepdims=True)))

    def with_changes_on_nodes(self) -> Self:
        changed = np.asarray(self.edges[:, RELATIONS.index("pharmacological")].any(axis=1))
        return replace(self, nodes=np.concatenate([self.nodes, changed[..., None]], axis=-1))

    def with_shuffled_relations(self, rng: Generator) -> Self:
        """Each pair of episodes keeps its number of edges, under random labels."""
        return replace(self, edges=rng.permuted(self.edges, axis=1))


@dataclass(frozen=True)
class LandmarkCases:
    graphs: Graphs
    recurred: Bools
    weights: Float64s  # 0 where the outcome is censored
    patient: Int64s

    def __getitem__(self, rows: Int64s | Bools) -> "LandmarkCases":
        return LandmarkCases(self.graphs[rows], self.recurred[rows], self.weights[rows], self.patient[rows])

    @property
    def known(self) -> "LandmarkCases":
        return self[self.weights > 0]


@dataclass(frozen=True)
class Encoder:
    """What was learned from the training patients. An input that they lacked is hidden from the model."""

    scales: dict[str, tuple[float, float]]  # each measure's median and standard deviation
    unstable_rhythm_z: float
    unseen_relations: tuple[str, ...] = ()

    @classmethod
    def fit(cls, courses: Courses) -> Self:
        scales = {}
        for name, values in zip(EPISODE_MEASURES, _with_log_days(courses)[courses.present].T, strict=True):
            values = values[~np.isnan(values)]
            if len(values) >= _FEWEST_VALUES and np.ptp(values):
                scales[name] = float(np.median(values)), float(values.std())
        rhythm = cls(scales, 0).z_scores(courses)[..., -1]
        if np.isnan(rhythm).all():
            encoder = cls(scales, 0)
        else:
            encoder = cls(_ASSUMED_SCALES | scales, float(np.nanquantile(rhythm, _UNSTABLE_QUANTILE)))
        is_unseen = encoder.graphs(courses).edge_counts.sum(axis=0) == 0
        return replace(encoder, unseen_relations=tuple(np.compress(is_unseen, RELATIONS).tolist()))

    def graphs(self, courses: Courses, flipped: Bools | None = None) -> Graphs:
        """A missing value becomes the training median. `flipped` is the simulator's error in rhythm edges."""
        present, z = courses.present, self.z_scores(courses)
        position = np.arange(MAX_EPISODES) / np.maximum(present.sum(axis=1, keepdims=True) - 1, 1)
        polarity = courses.polarity[..., None] == np.arange(len(POLARITIES))
        nodes = np.concatenate(
            [polarity, z[..., :-1], position[..., None], z[..., -1:]], -1, dtype=np.float32
        )

        temporal = _SUCCESSION & present[:, None, :]
        rhythm = pairs_among(z[..., -1] > self.unstable_rhythm_z)
        if flipped is not None:
            rhythm ^= flipped
        edges = np.stack([temporal, temporal & courses.regimen_changed[:, None, :], rhythm], axis=1)
        return Graphs(np.nan_to_num(nodes) * present[..., None], edges, present).without(
            self.unseen_relations
        )

    def z_scores(self, courses: Courses) -> Float64s:
        """Severity, duration, interval and rhythm, for which our own measure comes before a reported one."""
        median, sd = np.array([self.scales.get(name, (np.nan, np.nan)) for name in EPISODE_MEASURES]).T
        z = ((_with_log_days(courses) - median) / sd).clip(-_MAX_Z, _MAX_Z)
        z[..., -2] = np.where(np.isnan(z[..., -1]), z[..., -2], z[..., -1])
        return np.asarray(z[..., :-1])


def _with_log_days(courses: Courses) -> Float64s:
    measures = courses.measures.copy()
    measures[..., _DAYS] = np.log1p(measures[..., _DAYS])
    return measures
