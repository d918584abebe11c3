"""SciPy's solver on CSR with 32-bit indices, and the NumPy kernel that it calls."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import cg
from workloads import Vector

dot = np.dot


def prepare(A: csr_array, b: Vector) -> Callable[[int], int]:
    return lambda k: cg(A, b, rtol=0, maxiter=k)[1]
