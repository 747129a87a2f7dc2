"""The network of a whole study, as two tables and a page. It needs no labels, and no torch."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any, cast

import numpy as np

from moodwatch.arrays import Float64s, Int64s
from moodwatch.experiments.comorbidity.communities import Comparison, compare, louvain
from moodwatch.experiments.comorbidity.graph import Graph, build_graph, sparseness
from moodwatch.io import csv_table
from moodwatch.models.comorbidity import GIRVAN_NEWMAN_MAX_CODES, AdmissionCohort, GraphThresholds, labels_of
from moodwatch.reports import as_json, render_page

MAX_RADIUS = 21.0
_MIN_RADIUS = 12.0
_SPACING = 28.0  # keeps neighbors in a sunflower's spiral over two radii apart
_GAP = 30.0
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
NODE_COLUMNS = ("code", "title", "count", "community", "system", "links")
EDGE_COLUMNS = ("source", "target", "count", "weight", "log_lift", "q_value")
PAGE_FILE = "network.html"

Row = dict[str, Any]


@dataclass(frozen=True)
class Disc:
    x: float
    y: float
    radius: float


def node_radii(counts: Int64s) -> Float64s:
    return np.asarray(_MIN_RADIUS + (MAX_RADIUS - _MIN_RADIUS) * np.sqrt(counts / counts.max(initial=1)))


def place(community: Int64s, strength: Float64s) -> tuple[Float64s, list[Disc]]:
    """Each node's x and y, and each community's disc. Communities are numbered from 0 without a gap."""
    points = np.zeros(len(community), complex)
    discs: list[Disc] = []
    for index in range(community.max(initial=-1) + 1):
        members = np.flatnonzero(community == index)
        spiral = _sunflower(len(members), _SPACING)
        spiral -= spiral.mean()
        radius = float(np.abs(spiral).max()) + MAX_RADIUS + 4
        middle = _first_room(radius, discs)
        points[members[np.argsort(-strength[members], kind="stable")]] = middle + spiral
        discs.append(Disc(middle.real, middle.imag, radius))
    return np.column_stack([points.real, points.imag]), discs


def _sunflower(count: int, spacing: float) -> np.typing.NDArray[np.complex128]:
    turns = np.arange(count)
    return np.asarray(spacing * np.sqrt(turns + 0.5) * np.exp(1j * _GOLDEN_ANGLE * turns))


def _first_room(radius: float, discs: list[Disc]) -> complex:
    """The free place beside a disc that is nearest the middle, of a picture that is wider than it is high."""
    if not discs:
        return 0j
    middles = np.array([complex(disc.x, disc.y) for disc in discs])
    reach = np.array([disc.radius for disc in discs]) + radius + _GAP
    beside = (middles + reach * np.exp(2j * np.pi * np.arange(36)[:, None] / 36)).ravel()
    free = beside[(np.abs(beside[:, None] - middles) >= reach - 1e-6).all(axis=1)]
    offsets = free - middles.mean()
    return complex(free[np.hypot(offsets.real, 1.3 * offsets.imag).argmin()])


@dataclass(frozen=True)
class DiagnosisNetwork:
    cohort: AdmissionCohort
    thresholds: GraphThresholds
    graph: Graph
    community: Int64s  # Louvain's
    comparison: Comparison | None  # None without a link
    sparseness: str | None


def find_network(
    cohort: AdmissionCohort,
    thresholds: GraphThresholds,
    reference: Mapping[str, str] | None = None,
    girvan_newman_max_codes: int = GIRVAN_NEWMAN_MAX_CODES,
    seed: int = 0,
) -> DiagnosisNetwork:
    rows = np.arange(len(cohort))
    graph = build_graph(cohort, rows, thresholds, tested=True)
    comparison = None
    if len(graph.edges):
        comparison = compare(cohort, graph, thresholds, reference, girvan_newman_max_codes, seed)
    warning = sparseness(cohort, rows, thresholds, graph)
    return DiagnosisNetwork(cohort, thresholds, graph, louvain(graph.weights, seed), comparison, warning)


def node_rows(cohort: AdmissionCohort, graph: Graph, community: Int64s) -> list[Row]:
    """Users count communities from 1."""
    codes = [cohort.codes[column] for column in graph.columns]
    return [
        {
            "code": label,
            "title": code.title,
            "count": count,
            "community": index + 1,
            "system": code.system,
            "name": code.name,
        }
        for code, label, count, index in zip(
            codes, labels_of(codes), graph.counts.tolist(), community.tolist(), strict=True
        )
    ]


def write_network(network: DiagnosisNetwork, folder: Path) -> None:
    graph = network.graph
    nodes = node_rows(network.cohort, graph, network.community)
    for node, links in zip(nodes, np.count_nonzero(graph.weights, axis=1).tolist(), strict=True):
        node["links"] = links
    strongest_first = graph.edges.sort_values("weight", ascending=False, kind="stable")
    edges = cast(list[Row], strongest_first.to_dict("records"))
    with csv_table(folder / "nodes.csv", NODE_COLUMNS) as write:
        write(nodes)
    with csv_table(folder / "edges.csv", EDGE_COLUMNS) as write:
        write(edge | {end: nodes[edge[end]]["code"] for end in ("source", "target")} for edge in edges)
    figures = {
        "admissions": len(network.cohort),
        "left_out": network.cohort.left_out,
        "nodes": len(nodes),
        "edges": len(edges),
        "thresholds": network.thresholds,
        "comparison": network.comparison,
    }
    (folder / "communities.json").write_text(as_json(figures), encoding="utf-8")

    script = (files(__package__) / "templates" / "network.js").read_text(encoding="utf-8")
    page = render_page(
        __package__,
        PAGE_FILE,
        network=network,
        nodes=nodes,
        edges=edges,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        **_drawing(network),
    )
    (folder / PAGE_FILE).write_text(page, encoding="utf-8")


def _drawing(network: DiagnosisNetwork) -> dict[str, Any]:
    """Codes without a link are listed and not drawn."""
    graph, drawn = network.graph, np.flatnonzero(network.graph.is_linked)
    points, discs = place(network.community[drawn], graph.weights.sum(axis=1)[drawn])
    circles = np.column_stack([points, node_radii(graph.counts[drawn])]).round(1)
    rims = np.array(
        [(d.x + side * d.radius, d.y + side * d.radius) for d in discs for side in (-1, 1)] or [(0, 0)]
    )
    return {
        "circles": dict(zip(drawn.tolist(), circles.tolist(), strict=True)),
        "discs": discs,
        "view": [*(rims.min(axis=0) - 24).round().tolist(), *(np.ptp(rims, axis=0) + 48).round().tolist()],
    }
