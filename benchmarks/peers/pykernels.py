"""This library, in one process."""

from collections.abc import Callable

from scipy.sparse import csr_array
from workloads import Vector

import pykernels as pk
from peers import RTOL
from pykernels._solve.once import solve_once
from pykernels._solve.options import Options

cg, dot, axpy = pk.cg, pk.dot, pk.axpy


def prepare(A: csr_array, b: Vector) -> Callable[[int], int]:
    matrix = pk.Matrix(A)
    return lambda k: cg(matrix, b, rtol=0, maxiter=k).iterations


def factor(A: csr_array, _method: str) -> Callable[[], Callable[[Vector], Vector]]:
    return lambda: pk.Cholesky(A).matvec


def solver(
    A: csr_array, b: Vector, method: str, modes: Vector | None
) -> Callable[[], tuple[int, float]]:
    def solve() -> tuple[int, float]:
        if modes is None:
            options = Options(RTOL, 0.0, None, tests_scaled=True)  # `pk.solve`, with its result
            result = solve_once(
                A, b, None, options, M=method, backend=None, nullspace=None, flat=True
            )
        else:
            matrix = pk.Matrix(A)
            result = cg(matrix, b, rtol=RTOL, M=pk.AMG(matrix, near_nullspace=modes))
        return result.iterations, result.residual

    return solve
