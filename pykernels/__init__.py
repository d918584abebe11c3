"""Conjugate gradients and its kernels, in C.

import pykernels as pk
x, info = pk.cg(A, b)
"""

from pykernels._checkout import hand_over

if not hand_over():
    from pykernels import _loading

    with _loading.sparing_the_command():
        _loading.load_core()

        from pykernels import gallery, mpi
        from pykernels._backends import backends
        from pykernels._batch import cg_batch
        from pykernels._cg import cg, solve
        from pykernels._elasticity import rigid_body_modes
        from pykernels._errors import (
            BackendError,
            ConvergenceError,
            ConvergenceWarning,
            FileWarning,
        )
        from pykernels._io.reading import read_matrix, read_vector
        from pykernels._io.writing import write_vector
        from pykernels._kernels import axpy, dot, norm, vdot
        from pykernels._matrix import Matrix, operator
        from pykernels._preconditioners import AMG, IC, Jacobi
        from pykernels._result import Reason, Result
        from pykernels._solver import Solver
        from pykernels._spmv import spmv
        from pykernels._threads import get_threads, set_threads
        from pykernels._vector import Vector
        from pykernels.mpi._start import world

__version__ = "0.1.0"
__all__ = [
    "AMG",
    "IC",
    "BackendError",
    "ConvergenceError",
    "ConvergenceWarning",
    "FileWarning",
    "Jacobi",
    "Matrix",
    "Reason",
    "Result",
    "Solver",
    "Vector",
    "axpy",
    "backends",
    "cg",
    "cg_batch",
    "dot",
    "gallery",
    "get_threads",
    "mpi",
    "norm",
    "operator",
    "read_matrix",
    "read_vector",
    "rigid_body_modes",
    "set_threads",
    "solve",
    "spmv",
    "vdot",
    "world",
    "write_vector",
]
