"""SciPy's solver on CSR with 32-bit indices, and the NumPy kernel that it calls; and SuperLU."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import cg, splu
from workloads import Vector

from peers import Answer, answering

dot = np.dot


def prepare(A: csr_array, b: Vector) -> Callable[[int], int]:
    return lambda k: cg(A, b, rtol=0, maxiter=k)[1]


def any_system(A: csr_array, b: Vector) -> Callable[[], Answer]:
    columns = A.tocsc()
    return answering(A, b, lambda: splu(columns).solve)
