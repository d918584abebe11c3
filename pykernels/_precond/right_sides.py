"""A factor applied to any kind of right-hand side."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from pykernels._arrays import Array, complex_like, plain, promote, scalar_type
from pykernels._operators.foreign_sparse import as_scipy
from pykernels._operators.sources import Explicit, Source
from pykernels._operators.spmv import spmv
from pykernels._runtime.space import named_space
from pykernels._vectors.kinds import array_like, as_values, on_host
from pykernels._vectors.vector import Vector, copy_in

BLOCK = 1 << 22  # entries of a sparse b that are made dense at a time


def as_right_side(b: Any) -> Any:
    """A SciPy sparse matrix of two dimensions, or else as `as_values`."""
    converted = None if type(b) is np.ndarray else as_scipy(b, "b")
    b = b if converted is None else converted
    if hasattr(b, "tocsr") and b.ndim == 1:
        return b.toarray()
    return b if sp.issparse(b) else as_values(b, "b")


def require_rows(b: Any, n: int) -> None:
    if len(b.shape) not in (1, 2) or b.shape[0] != n:
        raise ValueError(f"b must have shape ({n},) or ({n}, k), not {b.shape}")


def apply_inverse(inverse: Source, b: Any, *, conjugate: bool) -> Any:
    """With `conjugate`, the inverse's entries are conjugated."""
    conjugate = conjugate and inverse.dtype is not None and inverse.dtype.kind == "c"
    if inverse.partition:  # `spmv` makes the ranks agree about b
        return _apply_to_dense(inverse, b, conjugate)
    b = as_right_side(b)
    require_rows(b, inverse.shape[0])
    return (_apply_to_sparse if sp.issparse(b) else _apply_to_dense)(inverse, b, conjugate)


def _conjugated(x: Any) -> Any:
    if isinstance(x, Vector):
        return Vector._wrap(x._space, copy_in(x._space, x.to_numpy().conj()))
    return array_like(as_values(x, "b"), on_host(x, "b").conj())


def _apply_to_dense(inverse: Source, b: Any, conjugate: bool) -> Any:
    if conjugate:
        return _conjugated(spmv(inverse, _conjugated(b)))
    is_real = inverse.dtype is not None and inverse.dtype.kind == "f" and not inverse.partition
    if is_real and isinstance(b, np.ndarray) and b.dtype.kind == "c":
        return _apply_to_parts(inverse, b)
    return spmv(inverse, b)


def _apply_to_parts(inverse: Source, b: Array) -> Array:
    """The real and imaginary parts are columns of their own, so no complex factor is made."""
    columns = plain(b[:, None] if b.ndim == 1 else b, scalar_type(b.dtype, "b"))
    x = np.ascontiguousarray(spmv(inverse, columns.view(columns.real.dtype)))
    return x.view(complex_like(x.dtype)).reshape(b.shape)


def _apply_to_sparse(inverse: Source, b: Any, conjugate: bool) -> Any:
    given = Explicit(b, "b")
    dtype, (n, count) = promote(inverse.dtype, given.dtype), b.shape
    columns = given.csr(given.dtype, named_space(None))[0].to_scipy().tocsc()
    width = max(BLOCK // max(n, 1), 8)
    blocks = [
        sp.csc_array(_apply_to_dense(inverse, columns[:, k : k + width].toarray(), conjugate))
        for k in range(0, count, width)
    ]
    x = sp.hstack(blocks, format="csc") if blocks else sp.csc_array(b.shape, dtype=dtype)
    return sp.csc_matrix(x) if sp.isspmatrix(b) else sp.csc_array(x)
