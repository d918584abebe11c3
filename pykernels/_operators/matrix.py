"""Matrix, and matrix-free operators."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from operator import index
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy import LowLevelCallable
from scipy.sparse.linalg import LinearOperator

from pykernels import _core
from pykernels._arrays import Array, complex_like, require_finite, scalar_type
from pykernels._operators.compiled import Compiled
from pykernels._operators.copy import Copy, as_explicit
from pykernels._operators.sources import Function, Source, as_source
from pykernels._operators.spmv import spmv
from pykernels._runtime.space import Space, choose_space
from pykernels._vectors.kinds import on_host
from pykernels._vectors.vector import Vector, copy_in, is_scalar


def _without_namespace(state: dict[str, Any]) -> dict[str, Any]:
    """SciPy 1.18 added `_xp`. A pickle that leaves it out opens under any SciPy."""
    return {name: part for name, part in state.items() if name != "_xp"}


class Operator(LinearOperator):
    """What matrices and preconditioners share. SciPy's solvers take one as it is."""

    def __init__(self, source: Source) -> None:
        super().__init__(source.dtype, source.shape)  # type: ignore[call-arg]
        self._source = source

    def matvec(self, x: Any) -> Any:
        return spmv(self, x)

    _matvec = _matmat = matvec

    def dot(self, x: Any) -> Any:
        return super().dot(x) if is_scalar(x) or isinstance(x, LinearOperator) else self.matvec(x)

    @property
    def backend(self) -> str | None:
        """The back end that it lives on, if it is tied to one."""
        return self._source.space.backend.name if self._source.space else None

    def vector(self, array: Any) -> Vector:
        """A copy of the array, as a Vector that this can multiply."""
        space = choose_space(None, [self._source.space])
        return Vector._wrap(space, copy_in(space, array))

    def __getstate__(self) -> dict[str, Any]:
        return _without_namespace(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__init__(state["dtype"], state["shape"])  # type: ignore[call-arg]
        vars(self).update(_without_namespace(state))


class Matrix(Operator):
    """An immutable copy of a sparse or dense matrix, laid out for speed on a back end."""

    _source: Copy

    def __init__(self, A: Any, backend: str | None = None) -> None:
        given = as_source(A, "A")
        if isinstance(given, Copy):
            backend = backend or given.space.backend.name
        space = choose_space(backend, [] if backend else [given.space])
        super().__init__(Copy.of(as_explicit(A, "A"), space))
        self._source.native(self._source.space, self.dtype)

    def dot(self, x: Any) -> Any:
        """The product in a user's loop skips the checks that it cannot fail."""
        space, dtype, (rows, cols) = self._source.space, self.dtype, self.shape
        given = x._buffer if type(x) is Vector and x._space is space else None
        if given is None or given.dtype is not dtype or given.size != cols:
            return super().dot(x)
        y = space.backend.temporary(rows, dtype)
        _core.multiply(space.call(), self._source.native(space, dtype), given, y)
        return Vector._wrap(space, y)

    def __matmul__(self, x: Any) -> Any:
        return self.dot(x) if type(x) is Vector else super().__matmul__(x)

    @property
    def nnz(self) -> int:
        """The entries stored."""
        return int(self._source.own.matrix.size)

    def diagonal(self) -> Array:
        return np.array(self._source.own.matrix.diagonal())

    def to_scipy(self) -> Any:
        """A copy, as a `csr_array`."""
        return sp.csr_array(self._source.own.matrix, copy=True)

    @cached_property
    def _transposed(self) -> Matrix:
        return Matrix(self._source.own.matrix.T, self.backend)

    @cached_property
    def _conjugated(self) -> Matrix:
        return Matrix(self._source.own.matrix.conj().T, self.backend)

    def _transpose(self) -> Matrix:
        return self._transposed

    def _adjoint(self) -> Matrix:
        return self._conjugated if self.dtype.kind == "c" else self._transposed

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: part for name, part in state.items() if not isinstance(part, Matrix)}

    def __repr__(self) -> str:
        rows, cols = self.shape
        return f"<{rows} x {cols} Matrix of {self.dtype}, {self.nnz} entries, on {self.backend}>"


def function_source(
    matvec: Callable[[Any], Any] | LowLevelCallable,
    n: int,
    dtype: Any,
    diagonal: Any,
    space: Space | None,
) -> Function:
    if not (callable(matvec) or isinstance(matvec, LowLevelCallable)):
        raise TypeError(f"matvec must be a function, not {type(matvec).__name__}")
    if not hasattr(n, "__index__") or index(n) < 0:
        raise ValueError(f"n must be the number of rows, not {n!r}")
    dtype = scalar_type(np.dtype(dtype), "the operator")
    if diagonal is not None:
        diagonal = np.array(on_host(diagonal, "diagonal"))
        if diagonal.shape != (n,):
            raise ValueError(f"diagonal must have shape ({n},), not {diagonal.shape}")
        require_finite(diagonal, "diagonal")
    if isinstance(matvec, LowLevelCallable):
        return Compiled(matvec, index(n), dtype, diagonal, space)
    dtype = complex_like(dtype) if diagonal is not None and diagonal.dtype.kind == "c" else dtype
    shape = index(n), index(n)
    return Function(matvec, shape, dtype, "the operator", diagonal=diagonal, space=space)


def operator(
    matvec: Callable[[Any], Any] | LowLevelCallable,
    n: int,
    dtype: Any,
    *,
    matmat: Callable[[Any], Any] | None = None,
    diagonal: Any = None,
    backend: str | None = None,
) -> Operator:
    """A matrix-free n x n `A` or `M`. With its `diagonal`, M="jacobi" works for it.

    A compiled `matvec` is void (int64_t begin, int64_t end, const T *x, T *y, void *data), and
    sets those rows of y. Every thread calls it, without the GIL.
    """
    if matmat is not None and not callable(matmat):
        raise TypeError(f"matmat must be a function, not {type(matmat).__name__}")
    space = None if backend is None else choose_space(backend, [])
    source = function_source(matvec, n, dtype, diagonal, space)
    source.matmat = matmat
    return Operator(source)
