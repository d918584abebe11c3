"""cg and solve."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from pykernels._errors import ConvergenceError
from pykernels._result import Result, warn_if_doubtful, warn_unless_expected
from pykernels._solve.once import solve_once
from pykernels._solve.options import Method, Options, refuse_keywords
from pykernels.mpi._shortcut import solve_on


def run(
    A: Any, b: Any, x0: Any, options: Options, M: Any, backend: Any, comm: Any, nullspace: Any
) -> Result:
    """A call that promises an answer takes several columns, and the others take one."""
    solver = solve_once if comm is None else partial(solve_on, comm)
    flat = not options.promises_answer
    return solver(A, b, x0, options, M=M, backend=backend, nullspace=nullspace, flat=flat)


def cg(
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
    """Solve A x = b by conjugate gradients, for a Hermitian definite A.

    Takes the arguments of `scipy.sparse.linalg.cg`, and returns a `Result`, which unpacks as
    `x, info`. It has converged only if the recomputed `norm(b - A x)` is at most
    `max(rtol * norm(b), atol)`, and it goes on while heavy rows hide the residual of the rest.
    Any other end warns with the cause, unless it came from the caller's `maxiter` or `callback`.

    `M` approximates the inverse of A: a name such as "jacobi", or anything that A may be.
    `nullspace`, "constant", "components" or an array of columns, is projected out of b and x.
    With `comm`, rank 0's system is spread over the ranks, and each gets the whole x.
    """
    if unknown:
        refuse_keywords("cg", unknown)
    options = Options(rtol, atol, maxiter, callback, progress)
    result = run(A, b, x0, options, M, backend, comm, nullspace)
    warn_unless_expected(result, maxiter)
    return result


def solve(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float | None = None,
    atol: float = 0.0,
    maxiter: int | None = None,
    method: str = "auto",
    M: Any = "auto",
    callback: Callable[[Any], object] | None = None,
    backend: str | None = None,
    comm: Any = None,
    nullspace: Any = None,
    progress: bool = False,
    **unknown: Any,
) -> Any:
    """The x of A x = b, in the shape of b, or `ConvergenceError`.

    A may be any square matrix. The arguments are those of `cg`, but b may have several columns, and
    `method` may name "cg", "minres", "bicgstab" or "gmres".
    `rtol` is 1e-8 by default, or 1e-5 in single precision. The residual must meet it, and
    the estimated relative error of x must be at most `1000 * rtol`. Where rounding prevents that,
    x is returned with an `AccuracyWarning`.
    """
    if unknown:
        refuse_keywords("solve", unknown)
    options = Options(
        rtol, atol, maxiter, callback, progress, promises_answer=True, method=Method(method)
    )
    return accepted(run(A, b, x0, options, M, backend, comm, nullspace))


def accepted(result: Result) -> Any:
    """Its x, or `ConvergenceError`."""
    if not result.converged:
        raise ConvergenceError(result)
    warn_if_doubtful(result, stacklevel=4)
    return result.x
