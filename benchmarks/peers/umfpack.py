"""UMFPACK on OpenBLAS, through scikit-umfpack, with its defaults."""

from collections.abc import Callable

import numpy as np
from environment import direct_python, missing_from_peers
from scipy.sparse import csc_matrix, csr_array
from workloads import Vector

from peers import Answer, answering

launcher = direct_python


def absent() -> str | None:
    return missing_from_peers("direct/lib/python*/site-packages/scikits/umfpack")


def any_system(A: csr_array, b: Vector) -> Callable[[], Answer]:
    from scikits.umfpack import splu

    columns = csc_matrix(A)
    # With 32-bit indices, it runs out of memory at 2 GB.
    columns.indices, columns.indptr = (
        a.astype(np.int64) for a in (columns.indices, columns.indptr)
    )
    return answering(A, b, lambda: splu(columns).solve)
