"""A partition that the caller gives, as each rank's own rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from pykernels._arrays import Array
from pykernels._runtime.partition import INDEX, Partition, Route, unknowns_of
from pykernels._runtime.ranks import Ranks
from pykernels.mpi._arguments import global_indices


def row_numbers(value: Any, n: int, name: str) -> Array:
    rows = global_indices(value, n, name)
    if rows.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not shape {rows.shape}")
    return rows


def _require_one_owner(ranks: Ranks, owned: Array, n: int) -> None:
    """Each rank checks an equal stretch of the numbers."""
    starts = np.array([n * rank // ranks.size for rank in range(ranks.size + 1)], INDEX)
    route, first = Route(ranks, starts, owned), starts[ranks.rank]
    owners = route.forward(np.full(owned.size, ranks.rank))
    rows, counts = np.unique(route.local, return_counts=True)
    for row in rows[counts > 1][:1]:
        one, other = owners[route.local == row][:2]
        whom = f"twice by rank {one}" if one == other else f"by both rank {one} and rank {other}"
        raise ValueError(f"row {first + row} is owned {whom}")
    ranks.raise_if_any_failed()  # a row that is owned twice often explains one that is not
    if rows.size < starts[ranks.rank + 1] - first:
        missing = np.count_nonzero(rows == np.arange(rows.size))
        raise ValueError(f"row {first + missing} is owned by no rank")


def partition_of(ranks: Ranks, owned: Array, n: int, block_size: int) -> Partition:
    """Collective."""
    _require_one_owner(ranks, owned, n)
    nodes = owned[::block_size] // block_size
    if block_size > 1 and not np.array_equal(owned, unknowns_of(nodes, block_size)):
        raise ValueError(f"owned must list each node's {block_size} rows together, and in order")
    consecutive = Partition(ranks, owned.size)
    if all(ranks.gather_all(np.array_equal(owned, consecutive.rows))):
        return consecutive
    return Partition(ranks, owned.size, owned.copy())
