"""dot, vdot, norm and axpy, on NumPy arrays and on Vectors."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np

from pykernels import _core
from pykernels._arrays import scalar_type
from pykernels._runtime.space import choose_space
from pykernels._vectors.kinds import as_target, as_values, overlap, spaces_of, to_buffer
from pykernels._vectors.vector import (
    Vector,
    common_space,
    euclidean_norm,
    inner,
    is_scalar,
    with_scalar,
)

Target = TypeVar("Target")


def _borrow(backend: str | None, **values: Any) -> list[Vector]:
    """Views of arrays from `as_values`, as Vectors on one back end."""
    space, vectors = choose_space(backend, spaces_of(None, *values.values())), []
    for name, array in values.items():
        if array.ndim != 1:
            raise ValueError(f"{name} must have one dimension, not shape {array.shape}")
        buffer = to_buffer(array, space, scalar_type(array.dtype, name), array.size, name)
        vectors.append(Vector._wrap(space, buffer))
    return vectors


def _inner(x: Any, y: Any, conjugate: bool, backend: str | None) -> Any:
    if not isinstance(x, Vector) and not isinstance(y, Vector):
        x, y = _borrow(backend, x=as_values(x, "x"), y=as_values(y, "y"))
    return inner(x, y, conjugate, backend)


def dot(x: Any, y: Any, *, backend: str | None = None) -> Any:
    """The sum of x * y."""
    total = _core.short_dot(x, y, False) if backend is None else None
    return _inner(x, y, conjugate=False, backend=backend) if total is None else total


def vdot(x: Any, y: Any, *, backend: str | None = None) -> Any:
    """The sum of conj(x) * y."""
    total = _core.short_dot(x, y, True) if backend is None else None
    return _inner(x, y, conjugate=True, backend=backend) if total is None else total


def norm(x: Any, *, backend: str | None = None) -> Any:
    """The Euclidean norm, free of overflow and underflow."""
    x = as_values(x, "x")
    if not isinstance(x, Vector):
        (x,) = _borrow(backend, x=x.reshape(-1) if isinstance(x, np.ndarray) else x)
    return euclidean_norm(x, backend)


def axpy(alpha: complex, x: Any, y: Target, *, backend: str | None = None) -> Target:
    """y += alpha * x, in place. Returns y."""
    if backend is None and _core.short_axpy(alpha, x, y):
        return y
    if not is_scalar(alpha):
        raise TypeError(f"alpha must be a number, not {type(alpha).__name__}")
    source = as_values(x, "x")
    target = as_target(y, with_scalar(scalar_type(source.dtype, "x"), alpha), "y")
    if not isinstance(source, Vector) and not isinstance(target, Vector):
        source, target = _borrow(backend, x=source, y=target)
    space, written = common_space(source, target, backend), target._writable()
    read = space.convert(source._buffer, written.dtype)
    if read is not written and overlap(read, written):
        read = space.copy(read)
    _core.axpy(space.call(), complex(alpha), read, written)
    if isinstance(y, np.ndarray) and written is not y:
        y[...] = space.backend.download(written)
    return y
