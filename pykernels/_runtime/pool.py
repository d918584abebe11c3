"""Large host arrays are used again, since the system would clear each new one page by page."""

from __future__ import annotations

from collections import deque
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from pykernels._arrays import Array, DType

LEAST_SIZE = 1 << 16  # malloc keeps smaller arrays at hand
MOST_SPARE = 3  # of each size
CACHE_LINE = 64

# The leases alone hold a pool, so its spare blocks go with the last array of that size.
_pools: WeakValueDictionary[int, deque[Array]] = WeakValueDictionary()


class _Lease:
    """The base of an array and of all its views. It outlives them, and then returns the block."""

    __slots__ = ("__array_interface__", "block", "pool")

    def __init__(self, pool: deque[Array], block: Array, n: int, dtype: DType) -> None:
        self.pool, self.block = pool, block
        address = block.__array_interface__["data"][0]
        self.__array_interface__: dict[str, Any] = {
            "data": (address + -address % CACHE_LINE, False),
            "shape": (n,),
            "typestr": dtype.str,
            "version": 3,
        }

    def __del__(self) -> None:
        self.pool.append(self.block)


def pooled_array(n: int, dtype: DType) -> Array:
    """As `np.empty`."""
    if n < LEAST_SIZE:
        return np.empty(n, dtype)
    size = n * dtype.itemsize + CACHE_LINE
    pool = _pools.setdefault(size, deque(maxlen=MOST_SPARE))
    try:
        block = pool.pop()
    except IndexError:
        block = np.empty(size, np.uint8)
    return np.asarray(_Lease(pool, block, n, dtype))
