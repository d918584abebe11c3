"""Systems at the edge of what CG or the scalar type can do, and the reason given for each."""

import re

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from numpy.testing import assert_array_equal
from support.checks import assert_solved, error, failed_solve, residual, steps_type, tight
from support.models import N, P, T, diagonal, easy_system, random, typed

import pykernels as pk


def with_identity_end_rows(n):
    A = T(n).toarray()
    A[[0, -1]] = np.eye(n)[[0, -1]]
    return sp.csr_array(A)


@pytest.mark.parametrize("single", ["float32", "complex64"])
def test_single_precision_stagnates(cpu_backend, single):
    A, b = T(200).astype(single), (1 + np.sin(np.arange(200))).astype(single)
    result = failed_solve("stagnated", A, b, backend=cpu_backend)
    assert result.iterations < 1000
    # Rounding in the product is as large as the residual itself.
    assert 1 / 3 < result.residual / residual(A, result.x, b) < 3
    assert error(result.x, np.linalg.solve(T(200).toarray(), b)) < 1e-4


def test_unreachable_tolerance_stagnates(backend, dtype):
    A, b, x = easy_system(6, dtype)
    result = failed_solve("stagnated", A, b, rtol=1e-30, backend=backend)
    assert error(result.x, x) < 100 * np.finfo(dtype).eps


def test_drifted_recurrence_carries_on(backend, dtype):
    A, b, x = easy_system(5, dtype)
    rtol = tight(dtype)
    far = random(25, dtype, seed=1) / rtol
    assert residual(A, sla.cg(A, b, far, rtol=rtol)[0], b) > 10 * rtol
    assert_solved(pk.cg(A, b, far, rtol=rtol, backend=backend), x)


def test_no_iterations_allowed(backend, dtype):
    A, b, _ = easy_system(3, dtype)
    result = pk.cg(A, b, maxiter=0, backend=backend)
    assert (result.converged, result.reason) == (False, "maxiter")
    assert (result.iterations, result.info) == (0, 1)
    assert not result.x.any()


def test_identity_in_one_iteration(backend, dtype):
    b = random(10, dtype)
    result = pk.cg(sp.identity(10, dtype), b, maxiter=1, backend=backend)
    assert_solved(result, b, 20 * tight(steps_type(result)))


@pytest.mark.parametrize("n", [10, 37, 100])
def test_identity_with_no_tolerance(backend, dtype, n):
    b = random(n, dtype)
    result = pk.cg(sp.identity(n, dtype), b, rtol=0, backend=backend)
    assert (result.converged, result.info) == (True, 0)
    assert_array_equal(result.x, b)


@pytest.mark.parametrize("scaled", ["A", "b", "Ab"])
@pytest.mark.parametrize("size", ["tiny", "huge"])
def test_extreme_scale(backend, dtype, builtin_M, scaled, size):
    tiny, huge = (1e-25, 1e20) if np.finfo(dtype).bits == 32 else (1e-170, 1e160)
    scale = tiny if size == "tiny" else huge
    of_A, of_b = (scale if name in scaled else 1.0 for name in "Ab")
    A, b, x = easy_system(4, dtype)
    A.data *= of_A
    result = pk.cg(A, b * of_b, rtol=tight(dtype), M=builtin_M, backend=backend)
    assert result.converged, result.message
    assert result.x.dtype == dtype
    assert error(result.x * (of_A / of_b), x) < 20 * tight(dtype)


@pytest.mark.parametrize("start", [None, 0, 7])
def test_zero_b(backend, dtype, start):
    b = np.zeros(5, dtype)
    x0 = None if start is None else np.full(5, start, dtype)
    result = pk.cg(typed(T(5), dtype), b, x0, backend=backend)
    assert (result.converged, result.iterations, result.residual) == (True, 0, 0)
    assert_array_equal(result.x, np.zeros(5, dtype), strict=True)
    assert not np.shares_memory(result.x, b)
    assert not np.shares_memory(result.x, x0)


@pytest.mark.parametrize("kind", [sp.csr_array, np.asarray])
def test_no_unknowns(backend, dtype, builtin_M, kind):
    result = pk.cg(kind(np.zeros((0, 0), dtype)), np.zeros(0, dtype), M=builtin_M, backend=backend)
    assert (result.converged, result.x.shape, result.x.dtype) == (True, (0,), dtype)


