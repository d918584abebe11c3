"""The product of a matrix and one or several vectors."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from pykernels import _core
from pykernels._arrays import numbers, promote, scalar_type
from pykernels._kernels import require_target
from pykernels._kinds import as_values, space_of, to_buffer, wrapper_like
from pykernels._ranks import ALONE
from pykernels._sources import Source, as_source
from pykernels._space import Operation, choose_space
from pykernels._vector import Vector, refuse


class _Product:
    """Checks the arguments; then `run` multiplies."""

    def __init__(self, A: Source, x: Any, out: Any, backend: str | None) -> None:
        self.A, self.x, self.out = A, as_values(x, "x"), out
        self.space = choose_space(backend, (A.space, space_of(self.x), space_of(out)))
        self.space.require_partition(A.space.partition if A.space else None)
        self.dtype = promote(A.dtype, scalar_type(self.x.dtype, "x"))
        self.rows, self.cols = A.local_shape
        given = _local_shape(self.x)
        if len(given) not in (1, 2) or given[0] != self.cols:
            raise ValueError(f"A takes {self.cols} entries, so x cannot have shape {given}")
        self.shape = (self.rows, *given[1:])
        if out is not None:
            require_target(out, self.dtype, "out")
            if isinstance(out, Vector) != isinstance(self.x, Vector):
                refuse("x and out must both be Vectors, or both arrays")
            if _local_shape(out) != self.shape:
                raise ValueError(f"out must have shape {self.shape}, not {_local_shape(out)}")
        self.wrap = wrapper_like(self.x, self.space)
        self.handle = A.native(self.space, self.dtype, self.wrap)

    def run(self) -> Any:
        x, out, space = self.x, self.out, self.space
        if x.ndim == 1 and self._can_write_directly():
            self._multiply(x, out._buffer if isinstance(out, Vector) else out)
            return out
        spread = space.partition is not None and out is None
        wrap = partial(Vector._wrap, space) if spread else self.wrap
        result = wrap(self._multiply(x)) if x.ndim == 1 else self._multiply_columns()
        if out is None:
            return result
        if isinstance(out, Vector):
            space.map(Operation.COPY, space.convert(result._buffer, out.dtype), 0j, out._buffer)
        else:
            out[...] = result
        return out

    def _multiply(self, x: Any, y: Any = None) -> Any:
        space, dtype = self.space, self.dtype
        y = space.backend.empty(self.rows, dtype) if y is None else y
        _core.multiply(space.call(), self.handle, to_buffer(x, space, dtype, self.cols, "x"), y)
        return y

    def _multiply_columns(self) -> Any:
        if self.A.matmat:
            result = numbers(self.A.matmat(self.x.astype(self.dtype)), "the result of matmat")
            if result.shape != self.shape:
                raise ValueError(f"matmat must return shape {self.shape}, not {result.shape}")
            return result
        result = np.empty(self.shape, self.dtype, order="F")
        for k in range(self.shape[1]):
            result[:, k] = self.wrap(self._multiply(self.x[:, k]))
        return result

    def _can_write_directly(self) -> bool:
        """A borrowed matrix may itself overlap `out`."""
        out = self.out
        if out is None or out.dtype != self.dtype or not self.A.reused:
            return False
        if isinstance(out, Vector):
            return out._buffer is not self.x._buffer
        is_plain = type(out) is np.ndarray and out.flags.carray
        return self.space.backend.on_host and is_plain and not np.may_share_memory(out, self.x)


def _local_shape(values: Any) -> tuple[int, ...]:
    return (values._buffer.size,) if isinstance(values, Vector) else tuple(values.shape)


def spmv(A: Any, x: Any, out: Any = None, *, backend: str | None = None) -> Any:
    """A @ x, into `out` if it is given. x has shape (n,) or (n, k)."""
    source = as_source(A, "A")
    ranks = source.space.ranks if source.space else ALONE
    with ranks.together():
        product = _Product(source, x, out, backend)
        if not ranks.meet(product.dtype.num + 32 * sum(product.shape[1:])):
            ranks.require_same(dtype=product.dtype, columns=product.shape[1:])
            ranks.meet()
        return product.run()
