"""minres, bicgstab and gmres, with SciPy's arguments and those that `cg` adds."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from itertools import count
from operator import index
from typing import Any

import numpy as np
import scipy.sparse as sp

from pykernels._api.cg import run
from pykernels._operators.matrix import operator
from pykernels._operators.sources import Explicit, as_source
from pykernels._operators.spmv import spmv
from pykernels._result import Result, warn_unless_expected
from pykernels._solve.options import Method, Options, refuse_keywords
from pykernels._vectors.kernels import norm
from pykernels._vectors.vector import Vector
from pykernels.mpi import _assembly
from pykernels.mpi._matrix import DistributedOperator

CALLBACK_TYPES = "x", "pr_norm", "legacy"


def _shifted(A: Any, shift: float) -> Any:
    """A - shift I. With `comm`, the other ranks' A may be None."""
    if A is None or shift == 0:
        return A
    source = as_source(A, "A")
    dtype = source.dtype or np.dtype(float)
    if isinstance(source, Explicit):
        make: Any = np.eye if isinstance(source.matrix, np.ndarray) else sp.eye_array
        return source.matrix - shift * make(*source.shape, dtype=dtype)

    def product(x: Any) -> Any:
        y = spmv(A, x)
        return (
            y.to_numpy() if isinstance(y, Vector) and isinstance(x, np.ndarray) else y
        ) - shift * x

    diagonal = A.diagonal() - shift if source.has_entries and hasattr(A, "diagonal") else None
    if isinstance(A, DistributedOperator):
        return _assembly.operator(product, source.local_shape[0], dtype, diagonal=diagonal, like=A)
    backend = source.space.backend.name if source.space else None
    return operator(product, source.shape[0], dtype, diagonal=diagonal, backend=backend)


def minres(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float | None = 1e-5,
    atol: float = 0.0,
    shift: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Any], object] | None = None,
    show: bool = False,
    check: bool = False,
    backend: str | None = None,
    comm: Any = None,
    nullspace: Any = None,
    progress: bool = False,
    **unknown: Any,
) -> Result:
    """Solve (A - shift I) x = b by MINRES, for a Hermitian A and a definite M. Otherwise as `cg`.

    `check` raises `ValueError` if A or M is not Hermitian, and `show` prints the result.
    """
    if unknown:
        refuse_keywords("minres", unknown)
    options = Options(rtol, atol, maxiter, callback, progress, method=Method("minres", 0, check))
    result = run(_shifted(A, float(shift)), b, x0, options, M, backend, comm, nullspace)
    if show:
        print(result)
    warn_unless_expected(result, maxiter)
    return result


def bicgstab(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float | None = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Any], object] | None = None,
    backend: str | None = None,
    comm: Any = None,
    nullspace: Any = None,
    progress: bool = False,
    **unknown: Any,
) -> Result:
    """Solve A x = b by BiCGStab, for any square A and M. Otherwise as `cg`."""
    if unknown:
        refuse_keywords("bicgstab", unknown)
    options = Options(rtol, atol, maxiter, callback, progress, method=Method("bicgstab"))
    result = run(A, b, x0, options, M, backend, comm, nullspace)
    warn_unless_expected(result, maxiter)
    return result


def _callback_type(given: str | None, callback: Any) -> str | None:
    if given is not None and given not in CALLBACK_TYPES:
        raise ValueError(f"callback_type must be one of {', '.join(CALLBACK_TYPES)}, not {given!r}")
    if callback is not None and given is None:
        warnings.warn(
            "gmres was called without specifying `callback_type`, so it is 'legacy', as in SciPy",
            DeprecationWarning,
            stacklevel=3,
        )
    return None if callback is None else given or "legacy"


def _every(cycle: int, callback: Callable[[Any], object]) -> Callable[[Any], object]:
    made = count(1)
    return lambda x: None if next(made) % cycle else callback(x)


def _of_preconditioned_residual(
    A: Any, b: Any, M: Any, callback: Callable[[Any], object]
) -> Callable[[Any], object]:
    """SciPy has M on the left, and so reports |M r| / |b|."""
    b = b.reshape(-1) if isinstance(b, np.ndarray) else b
    return lambda x: callback(np.float64(norm(spmv(M, b - spmv(A, x))) / norm(b)))


def gmres(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float | None = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Any], object] | None = None,
    callback_type: str | None = None,
    backend: str | None = None,
    comm: Any = None,
    nullspace: Any = None,
    progress: bool = False,
    **unknown: Any,
) -> Result:
    """Solve A x = b by GMRES, for any square A and M. Otherwise as `cg`.

    It starts again after `restart` iterations, 20 by default, and `maxiter` and `info` count those
    cycles. With `callback_type="x"` the callback gets x after each cycle. With "pr_norm" it gets
    the relative residual after each iteration; "legacy" is the same, but counts iterations.
    """
    if unknown:
        refuse_keywords("gmres", unknown)
    kind, restart = _callback_type(callback_type, callback), 20 if restart is None else restart
    if not hasattr(restart, "__index__") or restart < 1:
        raise ValueError(f"restart must be an integer from 1 up, not {restart!r}")
    options = Options(rtol, atol, maxiter, callback, progress).checked()
    restart = min(index(restart), 2**30 if comm is not None else max(1, as_source(A, "A").shape[0]))
    cycle = 1 if kind == "legacy" else restart
    gets_residual, watch = kind in ("pr_norm", "legacy"), callback
    if callback and kind == "x":
        watch = _every(cycle, callback)
    elif callback and not isinstance(M, str | None) and not isinstance(A, DistributedOperator):
        gets_residual, watch = (
            False,
            _of_preconditioned_residual(
                A, np.asarray(b) if isinstance(b, list) else b, M, callback
            ),
        )
    options = options._replace(
        maxiter=options.maxiter and options.maxiter * cycle,
        callback=watch,
        callback_gets_residual=gets_residual,
        method=Method("gmres", restart),
    )
    result = run(A, b, x0, options, M, backend, comm, nullspace)
    if callback and kind == "x" and result.iterations % cycle:
        callback(result.x.copy() if hasattr(result.x, "copy") else result.x)
    warn_unless_expected(result, maxiter)
    return Result(result.x, result._fields_copy() | {"_cycle": cycle})
