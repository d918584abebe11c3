"""PyAMG's smoothed aggregation under SciPy's CG, in one process."""

from collections.abc import Callable

from environment import missing_from_peers, peers_python
from scipy.sparse import csr_array, csr_matrix
from scipy.sparse.linalg import cg
from workloads import Vector

from peers import RTOL, residual


def absent() -> str | None:
    return missing_from_peers("lib/python*/site-packages/pyamg")


launcher = peers_python


def solver(
    A: csr_array, b: Vector, _method: str, modes: Vector | None
) -> Callable[[], tuple[int, float]]:
    from pyamg import smoothed_aggregation_solver

    matrix = csr_matrix(A) if modes is None else csr_matrix(A).tobsr((3, 3))

    def solve() -> tuple[int, float]:
        M, steps = smoothed_aggregation_solver(matrix, B=modes).aspreconditioner(), []
        x, _ = cg(matrix, b, rtol=RTOL, M=M, callback=lambda _: steps.append(None))
        return len(steps), residual(A, x, b)

    return solve
