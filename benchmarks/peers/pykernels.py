"""This library, in one process."""

from collections.abc import Callable

from scipy.sparse import csr_array
from workloads import Vector

import pykernels as pk
from peers import RTOL

cg, dot, axpy = pk.cg, pk.dot, pk.axpy


def prepare(A: csr_array, b: Vector) -> Callable[[int], int]:
    matrix = pk.Matrix(A)
    return lambda k: cg(matrix, b, rtol=0, maxiter=k).iterations


def solver(
    A: csr_array, b: Vector, method: str, modes: Vector | None
) -> Callable[[], tuple[int, float]]:
    def solve() -> tuple[int, float]:
        if modes is None:
            result = cg(A, b, rtol=RTOL, M=method)
        else:
            matrix = pk.Matrix(A)
            result = cg(matrix, b, rtol=RTOL, M=pk.AMG(matrix, near_nullspace=modes))
        return result.iterations, result.residual

    return solve
