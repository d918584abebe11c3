"""This library, in one process."""

from collections.abc import Callable

from scipy.sparse import csr_array
from workloads import Vector

import pykernels as pk

cg, dot, axpy = pk.cg, pk.dot, pk.axpy


def prepare(A: csr_array, b: Vector) -> Callable[[int], int]:
    matrix = pk.Matrix(A)
    return lambda k: cg(matrix, b, rtol=0, maxiter=k).iterations