def test_x0_already_solves(backend, dtype):
    A, b, x = easy_system(4, dtype)
    result = pk.cg(A, b, x, callback=lambda _: pytest.fail("iterated"), backend=backend)
    assert (result.converged, result.iterations) == (True, 0)
    assert_array_equal(result.x, x)
    assert not np.shares_memory(result.x, x)


def test_negative_definite(backend, dtype, builtin_M):
    A, x = typed(-T(10), dtype), random(10, dtype)
    assert_solved(pk.cg(A, A @ x, rtol=tight(dtype), M=builtin_M, backend=backend), x)


def test_indefinite_breakdown(backend, dtype):
    failed_solve("indefinite", typed(diagonal([1, -1]), dtype), np.ones(2, dtype), backend=backend)


def test_negative_curvature_alone_is_no_failure(backend, dtype):
    A, b = typed(diagonal([1, 2, -3]), dtype), np.array([1, 2, 3], dtype)
    assert_solved(pk.cg(A, b, rtol=tight(dtype), backend=backend), [1, 1, -1])


def test_singular_but_consistent(backend, dtype, builtin_M):
    A, b = N(50).astype(dtype), np.resize([1, -2, 3, -3, 1], 50).astype(dtype)
    result = pk.cg(A, b, rtol=1e-4, M=builtin_M, backend=backend)
    assert result.converged, result.message
    assert residual(A, result.x, b) <= 1e-4


def test_singular_and_inconsistent(backend, dtype):
    A, b = N(50).astype(dtype), np.arange(50).astype(dtype)
    assert "nullspace=" in failed_solve("inconsistent", A, b, backend=backend).message


@pytest.mark.parametrize("double", ["float64", "complex128"])
def test_not_symmetric_names_a_pair_and_the_cure(cpu_backend, double):
    A = typed(with_identity_end_rows(50), double)
    message = failed_solve("not_symmetric", A, np.eye(50)[-1], backend=cpu_backend).message
    i, j = map(int, re.search(r"[(\[](\d+), ?(\d+)[)\]]", message).groups())
    assert A[i, j] != A[j, i].conjugate()
    assert re.search("column|gmres|bicgstab", message, re.IGNORECASE)


@pytest.mark.parametrize("M", [None, "jacobi"])
def test_asymmetry_that_the_solve_never_meets(backend, M):
    A, b = with_identity_end_rows(50), np.r_[0, np.ones(48), 0]
    assert_solved(pk.cg(A, b, rtol=1e-10, M=M, backend=backend), np.linalg.solve(A.toarray(), b))


def test_slow_solve_is_not_cut_short(cpu_backend):
    A, b = T(3000), np.ones(3000)
    result = pk.cg(A, b, rtol=1e-7, backend=cpu_backend)
    assert result.iterations >= 1500
    assert_solved(result, sla.spsolve(A, b), within=1e-6)


def test_indefinite_preconditioner(backend, dtype):
    A, M = T(10).astype(dtype), diagonal([1, -1] * 5).astype(dtype)
    failed_solve("bad_preconditioner", A, np.ones(10, dtype), M=M, backend=backend)


def test_unsymmetric_preconditioner(cpu_backend):
    A = P(20)
    M = sla.LinearOperator(A.shape, sla.spilu(A.tocsc(), drop_tol=0.1).solve)
    failed_solve("bad_preconditioner", A, np.ones(400), M=M, rtol=1e-8, backend=cpu_backend)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_scale_of_M_does_not_matter(cpu_backend, dtype, scale):
    A, b = typed(P(20), dtype), random(400, dtype)
    M = diagonal(np.linspace(1, 2, 400))
    plain, scaled = (
        pk.cg(A, b, rtol=1e-4, M=(s * M).astype(dtype), backend=cpu_backend) for s in (1, scale)
    )
    assert plain.converged
    assert scaled.converged
    assert scaled.iterations == pytest.approx(plain.iterations, rel=0.05)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_operator_turns_non_finite(backend, dtype, bad):
    A, b, _ = easy_system(5, dtype)
    sound_products = iter(range(3))

    def matvec(x):
        return np.full_like(x, bad) if next(sound_products, None) is None else A @ x

    failed_solve("not_finite", pk.operator(matvec, 25, dtype), b, backend=backend)


def test_solution_too_large_for_the_type(backend, dtype):
    largest = np.finfo(dtype).max
    A, b = (T(5) / 1024).astype(dtype), np.full(5, largest / 8, dtype)
    failed_solve("not_finite", A, b, backend=backend)
