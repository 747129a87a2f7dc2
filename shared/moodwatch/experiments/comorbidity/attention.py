"""What each code attends to, beside the share that any neighbor would get if attention did nothing."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from moodwatch.models.comorbidity import Fitted, Pieces, Sets

_NODES_AT_ONCE = 2000


@dataclass(frozen=True)
class Attention:
    """Means over heads and over the admissions that hold both codes."""

    code: str
    neighbor: str
    admissions: int
    uniform: float
    first_layer: float
    second_layer: float


def measure_attention(fitted: Fitted, holds: sparse.csr_array, labels: list[str]) -> list[Attention]:
    """For each link that these admissions hold, in each direction, the commonest first."""
    pieces = Pieces.of(holds, fitted.weights)
    uses, tables, first = np.bincount(pieces.pooling.indices), [], 0
    for run in pieces.in_runs(_NODES_AT_ONCE):
        sets = Sets.of(run, fitted.weights)
        with torch.inference_mode():
            links, shares = fitted.model.attention(sets)
        source, target = links.numpy()
        times = uses[first + sets.owner.numpy()[target]]
        sums = (
            np.column_stack([np.ones(len(target)), 1 / np.bincount(target)[target], *shares.numpy()])
            * times[:, None]
        )
        tables.append(pd.DataFrame(sums, [run.indices[target], run.indices[source]])[source != target])
        first += sets.count
    totals = pd.concat(tables).groupby(level=[0, 1]).sum().sort_values(0, ascending=False, kind="stable")
    return [
        Attention(labels[node], labels[neighbor], round(count), *(total / count for total in rest))
        for (node, neighbor), (count, *rest) in zip(totals.index, totals.to_numpy().tolist(), strict=True)
    ]
