"""Spreading a matrix that one rank holds whole."""

from __future__ import annotations

from typing import Any

import numpy as np

from pykernels._runtime.partition import INDEX, Partition, join, split
from pykernels._vectors.csr import Csr
from pykernels.mpi._arguments import check_root
from pykernels.mpi._assembly import Placement
from pykernels.mpi._graph import choose_rows
from pykernels.mpi._matrix import DistributedMatrix, DistributedOperator


def distribute(
    A: Any,
    *,
    root: int = 0,
    comm: Any = None,
    backend: str | None = None,
    block_size: int = 1,
    like: DistributedOperator | None = None,
) -> DistributedMatrix:
    """Spread the root's `A` over the ranks, with equal nonzeros and a small halo."""
    place = Placement(comm, backend, block_size, like)
    ranks = place.ranks
    with ranks.together():
        root = check_root(root, ranks)
        whole = Csr(0, 0, np.zeros(1, INDEX), np.empty(0, np.int32), np.empty(0))
        if ranks.rank == root:
            whole = place.sparse(A, "A")
            if whole.rows != whole.cols:
                raise ValueError(f"A must be square, not of shape {(whole.rows, whole.cols)}")
            place.check_size(whole.rows)

        def deal(array: Any, counts: Any) -> Any:
            dtype = ranks.broadcast(array.dtype, root)
            parts = split(array, dict(enumerate(counts))) if ranks.rank == root else {}
            return join(ranks.exchange(parts, dtype), dtype)

        if place.like:
            partition, sizes, order = place.like, np.diff(place.like.starts), None
            if not partition.is_consecutive:
                order = join(ranks.exchange({root: partition.rows}, INDEX), INDEX)
        else:
            sizes, order = choose_rows(whole, ranks.size, place.block_size)
            sizes, reordered = ranks.broadcast((sizes, order is not None), root)
            rows = (
                deal(np.empty(0, INDEX) if order is None else order, sizes) if reordered else None
            )
            partition = Partition(ranks, int(sizes[ranks.rank]), rows)

        if order is not None and ranks.rank == root:
            whole = _permuted(whole, order)
        entries: Any = np.diff(whole.offsets[partition.starts]) if ranks.rank == root else []
        offsets = np.append(0, np.cumsum(deal(np.diff(whole.offsets), sizes), dtype=INDEX))
        columns, values = deal(whole.columns, entries), deal(whole.values, entries)
        del whole
        local = Csr(partition.local_size, partition.size, offsets, columns, values)
        return place.finish(local, partition)


def _permuted(A: Csr, order: Any) -> Csr:
    position = np.empty(A.rows, A.columns.dtype)
    position[order] = np.arange(A.rows)
    rows = A.to_scipy()[order]
    return Csr(A.rows, A.cols, rows.indptr, position[rows.indices], rows.data)
