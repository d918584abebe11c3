"""A factor gives the right x or an error: near singularity, near symmetry, and after A changes."""

import copy
import pickle
import re

import numpy as np
import pytest
import scipy
import scipy.sparse as sp
from numpy.linalg import LinAlgError
from numpy.testing import assert_array_equal
from scipy.sparse.linalg import spsolve
from support.checks import error, failed_solve, residual
from support.models import P, T, diagonal, random, typed
from support.pdes import floating

import pykernels as pk

either_form = pytest.mark.parametrize("form", [sp.csr_array, sp.csr_array.toarray])


def indicators(rows, levels, seed):
    rng = np.random.default_rng(seed)
    sets = [rng.permutation(rows) % k if seed % 2 else rng.integers(k, size=rows) for k in levels]
    return sp.hstack([sp.csr_array((np.ones(rows), (np.arange(rows), s))) for s in sets], "csr")


@pytest.mark.parametrize("levels", [(2000, 50), (20_000, 3), (300, 300), (5000, 1), (40, 7, 2)])
def test_collinear_indicators_are_singular(levels):
    for seed in range(6):
        X = indicators(100_000, levels, seed)
        X = X[:, np.flatnonzero(X.sum(axis=0))]
        A = X.T @ X
        with pytest.raises(LinAlgError, match="singular"):
            pk.Cholesky(A)
        A, x = A + 1e-10 * diagonal(A.diagonal()), random(A.shape[0])
        assert error(pk.Cholesky(A) @ (A @ x), x) < 1e-2


def test_a_condition_of_1e13_is_factored():
    Q = np.linalg.qr(random((300, 300)))[0]
    values = np.geomspace(1e-13, 1, 300)
    F = pk.Cholesky(Q * values @ Q.T)
    assert F.logdet == pytest.approx(np.log(values).sum(), abs=0.01)


