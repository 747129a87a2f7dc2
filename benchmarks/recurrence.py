"""Predicting 2,847 patients after loading, beside PyTorch Geometric's own batching."""

import json
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import torch
from support.installation import write_cohort
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

from moodwatch.arrays import Float64s
from moodwatch.experiments.recurrence import train_recurrence
from moodwatch.experiments.recurrence.paper.worlds import draw_cohort
from moodwatch.io import read_study
from moodwatch.models.recurrence import (
    PAPER_SETTING,
    Effort,
    GnnEnsemble,
    Graphs,
    RecurrenceModel,
    predict_study,
)
from moodwatch.models.recurrence.networks import GraphBatch

PATIENTS = 2847
RUNS = 3


def median_s(work: Callable[[], object]) -> float:
    times_s = []
    for _ in range(RUNS):
        start = perf_counter()
        work()
        times_s.append(perf_counter() - start)
    return round(float(np.median(times_s)), 3)


@torch.no_grad()
def with_data_loader(model: GnnEnsemble, graphs: Graphs, batch_size: int) -> Float64s:
    items = []
    for nodes, edges, present in zip(graphs.nodes, graphs.edges, graphs.present, strict=True):
        typed = torch.from_numpy(edges).nonzero().T
        items.append(Data(torch.from_numpy(nodes[present]), typed[1:], edge_type=typed[0]))
    batches = (
        GraphBatch(b.x, b.edge_index, b.edge_type, b.batch, b.ptr.diff())
        for b in DataLoader(items, batch_size)
    )
    return np.hstack([[member(batch) for member in model] for batch in batches])


def main() -> None:
    figures: dict[str, float] = {"patients": PATIENTS}
    with TemporaryDirectory() as scratch:
        small, study = (read_study(write_cohort(Path(scratch, str(n)), n, seed=n)) for n in (200, PATIENTS))
        for name in ("logistic", "rgcn"):
            train_recurrence(
                small,
                Path(scratch, name),
                candidates=[name],
                effort=Effort((PAPER_SETTING,), 5),
            )
            trained = RecurrenceModel.load(Path(scratch, name))
            figures[f"predict_{name}_s"] = median_s(lambda e=trained: predict_study(e, study))

    # The network's part alone, on the same graphs.
    model, graphs = trained.model, trained.manifest.encoder.graphs(draw_cohort(PATIENTS, 0).courses)
    np.testing.assert_allclose(model.logits(graphs), with_data_loader(model, graphs, 256), atol=1e-4)
    figures["network_s"] = median_s(lambda: model.logits(graphs))
    for size in (1, 32, 256):
        figures[f"data_loader_{size}_s"] = median_s(lambda size=size: with_data_loader(model, graphs, size))
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
