"""Incomplete LU, against Gaussian elimination in NumPy. Its triangles are in single precision."""

import re

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve
from support.checks import assert_solved, error, tight
from support.drawn import on_threads
from support.models import N, T, diagonal, easy_system, random, typed
from support.refusals import walk
from support.textbook import lu_on, pattern_of_levels
from support.transport import swirling, tandem

import pykernels as pk


def shift_of(M):
    return float(re.search(r"shift ([\d.]+)", str(M))[1])


@pytest.mark.parametrize("fill", [0, 1, 2, 2**70])
@pytest.mark.parametrize("A", [swirling(8, 3), tandem(8)], ids=["swirling", "tandem"])
def test_factors_have_their_levels_of_fill(A, fill, dtype):
    n = A.shape[0]
    order = np.random.default_rng(0).permutation(n)
    A = (diagonal(random(n, dtype)) @ typed(A, dtype)).astype(dtype).toarray()[order][:, order]
    pattern, M = pattern_of_levels(A, min(fill, n)), pk.ILU(sp.csr_array(A), fill=fill)
    assert f" {pattern.sum():,} entries" in str(M)
    assert error(M @ np.eye(n, dtype=dtype), np.linalg.inv(lu_on(A, pattern))) < 1e-5


@pytest.mark.parametrize("method", [pk.bicgstab, pk.gmres])
def test_it_speeds_up_a_solve(method, dtype):
    A, x = typed(swirling(20, 3), dtype), random(400, dtype)
    result, plain = (method(A, A @ x, rtol=tight(dtype), M=M) for M in ("ilu", "jacobi"))
    assert_solved(result, x, within=200 * tight(dtype))
    assert result.iterations < plain.iterations / 2


def test_columns_that_share_their_products(dtype):
    A, X = easy_system(20, dtype)[0], random((400, 8), dtype)
    assert error(pk.solve(A, A @ X, M="ilu", method="cg"), X) < 1e-4


def test_scaling_the_rows_and_columns_changes_nothing():
    A, b = swirling(10, 3), random(100)
    R, C = diagonal(10 ** (40 * random(100))), diagonal(10 ** (2 * random(100, seed=1)))
    assert error(C @ (pk.ILU(R @ A @ C) @ (R @ b)), pk.ILU(A) @ b) < 1e-6


@pytest.mark.parametrize("fill", [0, 2])
@pytest.mark.parametrize(
    "A",
    [
        [[0, 1], [1, 0]],
        [[1e-30, 1], [1, 1]],
        [[1, 1, 0], [1, 1, 1], [0, 1, 1]],
        [[2, 0, 1], [0, 3, 1], [1, -1, 0]],
        np.roll(np.eye(12), 1, axis=0),
    ],
)
def test_lost_pivots_are_replaced(A, fill, dtype):
    A = sp.csr_array(np.array(A, dtype))
    x = random(A.shape[0], dtype)
    assert_solved(pk.gmres(A, A @ x, rtol=tight(dtype), M=pk.ILU(A, fill=fill)), x)


def test_a_singular_matrix_has_a_finite_inverse(dtype):
    for A in (N(50), sp.csr_array((50, 50)), diagonal(np.arange(50) % 2)):
        assert abs(pk.ILU(typed(A, dtype)) @ np.ones(50, dtype)).max() < 1e4


@pytest.mark.parametrize("seed", range(8))
def test_wild_entries_give_no_nan(seed, dtype):
    rng = np.random.default_rng(seed)
    sizes = 10 ** (rng.uniform(-1, 1, (200, 200)) * np.finfo(dtype).maxexp * seed / 50)
    A = (random((200, 200), dtype, seed) * sizes * (rng.random((200, 200)) < 0.03)).astype(dtype)
    assert np.isfinite(pk.ILU(sp.csr_array(A), fill=seed % 3) @ (A @ np.ones(200, dtype))).all()


def test_shifts_where_the_sweeps_would_overflow():
    A = sp.csr_array(sp.eye_array(2000) - 2 * sp.eye_array(2000, k=-1))
    M = pk.ILU(A)
    assert shift_of(M) > 0 == shift_of(pk.ILU(T(100_000)))
    assert np.isfinite(M @ random(2000)).all()


@pytest.mark.parametrize("hub", [0, 100, 199])
def test_a_hubs_long_row_is_searched_to_the_same_effect(hub):
    A = T(200).toarray() + np.eye(200)
    A[hub] += random(200) / 50
    A[:, hub] += random(200, seed=1) / 50
    assert error(pk.ILU(sp.csr_array(A)) @ np.eye(200), np.linalg.inv(lu_on(A, A != 0))) < 1e-6


@pytest.mark.parametrize("fill", [0, 1])
def test_each_thread_factors_its_own_block(threads, fill):
    n = 3 * 4096
    A, b = sp.csr_array(T(n) + sp.eye_array(n) + sp.eye_array(n, k=1) / 2), random(n)
    M = pk.ILU(A, fill=fill)
    assert f"in {threads} part" in str(M)
    # A tridiagonal block is factored exactly, so only the two rows at each cut are off.
    assert np.count_nonzero(np.abs(A @ (M @ b) - b) > 1e-5) == 2 * (threads - 1)


def test_a_dense_matrix_and_an_update():
    A, b = swirling(6, 3), random(36)
    assert error(pk.solve(A.toarray(), b, M="ilu"), spsolve(A, b)) < 1e-6
    solver = pk.Solver(A, pk.ILU(A, fill=1))
    solver.update(swirling(6, 9))
    assert error(solver.solve(b).x, spsolve(swirling(6, 9), b)) < 1e-4


@pytest.mark.parametrize("name", ["T", "H"])
def test_it_is_not_its_own_transpose(name):
    with pytest.raises(NotImplementedError, match=r"ILU\(A.T\)"):
        getattr(pk.ILU(swirling(4, 3)), name) @ np.ones(16)


def test_a_gpu_is_sent_to_multigrid(gpu):
    with pytest.raises(pk.BackendError, match='"amg"'):
        pk.bicgstab(swirling(3, 1).astype("float32"), np.ones(9, "float32"), M="ilu", backend=gpu)


@pytest.mark.parametrize("fill", [0, 1])
def test_each_allocation_may_fail(fill):
    A, b = swirling(91, 3), random(91 * 91)
    with on_threads(2):
        walk(lambda: pk.ILU(A, fill=fill) @ b)
