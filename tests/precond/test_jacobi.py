"""The Jacobi preconditioner, as an object and by name."""

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from support.checks import assert_solved, error, steps_type, tight
from support.definite import assert_hermitian_and_positive
from support.models import diagonal, easy_system, random

import pykernels as pk

SPREAD = np.logspace(0, 3, 12)


@pytest.mark.parametrize("sign", [1, -1])
def test_divides_by_the_diagonal(dtype, sign):
    A, b, _ = easy_system(4, dtype)
    M = pk.Jacobi(sign * A)
    assert (M.shape, M.dtype) == (A.shape, dtype)
    assert error(M @ b, sign * b / A.diagonal()) < tight(dtype)
    assert error(M.matvec(b), sign * b / A.diagonal()) < tight(dtype)
    assert "jacobi" in str(M).lower()


@pytest.mark.parametrize("kind", ["sparse", "dense", "Matrix", "operator"])
@pytest.mark.parametrize("M", ["jacobi", "auto", "object"])
def test_solves_a_diagonal_system_at_once(backend, dtype, kind, M):
    D, x = diagonal(SPREAD).astype(dtype), random(12, dtype)
    A = {
        "sparse": D,
        "dense": D.toarray(),
        "Matrix": pk.Matrix(D, backend=backend),
        "operator": pk.operator(D.dot, 12, dtype, diagonal=D.diagonal()),
    }[kind]
    result = pk.cg(A, D @ x, M=pk.Jacobi(A) if M == "object" else M, backend=backend)
    assert_solved(result, x, 20 * tight(steps_type(result)))
    assert result.iterations == 1


def test_operator_without_a_diagonal():
    A, b = pk.operator(diagonal(SPREAD).dot, 12, float), np.ones(12)
    assert pk.cg(A, b, M="auto").iterations == pk.cg(A, b).iterations > 1
    with pytest.raises((TypeError, ValueError), match="diagonal"):
        pk.cg(A, b, M="jacobi")


def test_zero_on_the_diagonal(backend):
    A = diagonal([2, 0, 4])
    assert_solved(pk.cg(A, [2, 0, 4], rtol=1e-10, M="jacobi", backend=backend), [1, 0, 1])


def test_scipy_takes_it():
    A = diagonal(SPREAD)
    x, _ = sla.cg(A, SPREAD, M=pk.Jacobi(A), maxiter=1)
    assert error(x, np.ones(12)) < 1e-12


@pytest.mark.parametrize("size", [2, 4, 18])
def test_blocks_are_inverted(backend, dtype, size):
    A, b, _ = easy_system(6, dtype)
    block_of = np.arange(36) // size
    blocks = A.toarray() * (block_of[:, None] == block_of)
    M = pk.Jacobi(pk.Matrix(A, backend), block_size=size)
    assert error(M @ b, np.linalg.solve(blocks, b)) < tight(dtype)
    assert f"blocks of {size}" in str(M)


def test_singular_and_indefinite_blocks_are_made_definite():
    A = sp.block_diag([[[1, -1], [-1, 1]], [[1, 5], [5, 1]], [[0, 0], [0, 0]], [[2, 0], [0, -2]]])
    assert_hermitian_and_positive(pk.Jacobi(A, block_size=2) @ np.eye(8), 1e-12)
