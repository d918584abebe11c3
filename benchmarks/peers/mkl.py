"""The loop of mkl.c, on MKL's threads."""

import ctypes
from collections.abc import Callable
from pathlib import Path

import numpy as np
from compiler import load_c
from environment import PEERS, missing_from_peers
from scipy.sparse import csr_array
from workloads import Vector


def absent() -> str | None:
    return missing_from_peers("include/mkl.h")


def prepare(A: csr_array, b: Vector) -> Callable[[int], int]:
    flags = f"-I{PEERS}/include", f"-L{PEERS}/lib", f"-Wl,-rpath,{PEERS}/lib", "-lmkl_rt"
    library = load_c(Path(__file__).with_suffix(".c"), *flags)
    library.prepare.restype = ctypes.c_void_p
    arrays = A.indptr.astype(np.int32), A.indices.astype(np.int32), A.data
    handle = ctypes.c_void_p(library.prepare(b.size, *(array.ctypes for array in arrays)))
    if not handle:
        raise SystemExit("MKL refused the matrix")
    handle.arrays = arrays  # which MKL borrows
    work = np.empty((4, b.size))
    return lambda k: library.iterate(handle, b.size, b.ctypes, work.ctypes, k)
