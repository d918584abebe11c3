"""What each name for M means, and when "auto" moves on from Jacobi."""

from __future__ import annotations

from pykernels import _core
from pykernels._arrays import DType
from pykernels._operators.sources import Source
from pykernels._precond.factors import incomplete_cholesky
from pykernels._precond.memory import Memory
from pykernels._precond.multigrid import multigrid
from pykernels._precond.problem import Problem
from pykernels._runtime.space import Space

NAMES = ("jacobi", "ic", "amg", "auto")
MULTIGRID_SOLVE = 100  # iterations of Jacobi that it costs, once it is set up


def require_diagonal(A: Source) -> None:
    if not A.has_diagonal:
        raise ValueError(
            "Jacobi needs the diagonal of A, which is matrix-free: "
            "give it as pykernels.operator(..., diagonal=)"
        )


def first_choice(name: str | None, A: Source) -> str:
    if name == "auto":
        return "jacobi" if A.has_diagonal else "none"
    return name or "none"


def patience(A: Source) -> int:
    """How many Jacobi iterations cost as much as setting up multigrid and solving with it.

    Both grow with the entries, so it is nearly a constant. Small stiffness matrices are the
    exception: they stay in the cache, and without their modes multigrid gains little on them.
    """
    n = A.shape[0]
    if A.entries == 0:
        return 0
    if n >= 50_000:  # half the true cost, since early rates promise twice what they keep
        return 300 if A.entries > 40 * n else 200
    return min(8000 if A.entries > 10 * n else 500 + 1_000_000 // A.entries, 5 * n)


def shared_patience(patience: int, columns: int) -> int:
    """For columns that share the set-up."""
    return min(patience, MULTIGRID_SOLVE + (patience - MULTIGRID_SOLVE) // columns)


def build_named(
    name: str, A: Source, handle: object, space: Space, dtype: DType, memory: Memory | None
) -> object:
    if name == "none":
        return None
    if name == "jacobi":
        require_diagonal(A)
        return _core.jacobi(space.call(), handle)
    if name == "ic":
        return incomplete_cholesky(Problem(A, space, dtype), handle, 0)[0]
    return multigrid(Problem(A, space, dtype), handle, memory=memory)[0]
