"""Multigrid's coarse matrices against SciPy's product, on one process or on every rank."""

import numpy as np

from pykernels._operators.sources import as_source
from pykernels._precond.coarsening import Transfer, aggregate, couplings_of
from pykernels._precond.memory import Memory
from pykernels._precond.multigrid import finest_level
from pykernels._precond.problem import Problem
from pykernels._runtime.space import choose_space


def assert_galerkin(matrix, modes=None, depth=2):
    source = as_source(matrix, "A")
    space = choose_space(None, [source.space])
    with space.ranks.together():
        handle = source.native(space, matrix.dtype, np.asarray)
        problem = Problem(source, space, matrix.dtype)
        level = finest_level(problem, handle, modes, None, Memory())
        for _ in range(depth):
            couplings = couplings_of(level, space)
            transfer = Transfer.of(level, couplings, aggregate(couplings, space), space, 2.0)
            a, p, r = (rows.gathered().to_scipy() for rows in (level.A, transfer.P, transfer.R))
            expected = p.T @ a @ p
            assert 0 < expected.shape[0] < a.shape[0]
            assert (r != p.T).nnz == 0
            for _ in ("finding the pattern", "on the known pattern"):
                coarse = transfer.coarsen(level, problem.noise, space)
                found = coarse.A.gathered().to_scipy()
                assert abs(found - expected).max() <= 1e-12 * abs(expected).max()
            level = coarse
