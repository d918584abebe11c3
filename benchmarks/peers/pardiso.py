"""MKL's PARDISO, with threaded nested dissection. Of a symmetric matrix it gets the upper half."""

import os
from collections.abc import Callable
from functools import partial

from environment import PEERS, missing_from_peers, peers_python
from scipy.sparse import csr_array, triu
from workloads import Vector

from peers import Answer, Inverse, answering, is_symmetric, refined, with_diagonal

# Places in `iparm`, counted from 1 as in MKL's manual.
OWN_SETTINGS, ORDERING, REFINEMENTS, PERTURBATION, SCALING, MATCHING = 1, 2, 8, 10, 11, 13
PAIRED_PIVOTS = 21

launcher = peers_python


def absent() -> str | None:
    return missing_from_peers("lib/python*/site-packages/pypardiso")


def _factor(A: csr_array, mtype: int, settings: dict[int, int]) -> Callable[[], Inverse]:
    """The phases are called directly, since the wrapper would copy and compare A in each."""
    os.environ["PYPARDISO_MKL_RT"] = str(PEERS / "lib/libmkl_rt.so")  # or it searches for long
    from pypardiso import PyPardisoSolver

    pardiso = PyPardisoSolver(mtype=mtype)
    pardiso.libmkl.MKL_Get_Max_Threads()  # loads the rest of MKL before the clock starts
    for place, value in ({OWN_SETTINGS: 1, ORDERING: 3} | settings).items():
        pardiso.set_iparm(place, value)
    unused = A.diagonal()

    def factorise() -> Inverse:
        pardiso.set_phase(12)
        pardiso._call_pardiso(A, unused)
        pardiso.set_phase(33)
        return partial(pardiso._call_pardiso, A)

    return factorise


def factor(A: csr_array, _method: str) -> Callable[[], Inverse]:
    return _factor(triu(A, format="csr"), 2, {})


def solver(A: csr_array, b: Vector, method: str, _modes: None) -> Callable[[], tuple[int, float]]:
    return refined(A, b, factor(A, method))


def any_system(A: csr_array, b: Vector) -> Callable[[], Answer]:
    """With the scaling and matching that MKL advises for saddle points; the rest is its default."""
    settings, is_complex = {REFINEMENTS: 2, SCALING: 1, MATCHING: 1}, A.dtype.kind == "c"
    if is_symmetric(A):
        settings |= {PERTURBATION: 8, PAIRED_PIVOTS: 1}
        return answering(A, b, _factor(with_diagonal(triu(A)), 6 if is_complex else -2, settings))
    return answering(A, b, _factor(A, 13 if is_complex else 11, settings | {PERTURBATION: 13}))
