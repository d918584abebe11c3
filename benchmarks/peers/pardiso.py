"""MKL's PARDISO for a definite matrix, on its upper triangle, with threaded nested dissection."""

from collections.abc import Callable
from functools import partial

from environment import missing_from_peers, peers_python
from scipy.sparse import csr_array, csr_matrix, triu
from workloads import Vector

from peers import refined

launcher = peers_python


def absent() -> str | None:
    return missing_from_peers("lib/python*/site-packages/pypardiso")


def factor(A: csr_array, _method: str) -> Callable[[], Callable[[Vector], Vector]]:
    """The phases are called directly, since the wrapper would copy and compare A in each."""
    from pypardiso import PyPardisoSolver

    upper = csr_matrix(triu(A))
    pardiso = PyPardisoSolver(mtype=2)
    pardiso.set_iparm(1, 1)
    pardiso.set_iparm(2, 3)

    def factorise() -> Callable[[Vector], Vector]:
        pardiso.set_phase(12)
        pardiso._call_pardiso(upper, A.diagonal())
        pardiso.set_phase(33)
        return partial(pardiso._call_pardiso, upper)

    return factorise


def solver(A: csr_array, b: Vector, method: str, _modes: None) -> Callable[[], tuple[int, float]]:
    return refined(A, b, factor(A, method))
