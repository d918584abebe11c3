"""Model problems."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import index
from typing import Any

import numpy as np
import scipy.sparse as sp

__all__ = ["poisson"]


def poisson(shape: int | Sequence[int], rows: range | None = None) -> Any:
    """The finite-difference Laplacian on a grid of 1 to 3 dimensions, as a `csr_array`.

    The diagonal is twice the dimension and each neighbour is -1, with zero boundary values. The
    unknowns are in C order, so `x.reshape(shape)` is the grid. With `rows`, only those are built.
    """
    try:
        sizes = [index(size) for size in np.atleast_1d(shape)]
    except TypeError:
        raise TypeError(f"shape must be 1 to 3 integers, not {shape!r}") from None
    if not 1 <= len(sizes) <= 3 or min(sizes) < 1:
        raise ValueError(f"shape must be 1 to 3 positive integers, not {shape!r}")
    n = math.prod(sizes)
    rows = range(n) if rows is None else rows
    if not isinstance(rows, range):
        raise TypeError(f"rows must be a range, not {type(rows).__name__}")
    if rows and not (0 <= rows[0] < n and 0 <= rows[-1] < n):
        raise ValueError(f"rows must lie in range({n}), not {rows}")

    width = 2 * len(sizes) + 1
    index_type: Any = np.int32 if max(2 * n, width * len(rows)) < 2**31 else np.int64
    row = np.arange(rows.start, rows.stop, rows.step, dtype=index_type)
    strides = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
    present = np.ones((len(rows), width), bool)
    for axis, (size, stride) in enumerate(zip(sizes, strides, strict=True)):
        position = row // stride % size
        present[:, axis], present[:, -1 - axis] = position > 0, position < size - 1
    steps = np.array([*(-stride for stride in strides), 0, *strides[::-1]], index_type)
    values = np.broadcast_to(np.where(steps == 0, width - 1.0, -1.0), present.shape)[present]
    offsets = np.zeros(len(rows) + 1, index_type)
    np.cumsum(present.sum(axis=1), out=offsets[1:])
    return sp.csr_array((values, (row[:, None] + steps)[present], offsets), shape=(len(rows), n))
