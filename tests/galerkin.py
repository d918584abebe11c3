"""Multigrid's coarse matrices against SciPy's product, on one process or on every rank."""

import numpy as np

from pykernels._precond.coarsening import Level, galerkin, prolongator
from pykernels._precond.multigrid import finest_level
from pykernels._precond.problem import Problem, diagonal_of
from pykernels._sources import as_source
from pykernels._space import choose_space


def assert_galerkin(matrix, modes=None, depth=2):
    source = as_source(matrix, "A")
    space = choose_space(None, [source.space])
    with space.ranks.together():
        handle = source.native(space, matrix.dtype, np.asarray)
        problem = Problem(source, space, matrix.dtype)
        level = finest_level(problem, handle, modes, None)
        for _ in range(depth):
            A, (P, modes) = level.A, prolongator(level, space, 2.0)
            R, group = P.transposed(space, A.columns), modes.shape[1]
            coarse = galerkin(R, A, P, group, diagonal_of(A.csr, space), problem.noise, space)
            a, p, r, found = (rows.gathered().to_scipy() for rows in (A, P, R, coarse))
            expected = p.T @ a @ p
            assert 0 < expected.shape[0] < a.shape[0]
            assert (r != p.T).nnz == 0
            assert abs(found - expected).max() <= 1e-12 * abs(expected).max()
            level = Level(coarse, group, modes)
