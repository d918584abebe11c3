"""Checking the arguments that several collective calls take."""

from __future__ import annotations

from operator import index
from typing import Any

from pykernels._arrays import Array, DType, numbers, scalar_type
from pykernels._runtime.partition import INDEX
from pykernels._runtime.ranks import Ranks


def check_root(root: Any, ranks: Ranks) -> int:
    if not hasattr(root, "__index__") or not 0 <= index(root) < ranks.size:
        raise ValueError(f"root must be a rank from 0 to {ranks.size - 1}, not {root!r}")
    ranks.require_same(root=index(root))
    return index(root)


def global_indices(value: Any, n: int, name: str) -> Array:
    indices = numbers(value, name)
    if indices.size and indices.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, not {indices.dtype}")
    if indices.size and not 0 <= int(indices.min()) <= int(indices.max()) < n:
        outside = indices.min() if indices.min() < 0 else indices.max()
        raise ValueError(f"{name} holds {outside}, which is outside 0 to {n - 1}")
    return indices.astype(INDEX, copy=False)


def common_type(values: Array, ranks: Ranks, name: str) -> DType:
    """The scalar type of the ranks that have any values."""
    mine = scalar_type(values.dtype, name)
    everyone = ranks.gather_all((mine, values.size > 0))
    first = next((rank for rank, (_, any_values) in enumerate(everyone) if any_values), 0)
    dtype: DType = everyone[first][0]
    if values.size and mine != dtype:
        raise ValueError(f"{name} holds {mine} here, but {dtype} on rank {first}")
    return dtype
