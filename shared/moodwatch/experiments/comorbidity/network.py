"""The network of a whole study, as two tables and a page. It needs no labels, and no torch."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any, cast

import numpy as np

from moodwatch.arrays import Int64s
from moodwatch.experiments.comorbidity.communities import louvain
from moodwatch.experiments.comorbidity.comparison import Comparison, compare
from moodwatch.experiments.comorbidity.graph import Graph, build_graph, sparseness
from moodwatch.experiments.comorbidity.layout import node_radii, place
from moodwatch.io import csv_table
from moodwatch.models.comorbidity import GIRVAN_NEWMAN_MAX_CODES, Cohort, Thresholds, labels_of
from moodwatch.reports import as_json, render

NODE_COLUMNS = ("code", "title", "count", "community", "system", "links")
EDGE_COLUMNS = ("source", "target", "count", "weight", "log_lift", "q_value")
PAGE_FILE = "network.html"

Row = dict[str, Any]


@dataclass(frozen=True)
class Network:
    cohort: Cohort
    thresholds: Thresholds
    graph: Graph
    community: Int64s  # Louvain's
    comparison: Comparison | None  # None without a link
    sparseness: str | None


def find_network(
    cohort: Cohort,
    thresholds: Thresholds,
    reference: Mapping[str, str] | None = None,
    girvan_newman_max_codes: int = GIRVAN_NEWMAN_MAX_CODES,
    seed: int = 0,
) -> Network:
    rows = np.arange(len(cohort))
    graph = build_graph(cohort, rows, thresholds, tested=True)
    comparison = None
    if len(graph.edges):
        comparison = compare(cohort, graph, thresholds, reference, girvan_newman_max_codes, seed)
    warning = sparseness(cohort, rows, thresholds, graph)
    return Network(cohort, thresholds, graph, louvain(graph.weights, seed), comparison, warning)


def node_rows(cohort: Cohort, graph: Graph, community: Int64s) -> list[Row]:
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


def write_network(network: Network, folder: Path) -> None:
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
    page = render(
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


def _drawing(network: Network) -> dict[str, Any]:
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
