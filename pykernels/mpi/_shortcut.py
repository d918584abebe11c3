"""`comm=`: rank 0's whole system is spread over the ranks, and every rank gets the whole x."""

from __future__ import annotations

from typing import Any

from pykernels._arrays import require_finite
from pykernels._kinds import on_host
from pykernels._nullspace import as_columns
from pykernels._options import Options
from pykernels._ranks import Ranks
from pykernels._result import Result
from pykernels._sources import as_source
from pykernels._system import solve_once
from pykernels.mpi._distribute import distribute
from pykernels.mpi._matrix import DistributedOperator
from pykernels.mpi._start import ranks_of


def _spread(D: DistributedOperator, ranks: Ranks, value: Any, name: str) -> Any:
    """This rank's share of rank 0's array; or rank 0's None or string."""
    is_array = value is not None and not isinstance(value, str)
    if ranks.rank == 0 and (is_array or name == "b"):
        n = D.shape[0]
        value = on_host(value, name)
        if name == "nullspace":
            value = as_columns(value, n)
        elif value.shape not in ((n,), (n, 1)):
            raise ValueError(f"{name} must have shape ({n},) or ({n}, 1), not {value.shape}")
        require_finite(value, name)
    is_array, word = ranks.broadcast((is_array, None if is_array else value), 0)
    return D.scatter(value) if is_array else word


def solve_on(
    comm: Any, A: Any, M: Any, b: Any, x0: Any, backend: str | None, nullspace: Any, options: Any
) -> tuple[Result, int]:
    """As `solve_once`."""
    ranks = ranks_of(comm)
    if isinstance(A, DistributedOperator):
        with A._partition.ranks.together():
            if A._partition.ranks is not ranks:
                raise ValueError("A is distributed over another communicator than comm")
        return solve_once(A, M, b, x0, backend, nullspace, options)
    with ranks.together():
        if M is not None and not isinstance(M, str):
            raise TypeError(f"with comm=, M must be a name or None, not {type(M).__name__}")
        if ranks.size == 1:
            return solve_once(A, M, b, x0, backend, nullspace, options)
        checked = Options.check(*options)
        space = as_source(A, "A").space if ranks.rank == 0 else None
        own_backend = ranks.broadcast(space.backend.name if space else None, 0)
        backend = backend or own_backend
        D = distribute(A, comm=comm, backend=backend)
        b, x0 = _spread(D, ranks, b, "b"), _spread(D, ranks, x0, "x0")
        nullspace = _spread(D, ranks, nullspace, "nullspace")
        if any(ranks.gather_all(checked.callback is not None)):
            callback = checked.callback or (lambda x: None)
            checked = checked._replace(callback=lambda x: callback(D.gather(x, None)))
        result, dimensions = solve_once(D, M, b, x0, backend, nullspace, checked)
        return Result(D.gather(result.x, None), result.__dict__), dimensions
