"""Multigrid's coarse matrices against SciPy's product, on one process or on every rank."""

import numpy as np

from pykernels import _core
from pykernels._operators.sources import as_source
from pykernels._runtime.space import choose_space
from pykernels._vectors.csr import Csr


def assert_galerkin(matrix, modes=None, depth=2):
    source = as_source(matrix, "A")
    space = choose_space(None, [source.space])
    count = 0 if modes is None else modes.shape[1]
    with space.ranks.together():
        handle = source.native(space, matrix.dtype, np.asarray)
        for level in range(1, depth + 1):
            matrices = _core.multigrid_step(space.call(), handle, modes, count, level)
            a, p, r, coarse, again = (Csr(*arrays).to_scipy() for arrays in matrices)
            expected = p.T @ a @ p
            assert 0 < expected.shape[0] < a.shape[0]
            assert (r != p.T).nnz == 0
            for found in (coarse, again):
                assert abs(found - expected).max() <= 1e-12 * abs(expected).max()
