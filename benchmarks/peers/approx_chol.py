"""Approximate Cholesky, for graph Laplacians, under SciPy's CG."""

from collections.abc import Callable

from environment import missing_from_peers, peers_python
from scipy.sparse import csr_array
from scipy.sparse.linalg import cg
from workloads import Vector

from peers import RTOL, residual

launcher = peers_python


def absent() -> str | None:
    return missing_from_peers("lib/python*/site-packages/approx_chol")


def solver(A: csr_array, b: Vector, _method: str, _modes: None) -> Callable[[], tuple[int, float]]:
    from approx_chol import Config, factorize

    def solve() -> tuple[int, float]:
        M, steps = factorize(A, Config(split=2)), []
        x, _ = cg(A, b, rtol=RTOL, M=M, callback=lambda _: steps.append(None))
        return len(steps), residual(A, x, b)

    return solve
