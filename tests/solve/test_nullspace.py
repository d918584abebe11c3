"""Singular systems solved with nullspace=, against the pseudo-inverse."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from support.checks import assert_solved, error, tight
from support.models import N, T, random, typed

import pykernels as pk


def least_norm(A, b):
    return np.linalg.pinv(A.toarray().astype(complex), 1e-10) @ b


@pytest.mark.parametrize("nullspace", ["constant", np.full((50, 1), 3.0)], ids=["name", "array"])
def test_constant(backend, builtin_M, nullspace):
    A, b = N(50), np.arange(50.0)
    result = pk.cg(A, b, rtol=1e-10, M=builtin_M, nullspace=nullspace, backend=backend)
    assert_solved(result, least_norm(A, b), within=1e-7)
    assert result.discarded == pytest.approx(b.mean() * np.sqrt(50) / np.linalg.norm(b))


def test_basis_need_not_be_orthonormal(backend, dtype, builtin_M):
    A = typed(sp.block_diag([N(4), N(5)]), dtype)
    basis = (scipy.linalg.null_space(A.toarray()) @ [[1, 2], [0, 3]]).astype(dtype)
    b, x0 = random((2, 9), dtype)
    result = pk.cg(A, b, x0, rtol=tight(dtype), M=builtin_M, nullspace=basis, backend=backend)
    assert_solved(result, least_norm(A, b))


def test_residual_is_that_of_the_projected_b():
    A, b = N(50), np.arange(50.0)
    result = pk.cg(A, b, maxiter=5, nullspace="constant")
    assert result.residual == pytest.approx(error(A @ result.x, b - b.mean()))


def test_report_shows_a_large_discarded_share():
    b = np.arange(50.0)
    assert "discard" in str(pk.cg(N(50), b, nullspace="constant")).lower()
    assert "discard" not in str(pk.cg(N(50), b - b.mean(), nullspace="constant")).lower()


def test_b_wholly_in_the_null_space():
    result = pk.cg(N(10), np.ones(10), nullspace="constant")
    assert result.converged
    assert abs(result.x).max() < 1e-12
    assert result.discarded == pytest.approx(1)


def test_complex_basis_promotes():
    b = np.arange(10.0)
    x = pk.solve(N(10), b, nullspace=np.full((10, 1), 1j))
    assert x.dtype == np.complex128
    assert error(x, least_norm(N(10), b)) < 1e-6


@pytest.mark.parametrize("nullspace", ["constant", np.ones((50, 1))], ids=["name", "array"])
def test_vectors_outside_the_null_space_are_refused(nullspace):
    with pytest.raises(ValueError, match="near_nullspace"):
        pk.cg(T(50), np.ones(50), nullspace=nullspace)
