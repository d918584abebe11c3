"""Choosing each rank's rows of a whole matrix: equal nonzeros, and a small halo."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee

from pykernels import _core
from pykernels._arrays import Array
from pykernels._runtime.partition import INDEX, unknowns_of
from pykernels._vectors.csr import Csr

LARGE_HALO = 0.1  # ghosts for each row
WORTH_REORDERING = 0.8  # of the halo of consecutive rows
FEWEST_NODES = 16  # on a rank, for a graph to be worth partitioning


def _node_graph(A: Csr, block_size: int) -> Any:
    """An entry for each pair of nodes that an entry of A joins, and for nothing else."""
    nodes, end = A.rows // block_size, A.offsets[-1]
    arrays = np.ones(end, bool), A.columns[:end] // block_size, A.offsets[::block_size].copy()
    graph = sp.csr_array(arrays, shape=(nodes, nodes))
    graph.sum_duplicates()
    return graph


def _cut_evenly(weights: Array, parts: int) -> Array:
    """The part of each item, in order, so that the parts weigh about the same."""
    middles = np.cumsum(weights) - weights / 2
    return np.asarray(middles * parts // max(1, weights.sum()), np.int64)


def _ghosts(graph: Any, owners: Array, parts: int) -> int:
    readers = np.repeat(owners.astype(np.int32), np.diff(graph.indptr))
    crossing = np.flatnonzero(readers != owners.astype(np.int32)[graph.indices])
    return np.unique(graph.indices[crossing].astype(np.int64) * parts + readers[crossing]).size


def _metis(graph: Any, weights: Array, parts: int) -> Array | None:
    try:
        pymetis = import_module("pymetis")
    except ImportError:
        return None
    edges = sp.csr_array(graph > sp.eye_array(graph.shape[0], dtype=bool, format="csr"))
    adjacency = pymetis.CSRAdjacency(edges.indptr, edges.indices)
    return np.asarray(pymetis.part_graph(parts, adjacency, vweights=weights)[1], np.int64)


def _by_graph(graph: Any, weights: Array, parts: int) -> tuple[Array, Array]:
    """The nodes in a bandwidth-reducing order, and the owner of each node."""
    graph = sp.csr_array(graph + graph.T)
    order = reverse_cuthill_mckee(graph, symmetric_mode=True)
    owners = _metis(graph, weights, parts)
    if owners is None:
        owners = np.empty(order.size, np.int64)
        owners[order] = _cut_evenly(weights[order], parts)
    return order, owners


def choose_rows(A: Csr, parts: int, block_size: int) -> tuple[Array, Array | None]:
    """How many rows each rank gets; and all the rows, rank after rank, unless consecutive."""
    if block_size == 1 and parts > 1 and A.rows >= 6 * FEWEST_NODES * parts:
        offsets, columns = (
            A.offsets.astype(INDEX, copy=False),
            A.columns.astype(np.int32, copy=False),
        )
        block_size = _core.node_size(A._replace(offsets=offsets, columns=columns))
    weights = np.diff(A.offsets[::block_size]).astype(np.int64) + block_size
    owners, rows = _cut_evenly(weights, parts), None
    if parts > 1 and weights.size >= FEWEST_NODES * parts:
        graph = _node_graph(A, block_size)
        ghosts = _ghosts(graph, owners, parts)
        if ghosts > LARGE_HALO * weights.size:
            order, better = _by_graph(graph, weights, parts)
            if _ghosts(graph, better, parts) < WORTH_REORDERING * ghosts:
                owners, nodes = better, order[np.argsort(better[order], kind="stable")]
                rows = unknowns_of(nodes.astype(np.int64), block_size)
    return np.bincount(owners, minlength=parts) * block_size, rows
