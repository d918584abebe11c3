"""dot, vdot, norm and axpy, on NumPy arrays and on Vectors."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np

from pykernels import _core
from pykernels._arrays import Array, DType, numbers, scalar_type
from pykernels._kinds import as_values
from pykernels._space import Space, choose_space
from pykernels._vector import (
    Vector,
    common_space,
    inner,
    is_scalar,
    length,
    real_scalar,
    with_scalar,
)

Target = TypeVar("Target", Array, Vector)


def _borrow(value: Any, space: Space, name: str) -> Vector:
    array = numbers(value, name)
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not shape {array.shape}")
    return Vector._wrap(space, space.backend.upload(array, scalar_type(array.dtype, name)))


def _inner(x: Any, y: Any, conjugate: bool, backend: str | None) -> Any:
    if not isinstance(x, Vector) and not isinstance(y, Vector):
        space = choose_space(backend, [])
        x, y = _borrow(x, space, "x"), _borrow(y, space, "y")
    return inner(x, y, conjugate, backend)


def dot(x: Any, y: Any, *, backend: str | None = None) -> Any:
    """The sum of x * y."""
    total = _core.short_dot(x, y, False) if backend is None else None
    return _inner(x, y, False, backend) if total is None else total


def vdot(x: Any, y: Any, *, backend: str | None = None) -> Any:
    """The sum of conj(x) * y."""
    total = _core.short_dot(x, y, True) if backend is None else None
    return _inner(x, y, True, backend) if total is None else total


def norm(x: Any, *, backend: str | None = None) -> Any:
    """The Euclidean norm, free of overflow and underflow."""
    if isinstance(x, Vector):
        return length(x, backend)
    space = choose_space(backend, [])
    buffer = _borrow(numbers(x, "x").reshape(-1), space, "x")._buffer
    return real_scalar(_core.norm(space.call(), buffer), buffer.dtype)


def require_target(out: Any, dtype: DType, name: str) -> None:
    if not isinstance(out, np.ndarray | Vector):
        raise TypeError(f"{name} is written in place, so it cannot be a {type(out).__name__}")
    if out.dtype.char not in ("FD" if dtype.kind == "c" else "fdFD"):
        raise TypeError(f"{name} is written in place, but its {out.dtype} cannot hold {dtype}")
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise ValueError(f"{name} is written in place, but it is read-only")


def axpy(alpha: complex, x: Any, y: Target, *, backend: str | None = None) -> Target:
    """y += alpha * x, in place. Returns y."""
    if backend is None and _core.short_axpy(alpha, x, y):
        return y
    if not is_scalar(alpha):
        raise TypeError(f"alpha must be a number, not {type(alpha).__name__}")
    x = as_values(x, "x")
    require_target(y, with_scalar(scalar_type(x.dtype, "x"), alpha), "y")
    target: Any
    if isinstance(x, Vector) or isinstance(y, Vector):
        source, target = x, y
    else:
        space = choose_space(backend, [])
        source = _borrow(x.copy() if np.may_share_memory(x, y) else x, space, "x")
        target = _borrow(y, space, "y")
    space = common_space(source, target, backend)
    written = target._buffer
    _core.axpy(space.call(), complex(alpha), space.convert(source._buffer, written.dtype), written)
    if isinstance(y, np.ndarray) and written is not y:
        y[...] = space.backend.download(written)
    return y
