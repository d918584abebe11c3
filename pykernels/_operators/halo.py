"""The messages and the border rows that make one rank's block a distributed operator."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import scipy.sparse as sp

from pykernels import _core
from pykernels._arrays import Array, DType
from pykernels._runtime.partition import INDEX, Route, split
from pykernels._runtime.space import Space
from pykernels._vectors.csr import Csr, for_c


def select(csr: Csr, chosen: Array, columns: Array, width: int) -> Any:
    """The chosen entries, on new columns."""
    offsets = np.concatenate([[0], np.cumsum(chosen, dtype=INDEX)])[csr.offsets]
    block = sp.csr_array((csr.values[chosen], columns, offsets), shape=(csr.rows, width))
    if max(block.nnz, width, csr.rows) < 2**31:
        block.indices, block.indptr = block.indices.astype(np.int32), block.indptr.astype(np.int32)
    block.sort_indices()
    return block


def border_of(outer: Any) -> tuple[Array, Any]:
    """The rows that have any entries, and those rows alone."""
    rows = np.flatnonzero(np.diff(outer.indptr)).astype(np.int32)
    return rows, outer[rows]


def couple(
    space: Space, dtype: DType, owned: object, halo: Route, border: Array, inner: Any, outer: Any
) -> object:
    """`halo` is the route of the columns of `outer`."""
    direct = not space.backend.on_host and halo.ranks.gpu_aware

    @cache
    def plan(width: int) -> tuple[Any, Any, Any]:
        """The two buffers for `width` columns, and the functions that exchange them."""
        sent, received = (
            {rank: width * count for rank, count in counts.items()}
            for counts in (halo.arrivals, halo.counts)
        )
        outgoing, ghosts = (
            space.backend.message_buffer(sum(counts.values()), dtype, direct)
            for counts in (sent, received)
        )
        return outgoing, ghosts, halo.ranks.plan(split(outgoing, sent), split(ghosts, received))

    outgoing, ghosts, (start, finish) = plan(1)
    hooks = start, finish, plan
    send_rows, blocks = halo.local.astype(np.int32), (for_c(inner, dtype), for_c(outer, dtype))
    return _core.distributed(
        space.alone().call(), owned, send_rows, outgoing, border, *blocks, ghosts, hooks
    )
