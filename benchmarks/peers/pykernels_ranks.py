"""This library, on ranks of one thread each."""

import sys
from collections.abc import Callable
from importlib.util import find_spec

from environment import on_ranks, own_mpirun
from scipy.sparse import csr_array
from workloads import Vector

import pykernels as pk
from pykernels import mpi


def absent() -> str | None:
    return None if find_spec("mpi4py") and own_mpirun() else "it needs mpi4py and an mpirun"


def launcher(ranks: int | None) -> list[str]:
    return on_ranks(own_mpirun(), sys.executable, ranks)


def prepare(A: csr_array, b: Vector) -> Callable[[int], int]:
    D = mpi.distribute(A)
    share = D.scatter(b)
    return lambda k: pk.cg(D, share, rtol=0, maxiter=k).iterations
