"""Each layout, and the merged recurrence over it, against SciPy's iterates on plain CSR."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import cg as scipy_cg
from support.checks import error, failed_solve, residual
from support.models import P, T, random, typed
from support.structures import STRUCTURES, grid, shuffled, with_blocks

import pykernels as pk

STEPS = 27


@pytest.fixture(scope="module", params=STRUCTURES)
def structure(request):
    build, layout = STRUCTURES[request.param]
    return build(), layout


def assert_follows_scipy(A, given, M=None):
    b = random(A.shape[0], A.dtype)
    inverse = None if M is None else sp.diags(1 / A.diagonal().real)
    expected, _ = scipy_cg(A.astype(complex), b, rtol=0, maxiter=STEPS, M=inverse)
    result = pk.cg(given, b, rtol=0, maxiter=STEPS, M=M)
    assert result.iterations == STEPS
    assert error(result.x, expected) < 3000 * np.finfo(A.dtype).eps
    assert result.residual == pytest.approx(residual(A, result.x, b), rel=0.01)
    assert result.history[-1] == pytest.approx(result.residual, rel=0.05)
    return result


@pytest.mark.parametrize(("precision", "M"), [("float64", None), ("float32", "jacobi")])
def test_iterates_on_each_layout(structure, threads, precision, M):
    A, layout = structure
    assert assert_follows_scipy(A.astype(precision), A.astype(precision), M).layout == layout


@pytest.mark.parametrize(("precision", "M"), [("complex64", None), ("complex128", "jacobi")])
def test_complex_iterates(structure, precision, M):
    A = typed(structure[0], precision)
    assert assert_follows_scipy(A, pk.Matrix(A), M).layout == "slices"


@pytest.mark.parametrize("M", [None, "jacobi", "matrix", "function"])
def test_layout_changes_in_mid_solve_unseen(M):
    A = shuffled(grid((35, 34, 33)))
    b, inverse, seen = random(A.shape[0]), sp.diags(1 / A.diagonal()).tocsr(), []
    given = {"matrix": inverse, "function": pk.operator(inverse.dot, len(b), float)}.get(M, M)
    expected = []
    scipy_cg(A, b, rtol=1e-9, M=M and inverse, callback=lambda x: expected.append(x[:50].copy()))
    result = pk.cg(A, b, rtol=1e-9, M=given, callback=lambda x: seen.append(x[:50].copy()))
    assert (result.converged, result.layout) == (True, "half slices")
    assert error(np.array(seen[:40]), expected[:40]) < 1e-10
    assert residual(A, pk.cg(A, b, rtol=1e-9, M=given).x, b) <= 1e-9


@pytest.mark.unsanitized
def test_rounding_asymmetry_is_halved_and_real_asymmetry_is_not(structure):
    A, layout = structure
    b = random(A.shape[0])
    rounded, skewed = A.copy(), A.copy()
    rounded.data *= 1 + 2e-16 * random(A.nnz).clip(-2, 2)
    skewed.data[A.indptr[len(b) // 2 + 1] - 1] *= 1 + 1e-6
    halved = "diagonals" if np.unique(A.data).size == 2 else layout  # its slices no longer repeat
    for matrix, expected in [(rounded, halved), (skewed, "slices")]:
        fast = pk.Matrix(matrix)
        result = pk.cg(fast, b, rtol=1e-10, M="jacobi")
        assert result.converged
        assert residual(matrix, result.x, b) <= 1e-10
        assert error(fast @ b, matrix @ b) < 1e-15
        assert result.layout == expected


@pytest.mark.unsanitized
def test_identity_rows_in_a_large_matrix_are_diagnosed():
    A = with_blocks(grid((14, 15, 16)), 3).tolil()
    A[::7] = sp.eye_array(A.shape[0], format="csr")[::7] * 1e-3
    failed_solve("not_symmetric", A.tocsr(), np.ones(A.shape[0]))


@pytest.mark.parametrize("n", [256, 259, 701])
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_half_of_a_dense_matrix(threads, precision, n):
    noise = random((n, n))
    A = (100 * T(n).toarray() + noise @ noise.T / n).astype(precision)
    assert assert_follows_scipy(sp.csr_array(A), A).layout == "dense half"
    A[3, n - 1] += 0.5
    assert pk.cg(A, np.ones(n, precision), rtol=0, maxiter=STEPS).layout == "dense"


@pytest.mark.parametrize("scale", [1e-170, 1, 1e160])
def test_hard_cases_at_the_size_of_the_merged_recurrence(threads, scale):
    n = 70 * 70
    b = random(n)
    for A in (P(70), -P(70), sp.eye_array(n, format="csr")):
        result = pk.cg(pk.Matrix(A * scale), b, rtol=1e-9)
        assert result.converged
        assert residual(A, result.x * scale, b) < 1.1e-9
    singular = (P(70) - sp.diags(P(70).sum(axis=1))) * scale
    failed_solve("inconsistent", pk.Matrix(singular), b + 1)
    assert pk.cg(pk.Matrix(singular), b + 1, nullspace="constant").converged


def test_single_precision_stagnates_under_the_merged_recurrence():
    A, b = P(100).astype("float32"), np.ones(10_000, "float32")
    result = failed_solve("stagnated", A, b, rtol=1e-6)
    assert result.residual == pytest.approx(residual(A, result.x, b), rel=1e-3)
    assert result.residual < 1e-3


@pytest.mark.unsanitized
def test_identity_rows_among_scattered_nodes_that_fit_two_block_sizes(threads):
    node = 2 * np.eye(6) + 0.3
    node[[0, 0, 0, 3, 3], [3, 4, 5, 1, 2]] = node[[3, 4, 5, 1, 2], [0, 0, 0, 3, 3]] = 0
    A = shuffled(sp.csr_array(sp.kron(grid((150, 151)), sp.csr_array(node), format="csr")), 6)
    b = 1.0 * (np.arange(A.shape[0]) % 1000 > 0)
    A = sp.csr_array(sp.diags(b) @ A + sp.diags(1 - b))
    assert residual(A, pk.cg(A, b, rtol=1e-8).x, b) <= 1e-8
