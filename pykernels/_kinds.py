"""The caller's vectors, of any kind, into buffers and back."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from pykernels._arrays import DType, numbers
from pykernels._space import Space
from pykernels._vector import Vector

Wrap: TypeAlias = Callable[[Any], Any]


def as_values(value: Any, name: str) -> Any:
    """Something with `shape` and `dtype`: a Vector as it is, all else as a NumPy array."""
    return value if isinstance(value, Vector) else numbers(value, name)


def space_of(values: Any) -> Space | None:
    return values._space if isinstance(values, Vector) else None


def to_buffer(values: Any, space: Space, dtype: DType, n: int, name: str) -> Any:
    """Values of shape (n,) or (n, 1) as a buffer, which may share their memory."""
    if isinstance(values, Vector) and values._buffer.size == n:
        return space.convert(values._buffer, dtype)
    if values.shape != (n,) and values.shape != (n, 1):
        raise ValueError(f"{name} must have shape ({n},) or ({n}, 1), not {values.shape}")
    return space.backend.upload(values if values.ndim == 1 else values[:, 0], dtype)


def wrapper_like(values: Any, space: Space) -> Wrap:
    """Makes a buffer into the kind that `values` is."""
    return partial(Vector._wrap, space) if isinstance(values, Vector) else space.backend.download
