"""Problems large enough for several blocks, striding grids, long rows and a reordering."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import cg as scipy_cg
from support.checks import error, steps_type
from support.models import P, T, random, star, typed, whole
from support.structures import shuffled

import pykernels as pk


def assert_follows_scipy(A, matrix, M):
    b, x0 = random((2, A.shape[0]), A.dtype)
    inverse = M and sp.diags(1 / A.diagonal())
    expected, _ = scipy_cg(A, b, x0, rtol=0, maxiter=3, M=inverse)
    result = pk.cg(matrix, b, x0, rtol=0, maxiter=3, M=M)
    assert error(result.x, expected) < 200 * np.finfo(steps_type(result)).eps
    return result


@pytest.mark.parametrize("n", [513, 1537, 7001])
def test_vector_kernels_across_blocks(gpu, n, dtype):
    x, y = whole((2, n), dtype)
    assert pk.vdot(x, y, backend=gpu) == np.vdot(x, y)
    assert np.array_equal(pk.axpy(2, x, y.copy(), backend=gpu), y + 2 * x)


@pytest.mark.parametrize("M", [None, "jacobi"])
def test_iterates_across_blocks(gpu, dtype, M):
    A = typed(P(45) + sp.diags(np.linspace(1, 5, 45**2)), dtype)
    assert_follows_scipy(A, pk.Matrix(A, gpu), M)


def test_long_rows_among_short_ones(gpu, dtype):
    lengths = np.random.default_rng(0).integers(0, 4, 70)
    lengths[[0, 5, 31, 32, 69]] = 33, 900, 32, 1000, 65
    A = sp.csr_array(whole((70, 1000), dtype) * (np.arange(1000) < lengths[:, None]))
    x = whole(1000, dtype, seed=1)
    assert np.array_equal(pk.Matrix(A, gpu) @ x, A @ x)


@pytest.mark.parametrize("M", [None, "jacobi"])
def test_iterates_with_long_rows(gpu, dtype, M):
    A = typed(star(300) + star(300, hub=7) + star(300, hub=299) + T(300), dtype)
    assert_follows_scipy(A, pk.Matrix(A, gpu), M)


def test_a_scattered_matrix_is_reordered_unseen(gpu):
    n = 70_001
    A = shuffled(sp.csr_array(T(n) + sp.diags(np.linspace(1, 5, n))))
    matrix = pk.Matrix(A, gpu)
    reordered = assert_follows_scipy(A, matrix, "jacobi")
    as_given = pk.cg(A, np.ones(n), maxiter=1, M="jacobi", backend=gpu)
    assert reordered._bytes < as_given._bytes
    assert error(matrix @ np.arange(n), A @ np.arange(n)) < 1e-15
