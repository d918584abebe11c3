"""spsolve, splu and factorized, as SciPy has them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.sparse as sp

from pykernels._arrays import FLOAT32, DType, plain, scalar_type
from pykernels._errors import SingularError
from pykernels._operators.copy import as_explicit
from pykernels._operators.sources import Explicit
from pykernels._precond.factors import LU, factor
from pykernels._precond.right_sides import as_right_side, require_rows
from pykernels._runtime.space import named_space


def _as_matrix(A: Any) -> Explicit:
    given = as_explicit(A, "A", ": use pykernels.solve")
    if given.shape[0] != given.shape[1]:
        raise ValueError(f"A must be square, not of shape {given.shape}")
    return given


def _as_sparse(A: Explicit, dtype: DType) -> Any:
    """As in SciPy, the zeros of a dense array are left out."""
    return A.csr(dtype, named_space(None))[0].to_scipy()


def _as_columns(b: Any, dtype: DType) -> Any:
    """On the host. A single column is dense, and has one dimension."""
    if sp.issparse(b):
        b = _as_sparse(Explicit(b, "b"), dtype)
        return b.toarray()[:, 0] if b.shape[1] == 1 else b
    b = plain(b if isinstance(b, np.ndarray) else b.to_numpy(), dtype)
    return b[:, 0] if b.shape[1:] == (1,) else b


@contextmanager
def _failing_as_scipy() -> Iterator[None]:
    try:
        yield
    except np.linalg.LinAlgError as error:
        raise SingularError(*error.args) from None


def spsolve(A: Any, b: Any, permc_spec: str | None = None, use_umfpack: bool = True) -> Any:
    """The x of A x = b, by whichever factor suits A. As `scipy.sparse.linalg.spsolve`.

    One column gives an array of one dimension, and several sparse columns a sparse x.
    `permc_spec` and `use_umfpack` have no effect. A singular A raises `numpy.linalg.LinAlgError`.
    """
    given, columns = _as_matrix(A), as_right_side(b)
    require_rows(columns, given.shape[0])
    of_A = np.promote_types(given.matrix.dtype, FLOAT32)
    dtype = scalar_type(np.promote_types(of_A, columns.dtype), "b")
    with _failing_as_scipy():
        F = factor(_as_sparse(given, dtype if of_A.kind == "c" else np.finfo(dtype).dtype))
    x = F.solve(_as_columns(columns, dtype))
    if isinstance(x, np.ndarray):
        return x
    if A is given.matrix and getattr(A, "format", None) in ("csr", "csc"):
        x = type(A)(x)
    is_pydata = hasattr(b, "fill_value")
    return type(b).from_scipy_sparse(x) if is_pydata else x


def splu(
    A: Any,
    permc_spec: str | None = None,
    diag_pivot_thresh: float | None = None,
    relax: int | None = None,
    panel_size: int | None = None,
    options: Mapping[str, Any] | None = None,
) -> LU:
    """The `LU` of A. As `scipy.sparse.linalg.splu`, but its other arguments have no effect."""
    given = _as_matrix(A)
    with _failing_as_scipy():
        F = LU(_as_sparse(given, given.dtype))
    order = dict(options or {}).get("ColPerm", permc_spec)
    F._is_taken_for_unordered = str(order).upper() in ("NATURAL", "0")
    return F


def factorized(A: Any) -> Callable[..., Any]:
    """A function from b to x, by whichever factor suits A. As `scipy.sparse.linalg.factorized`."""
    given = _as_matrix(A)
    with _failing_as_scipy():
        return factor(_as_sparse(given, given.dtype)).solve
