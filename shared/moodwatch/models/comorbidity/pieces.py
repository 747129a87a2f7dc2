"""An admission's subgraph falls into connected pieces, and no message passes between them.

Admissions share their pieces far more often than their whole sets of codes, so each distinct piece is
computed once, and an admission's mean over its nodes is put together from them.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from moodwatch.arrays import Float64s, Int64s

_ADMISSIONS_AT_ONCE = 5000


@dataclass(frozen=True)
class Pieces:
    members: sparse.csr_array  # (pieces, columns of `holds`)
    pooling: sparse.csr_array  # (admissions, pieces): one over the admission's number of nodes

    @classmethod
    def of(cls, holds: sparse.csr_array, weights: Float64s) -> "Pieces":
        sizes = np.diff(holds.indptr)
        owner, piece = np.repeat(np.arange(len(sizes)), sizes), np.empty(holds.nnz, np.int64)
        count = 0
        for first in range(0, len(sizes), _ADMISSIONS_AT_ONCE):
            block, start = holds[first : first + _ADMISSIONS_AT_ONCE], holds.indptr[first]
            source, target, weight = induced_links(block, weights)
            found, labels = connected_components(
                sparse.csr_array((weight, (source, target)), (block.nnz,) * 2)
            )
            piece[start : start + block.nnz] = count + labels
            count += found
        # A sum of random 64-bit tags tells sets apart, whatever their order.
        tags = np.random.default_rng(0).integers(2**64, size=holds.shape[1], dtype=np.uint64)
        keys = np.zeros(count, np.uint64)
        np.add.at(keys, piece, tags[holds.indices])
        _, firsts, distinct = np.unique(keys, return_index=True, return_inverse=True)
        members = sparse.csr_array((np.ones(holds.nnz), (piece, holds.indices)), (count, holds.shape[1]))
        piece_owner = owner[np.unique(piece, return_index=True)[1]]
        pooling = sparse.csr_array(
            (1 / sizes[piece_owner], (piece_owner, distinct)), (len(sizes), len(firsts))
        )
        return cls(members[firsts], pooling)

    def of_admissions(self, rows: Int64s) -> "Pieces":
        pooling = self.pooling[rows]
        used = np.unique(pooling.indices)
        return Pieces(self.members[used], pooling[:, used])

    def in_runs(self, nodes: int) -> list[sparse.csr_array]:
        """`members`, cut into runs of about this many nodes."""
        firsts = np.unique(self.members.indptr[:-1] // nodes, return_index=True)[1].tolist()
        return [self.members[first:last] for first, last in zip(firsts, [*firsts[1:], None], strict=False)]


def weight_matrix(nodes: int, source: Int64s, target: Int64s, weight: Float64s) -> Float64s:
    weights = np.zeros((nodes, nodes))
    weights[source, target] = weights[target, source] = weight
    return weights


def induced_links(sets: sparse.csr_array, weights: Float64s) -> tuple[Int64s, Int64s, Float64s]:
    """The links within each row, both ways, between places in `sets.indices`.

    A column is a node, or a node plus a multiple of the number of nodes, where each fold has its own.
    """
    sizes = np.diff(sets.indptr)
    partners, first_partner = np.repeat(sizes, sizes), np.repeat(sets.indptr[:-1], sizes)
    source = np.repeat(np.arange(sets.nnz), partners)
    target = np.arange(len(source)) - np.repeat(partners.cumsum() - partners - first_partner, partners)
    node = sets.indices % len(weights)
    weight = weights[node[source], node[target]]
    return source[weight > 0], target[weight > 0], weight[weight > 0]
