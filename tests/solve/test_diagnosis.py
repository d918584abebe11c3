"""Sound systems that look unsound, and unsound ones whose cause is easily mistaken."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import aslinearoperator, bicg
from support.checks import failed_solve, residual
from support.models import N, P, T, random
from support.structures import grid

import pykernels as pk


def with_penalty(penalty):
    A = P(12).tolil()
    A[range(12), range(12)] = penalty
    return sp.csr_array(A)


@pytest.mark.parametrize("seed", range(8))
def test_singular_operator_is_inconsistent_not_asymmetric(backend, seed):
    A = aslinearoperator(sp.kronsum(N(10), N(10)).tocsr())
    failed_solve("inconsistent", A, 1 + random(100, seed=seed), backend=backend)


@pytest.mark.parametrize(("dtype", "penalty"), [("float64", 1e20), ("float32", 1e8)])
def test_penalty_rows_in_an_operator_are_no_breakdown(backend, dtype, penalty):
    A, b = with_penalty(penalty).astype(dtype), np.ones(144, dtype)
    result = pk.cg(aslinearoperator(A), b, rtol=1e-4, backend=backend)
    assert result.converged
    assert residual(A, result.x, b) < 2e-4


def test_slight_inconsistency_keeps_the_best_iterate(backend):
    b = np.sin(np.arange(50.0) ** 2)
    b += 1e-9 - b.mean()
    result = failed_solve("inconsistent", N(50), b, rtol=1e-10, backend=backend)
    assert residual(N(50), result.x, b) < 1e-8


def test_a_guess_that_overflows_is_not_returned(backend):
    A, b = T(10) * 1e-200, np.full(10, 1e200)
    assert failed_solve("not_finite", A, b, x0="Mb", M="jacobi", backend=backend).residual == 1


def test_scaled_matrix_with_the_callers_preconditioner(backend):
    A, b = T(10) * 1e-170, np.ones(10)
    result = pk.cg(A, b, M=sp.eye_array(10) * 1e170, backend=backend)
    assert result.converged
    assert residual(A, result.x, b) < 1e-5


@pytest.mark.parametrize(
    ("A", "vector"), [(with_penalty(1e20), np.eye(144)[100]), (T(10) * 1e-170, np.full(10, 1e-170))]
)
def test_scaling_does_not_make_a_null_vector(backend, A, vector):
    with pytest.raises(ValueError, match="near_nullspace"):
        pk.cg(A, np.arange(len(vector)), nullspace=vector, backend=backend)


def test_jacobi_is_its_own_adjoint():
    x, info = bicg(T(10), np.ones(10), M=pk.Jacobi(T(10)))
    assert info == 0
    assert residual(T(10), x, np.ones(10)) < 1e-5


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_matrix_free_with_b_wholly_in_the_null_space(backend, precision):
    weights = grid((4, 5))
    A = (weights - sp.diags(weights.sum(axis=1))).astype(precision)
    b = np.ones(20, precision)
    assert (A @ b).any()  # by rounding
    assert failed_solve("inconsistent", aslinearoperator(A), b, backend=backend).residual == 1


@pytest.mark.parametrize("form", [sp.csr_array, sp.csr_array.toarray])
def test_a_huge_null_vector_is_no_solution(backend, form):
    """The terms of A x cancel, and b must not be lost among them."""
    A, b = form(N(10).astype("float32")), np.ones(10, "float32")
    assert failed_solve("inconsistent", A, b, x0=1e20 * b, backend=backend).residual >= 1


def test_complex_symmetry_is_named():
    A = P(60) - (0.1 + 0.5j) * sp.eye_array(3600)
    message = failed_solve("not_symmetric", A, random(3600)).message
    assert "complex symmetric" in message
    assert "boundary" not in message


def test_identity_rows_do_no_harm_to_jacobi_once_x0_has_their_values():
    held = np.arange(900) < 30
    A = sp.csr_array(sp.diags(1.0 * ~held) @ P(30) + sp.diags(1.0 * held))
    b = random(900) + 9 * held
    assert "boundary" in failed_solve("not_symmetric", A, b, rtol=1e-8, M="jacobi").message
    assert residual(A, pk.solve(A, b, b * held, M="jacobi"), b) <= 1e-8
