"""The product of a matrix and one or several vectors."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from pykernels import _core
from pykernels._arrays import Array, promote, scalar_type
from pykernels._operators.sources import Source, as_source
from pykernels._runtime.space import Operation, choose_space
from pykernels._vectors.kinds import (
    array_like,
    as_target,
    as_values,
    on_host,
    overlap,
    spaces_of,
    to_buffer,
    wrapper_like,
)
from pykernels._vectors.vector import Vector, refuse


class _Product:
    """Checks the arguments; then `run` multiplies."""

    def __init__(self, A: Source, x: Any, out: Any, backend: str | None) -> None:
        self.A, self.x = A, as_values(x, "x")
        self.dtype = promote(A.dtype, scalar_type(self.x.dtype, "x"))
        self.given_out, self.out = out, None if out is None else as_target(out, self.dtype, "out")
        self.space = choose_space(backend, spaces_of(A.space, self.x, self.out))
        self.space.require_partition(A.partition)
        self.rows, self.cols = A.local_shape
        given = _local_shape(self.x)
        if len(given) not in (1, 2) or given[0] != self.cols:
            raise ValueError(f"A takes {self.cols} entries, so x cannot have shape {given}")
        self.shape = (self.rows, *given[1:])
        if out is not None:
            if isinstance(out, Vector) != isinstance(self.x, Vector):
                refuse("x and out must both be Vectors, or both arrays")
            if _local_shape(self.out) != self.shape:
                raise ValueError(f"out must have shape {self.shape}, not {_local_shape(self.out)}")
        self.wrap = wrapper_like(self.x, self.space)
        self.handle = A.native(self.space, self.dtype, self.wrap)

    def run(self) -> Any:
        x, out, space = self.x, self.out, self.space
        if x.ndim == 2:
            return self._run_columns()
        if out is None:
            spread = space.partition is not None
            return (partial(Vector._wrap, space) if spread else self.wrap)(self._multiply(x))
        target = self._target()
        if target is None:
            out[...] = space.backend.download(self._multiply(x))
        else:
            self._multiply(x, target)
        return self.given_out

    def _target(self) -> Any:
        """The buffer that `out` is, if it is one."""
        out: Any = self.out
        if not isinstance(out, np.ndarray):
            return out._writable() if isinstance(out, Vector) else out.target()
        is_plain = type(out) is np.ndarray and out.flags.carray and out.dtype == self.dtype
        return out if is_plain and self.space.backend.keeps_on_host(self.dtype) else None

    def _multiply(self, x: Any, target: Any = None) -> Any:
        space, dtype = self.space, self.dtype
        buffer = to_buffer(x, space, dtype, self.cols, "x")
        # A borrowed matrix may itself overlap the target.
        direct = target is not None and target.dtype == dtype and self.A.reused
        y = (
            target
            if direct and not overlap(buffer, target)
            else space.backend.empty(self.rows, dtype)
        )
        _core.multiply(space.call(), self.handle, buffer, y)
        if target is not None and y is not target:
            space.map(Operation.COPY, space.convert(y, target.dtype), 0j, target)
        return y

    def _multiply_columns(self, x: Array) -> Array:
        given, y = np.require(x, self.dtype, ["C", "A", "E"]), np.empty(self.shape, self.dtype)
        _core.multiply_columns(
            self.space.call(), self.handle, x.shape[1], given.reshape(-1), y.reshape(-1)
        )
        return y

    def _multiply_multivectors(self, x: Array) -> Array:
        """In a multivector, each real of a row is followed by that of the other columns."""
        backend, (n, count), width = self.space.backend, x.shape, _core.WIDTH
        multivectors, real = -(-count // width), np.finfo(self.dtype).dtype
        packed = np.zeros((multivectors, n, self.dtype.itemsize // real.itemsize, width), real)
        for k, multivector in enumerate(packed):
            columns = x[:, k * width : k * width + width]
            multivector[:, 0, : columns.shape[1]] = columns.real
            if columns.dtype.kind == "c":
                multivector[:, 1, : columns.shape[1]] = columns.imag
        y = backend.empty(multivectors * n * width, self.dtype)
        given = backend.upload(packed.reshape(-1).view(self.dtype), self.dtype)
        _core.multiply_multivectors(self.space.call(), self.handle, multivectors, given, y)
        by_rows = backend.download(y).view(real).reshape(packed.shape).transpose(1, 0, 3, 2)
        result = np.ascontiguousarray(by_rows).view(self.dtype).reshape(n, multivectors * width)
        return np.ascontiguousarray(result[:, :count])

    def _run_columns(self) -> Any:
        """Through the host, a column at a time."""
        x = self.x if isinstance(self.x, np.ndarray) else self.x.to_numpy()
        if self.A.matmat:
            result = on_host(
                self.A.matmat(array_like(self.x, x.astype(self.dtype))), "matmat's result"
            )
            if result.shape != self.shape:
                raise ValueError(f"matmat must return shape {self.shape}, not {result.shape}")
        elif self.A.prefers_multivectors and self.shape[1] > 2:
            as_they_lie = _core.multiplies_columns(self.handle)
            result = (self._multiply_columns if as_they_lie else self._multiply_multivectors)(x)
        else:
            result = np.empty(self.shape, self.dtype, order="F")
            for k in range(self.shape[1]):
                result[:, k] = self.space.backend.download(self._multiply(x[:, k]))
        if self.out is None:
            return array_like(self.x, result)
        self.given_out[...] = array_like(self.out, result)
        return self.given_out


def _local_shape(values: Any) -> tuple[int, ...]:
    return (values._values.size,) if isinstance(values, Vector) else tuple(values.shape)


def spmv(A: Any, x: Any, out: Any = None, *, backend: str | None = None) -> Any:
    """A @ x, into `out` if it is given. x has shape (n,) or (n, k)."""
    source = as_source(A, "A")
    ranks = source.ranks
    with ranks.together():
        product = _Product(source, x, out, backend)
        if not ranks.all_equal(product.dtype.num + 32 * sum(product.shape[1:])):
            ranks.require_same(dtype=product.dtype, columns=product.shape[1:])
            ranks.raise_if_any_failed()
        return product.run()
