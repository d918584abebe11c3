"""Incomplete Cholesky, against Gaussian elimination in NumPy."""

import re

import numpy as np
import pytest
import scipy.sparse as sp
from support.checks import assert_solved, error, tight
from support.definite import assert_hermitian_and_positive
from support.drawn import on_threads
from support.models import P, T, diagonal, easy_system, random
from support.textbook import factor_on, pattern_of_levels

import pykernels as pk


@pytest.mark.parametrize("fill", [0, 1, 2, 3])
@pytest.mark.parametrize("seed", [None, 0, 1])
def test_factor_has_its_levels_of_fill(fill, seed):
    order = np.arange(81) if seed is None else np.random.default_rng(seed).permutation(81)
    A = easy_system(9)[0].toarray()[order][:, order]
    pattern = pattern_of_levels(A, fill)
    L, M = factor_on(A, pattern), pk.IC(sp.csr_array(A), fill=fill)
    assert f" {np.tril(pattern).sum():,} entries" in str(M)
    assert error(M @ np.eye(81), np.linalg.inv(L @ L.T)) < 1e-13


@pytest.mark.parametrize("fill", [64, 2**70])
def test_exact_with_enough_fill(dtype, fill):
    A, b, x = easy_system(8, dtype)
    assert error(pk.IC(A, fill=fill) @ b, x) < tight(dtype)


def test_shifts_where_the_plain_factor_breaks_down():
    A = np.array([[3.0, -2, 0, 2], [-2, 3, -2, 0], [0, -2, 3, -2], [2, 0, -2, 3]])  # Kershaw's
    with pytest.warns(RuntimeWarning, match="sqrt"):
        factor_on(A, A != 0)
    M = pk.IC(A)
    assert float(re.search(r"shift ([\d.]+)", str(M))[1]) > 0
    assert_hermitian_and_positive(M @ np.eye(4), 1e-12)
    assert_solved(pk.cg(A, A @ np.arange(4), rtol=1e-10, M=M), np.arange(4))


def test_scaling_the_unknowns_changes_nothing():
    S, b = diagonal(10 ** (5 * random(100))), random(100)
    assert error(S @ (pk.IC(S @ P(10) @ S) @ (S @ b)), pk.IC(P(10)) @ b) < 1e-12


def test_each_thread_factors_its_own_block(threads):
    n = 3 * 16384
    A, b = sp.csr_array(T(n) + sp.identity(n)), random(n)
    M = pk.IC(A)
    assert f"in {threads} part" in str(M)
    # A tridiagonal block is factored exactly, so only the two rows at each cut are off.
    assert np.count_nonzero(np.abs(A @ (M @ b) - b) > 1e-12) == 2 * (threads - 1)


def test_a_gpu_is_sent_to_multigrid(gpu):
    A, b, _ = easy_system(3)
    with pytest.raises(pk.BackendError, match='"amg"'):
        pk.IC(pk.Matrix(A.astype("float32"), gpu))
    for M in ("ic", pk.IC(A)):
        with pytest.raises(pk.BackendError, match='"amg"'):
            pk.cg(A, b, M=M, backend=gpu)


@pytest.mark.parametrize("hub", [0, 100, 199])
def test_a_hubs_long_row_is_searched_to_the_same_effect(hub):
    """The defining property of IC(0): L L^T equals A on A's pattern."""
    edges = sp.coo_array((np.ones(200), (np.full(200, hub), np.arange(200))), (200, 200))
    A = sp.csr_array(T(200) - (edges + edges.T) / 300 + sp.eye_array(200))
    product = np.linalg.inv(pk.IC(A) @ np.eye(200))
    assert product[A.nonzero()] == pytest.approx(A.toarray()[A.nonzero()], abs=1e-10)


def test_dense_rows_do_not_cost_a_large_matrix_its_order():
    """A bordered tridiagonal matrix has no fill as it stands, so its factor is exact."""
    n = 60_000
    border = sp.csr_array(random(5 * n).reshape(5, n) / n)
    A = sp.csr_array(
        sp.bmat([[T(n) + diagonal(1 + random(n) ** 2), border.T], [border, np.eye(5) + 1]])
    )
    x = random(n + 5)
    with on_threads(1):
        assert error(pk.IC(A) @ (A @ x), x) < 1e-13
