"""rslab's direct solvers, chosen as its `spsolve` does."""

import os
from collections.abc import Callable

from environment import missing_from_peers, peers_python
from scipy.sparse import csr_array
from workloads import Vector

from peers import Answer, answering

launcher = peers_python


def absent() -> str | None:
    return missing_from_peers("lib/python*/site-packages/rslab")


def any_system(A: csr_array, b: Vector) -> Callable[[], Answer]:
    from rslab import auto, set_threads

    set_threads(int(os.environ["OMP_NUM_THREADS"]))
    columns = A.tocsc()
    return answering(A, b, lambda: auto(columns, symmetry_tol=1e-12).solve)
