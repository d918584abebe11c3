"""The preconditioners for unsymmetric matrices, across ranks."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve
from support.checks import error
from support.models import random
from support.spread import SIZE, shuffled
from support.textbook import lu_on
from support.transport import swirling, tandem

import pykernels as pk
from pykernels import mpi


def test_each_rank_factors_its_own_block():
    A, b = swirling(12, 3), random(144)
    D = mpi.distribute(A, backend="threads")
    block = A.toarray()[np.ix_(D.rows, D.rows)]
    found = (pk.ILU(D) @ D.vector(b[D.rows])).to_numpy()
    assert error(found, np.linalg.solve(lu_on(block, block != 0), b[D.rows])) < 1e-5


@pytest.mark.large
@pytest.mark.skipif(SIZE > 4, reason="slow on many ranks")
@pytest.mark.parametrize(
    ("A", "size"),
    [(shuffled(tandem(48)), 1), (sp.csr_array(sp.kron(tandem(36), [[2, 0.5], [0, 1]])), 2)],
)
def test_multigrid_where_the_transpose_has_other_ghosts(A, size):
    D, b = mpi.distribute(A, block_size=size), random(A.shape[0])
    result = pk.bicgstab(D, b[D.rows], rtol=1e-8, M=pk.AMG(D, block_size=size))
    assert error(D.gather(result.x, root=None), spsolve(A, b)) < 1e-5
    assert result.iterations <= 25