def with_hanging_rows(A, link, count):
    """A clique, which hangs from the middle row."""
    n = A.shape[0]
    ends = sp.csr_array(([1.0, -1.0], ([0, 0], [n // 2, n])), (1, n + count))
    clique = count * np.eye(count) - 1
    return sp.csr_array(sp.block_diag([A, clique]) + link * ends.T @ ends)


@pytest.mark.parametrize("link", [1e-11, 1e-12])
@pytest.mark.parametrize("count", [2, 8])
@pytest.mark.parametrize("make", [lambda: P(200), lambda: T(200_000) + sp.eye_array(200_000)])
def test_a_tiny_true_pivot_is_kept(make, count, link):
    A = with_hanging_rows(make(), link, count)
    b = 1.0 * (np.arange(A.shape[0]) < A.shape[0] - count)
    for x in (pk.Cholesky(A) @ b, pk.cg(A, b, M="cholesky").x):
        assert x[-count:] == pytest.approx(x[(len(x) - count) // 2], rel=0.01)


def test_a_weak_hold_is_kept_beside_floating_parts():
    held = floating(60) + diagonal(2.0**-32 * (np.arange(3600) == 7))
    line = T(100_000) - diagonal(np.isin(np.arange(100_000), [0, 99_999]) * 1.0)
    A = sp.block_diag([held, *(k / 7 * floating(40) for k in range(1, 9)), 0.3 * line], "csr")
    b = A @ random(A.shape[0])
    b[:3600] = 2.0**-32 * (np.arange(3600) == 7)
    x = pk.cg(A, b, M="cholesky").x
    assert residual(A, x, b) < 1e-8
    assert x[:3600] == pytest.approx(1, rel=0.01)
    assert abs(x).max() < 100


@either_form
@pytest.mark.parametrize("penalty", [1e8, 1e14, 1e20, 1e40, 1e200])
@pytest.mark.parametrize("mirror", [0, -0.5])
def test_a_heavy_row_hides_no_asymmetry(form, penalty, mirror):
    A = sp.csr_array([[2, -1, 0], [-1, 2, -1], [0, mirror, penalty]])
    for B in (A, sp.csr_array(A.T)):
        try:
            F = pk.Cholesky(form(B))
        except LinAlgError:
            continue
        assert error(F @ (B @ [1, 2, 3]), np.array([1, 2, 3])) < 1e-6


@either_form
@pytest.mark.parametrize("link", [1e-7, 1e-12])
def test_a_weak_link_to_an_identity_row_is_not_rounding(form, link):
    A = sp.csr_array([[1, 0, 0], [-link, 1 + link, -1], [0, -1, 1]])
    with pytest.raises(LinAlgError, match="not symmetric"):
        pk.Cholesky(form(A))


@either_form
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_entries_that_cancel_on_one_side_are_rounding(form, dtype):
    dust = sp.diags_array(random(398) * np.finfo(dtype).eps, offsets=2)
    A, b = sp.csr_array(P(20) + dust, dtype=dtype), random(400)
    assert error(pk.Cholesky(form(A)) @ b, spsolve(A.astype(float), b)) < 1e-4


@either_form
@pytest.mark.parametrize(("dtype", "lean", "n"), [("f4", 5e-4, 100), ("f8", 9e-7, 1500)])
def test_convection_is_not_rounding(form, dtype, lean, n):
    A = sp.diags_array([-1 - lean, 2, lean - 1], offsets=[-1, 0, 1], shape=(n, n), dtype=dtype)
    with pytest.raises(LinAlgError, match="not symmetric"):
        pk.Cholesky(form(sp.csr_array(A)))


@either_form
@pytest.mark.parametrize("nugget", [1e-3, 1e-5, 1e-6])
@pytest.mark.parametrize("spread", [0, 1])
def test_a_computed_inverse_is_factored(form, nugget, spread):
    points = np.random.default_rng(0).random(200)
    covariance = np.exp(-((points[:, None] - points) ** 2) / 0.02) + nugget * np.eye(200)
    units = np.logspace(-spread, spread, 200)
    A = units[:, None] * np.linalg.inv(covariance) * units
    F, b = pk.Cholesky(form(sp.csr_array(A))), random(200)
    assert error(units * (F @ (units * b)), covariance @ b) < 1e-4


@either_form
@pytest.mark.parametrize("widened", [False, True])
def test_a_product_in_single_precision_is_factored(form, widened):
    G = sp.vstack([sp.random(900, 300, 0.02, random_state=0), sp.eye_array(300)], "csr", "f4")
    G.data -= 0.5
    A = sp.csr_array(G.T @ diagonal(np.geomspace(1e-2, 1, 1200)).astype("f4") @ G)
    assert (A != A.T).nnz
    F, b = pk.Cholesky(form(A.astype("f8" if widened else "f4"))), random(300)
    assert error(F @ b, spsolve(A.astype("f8"), b)) < 1e-4


@either_form
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize(("kept", "missing"), [(sp.tril, "upper"), (sp.triu, "lower")])
def test_a_missing_triangle_is_named(form, dtype, kept, missing):
    whole = typed(P(20), dtype)
    A = form(sp.csr_array(kept(whole)))
    with pytest.raises(LinAlgError) as caught:
        pk.Cholesky(A)
    for message in (str(caught.value), failed_solve("not_symmetric", A, random(400)).message):
        line = re.search(rf"{missing} triangle is missing; add it with A = (.*\.T)", message)[1]
        mended = eval(line, {"A": A, "numpy": np, "scipy": scipy})
        assert abs(sp.csr_array(mended) - whole).max() < 1e-15


@either_form
@pytest.mark.parametrize(
    "kind", [pk.Cholesky, pk.IC, pk.AMG, pk.Jacobi, lambda A: pk.Jacobi(A, block_size=2)]
)
def test_later_edits_change_nothing(form, kind):
    A, b = form(sp.csr_array(P(10), copy=True)), random(100)
    F = kind(A)
    x = F @ b
    (A.data if sp.issparse(A) else A)[...] *= 2
    assert error(F @ (1j * b), 1j * (kind(A / 2) @ b.astype(complex))) < 1e-12
    for same in (F, copy.copy(F), copy.deepcopy(F), pickle.loads(pickle.dumps(F))):
        assert_array_equal(same @ b, x)


def test_an_update_leaves_the_callers_factor():
    A, b = P(10), random(100)
    F = pk.Cholesky(A)
    logdet, x, solver = F.logdet, F @ b, pk.Solver(A, M=F)
    solver.update(2 * A)
    assert error(solver.solve(b).x, x / 2) < 1e-12
    assert F.logdet == logdet
    assert_array_equal(F @ b, x)
