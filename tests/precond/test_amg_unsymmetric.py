"""Multigrid on unsymmetric matrices, and what "auto" makes of them."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve
from support.checks import assert_solved, error, residual, tight
from support.drawn import on_threads
from support.models import P, diagonal, random, typed
from support.refusals import walk
from support.transport import swirling, tandem

import pykernels as pk

FAMILIES = {
    "diffusive": (lambda m: swirling(m, 0.1), 12),
    "upwind": (lambda m: swirling(m, 10), 16),
    "convective": (lambda m: swirling(m, 1000), 18),
    "central": (lambda m: swirling(m, 5, upwind=False), 25),
    "times": (tandem, 16),
    "visits": (lambda m: sp.csr_array(tandem(m).T), 16),
    "scaled rows": (lambda m: diagonal(2 ** random(m * m)) @ P(m), 14),
    "negative": (lambda m: -swirling(m, 1), 14),
}


@pytest.mark.parametrize("m", [30, 100])
@pytest.mark.parametrize("name", FAMILIES)
def test_few_iterations_at_any_size(name, m):
    make, most = FAMILIES[name]
    A = make(m)
    b = A @ (1 + random(A.shape[0]))
    result = pk.bicgstab(A, b, rtol=1e-8, M="amg")
    assert_solved(result, spsolve(sp.csc_array(A), b), within=1e-4)
    assert result.iterations <= most


def test_every_type_and_back_end(dtype, backend):
    A, x = swirling(24, 3).astype(dtype), random(576, dtype)
    A = A + 0.01j * sp.eye_array(576, dtype=dtype) if x.dtype.kind == "c" else A
    for method in pk.bicgstab, pk.gmres:
        result = method(A, A @ x, rtol=tight(dtype), M="amg", backend=backend)
        assert_solved(result, x, within=500 * tight(dtype))
        assert result.iterations <= 40


def test_nodes_of_two_unknowns():
    A = sp.csr_array(sp.kron(swirling(30, 3), [[2, 0.5], [-0.3, 1]]))
    result = pk.bicgstab(A, random(1800), rtol=1e-8, M=pk.AMG(A, block_size=2))
    assert_solved(result, spsolve(A, random(1800)), within=1e-5)
    assert result.iterations <= 25


def test_a_small_matrix_is_inverted_with_pivoting(dtype):
    A = typed(swirling(10, 3), dtype)[np.random.default_rng(0).permutation(100)]
    assert error(pk.AMG(A) @ np.eye(100, dtype=dtype), np.linalg.inv(A.toarray())) < tight(dtype)


@pytest.mark.parametrize("m", [10, 40])
def test_a_singular_chain(m):
    A = tandem(m)
    A = sp.csr_array(A - diagonal(A.sum(axis=1)))
    b = A @ random(A.shape[0])
    assert residual(A, pk.gmres(A, b, rtol=1e-8, M="amg").x, b) <= 1e-8


def test_it_is_its_own_transpose_only_if_A_is():
    b = random(400)
    assert np.array_equal(pk.AMG(P(20)).T @ b, pk.AMG(P(20)) @ b)
    with pytest.raises(NotImplementedError, match=r"AMG\(A.T\)"):
        pk.AMG(swirling(20, 3)).T @ b


def test_updates_may_gain_and_lose_symmetry():
    solver, b = pk.Solver(P(40), pk.AMG(P(40))), random(1600)
    for peclet in (0, 20, 25, 0):
        solver.update(A := swirling(40, peclet))
        result = solver.solve(b, rtol=1e-8)
        assert_solved(result, spsolve(A, b), within=1e-5)
        assert result.iterations <= 25


def test_auto_takes_an_incomplete_factor_for_transport_in_space():
    A = sp.csr_array(sp.kronsum(swirling(30, 20), swirling(30, 1)[:30, :30] - 2 * sp.eye_array(30)))
    result = pk.bicgstab(A, random(27_000), rtol=1e-8, M="auto")
    assert (result.converged, result.preconditioner) == (True, "ilu")


def test_auto_leaves_it_for_something_stronger_on_a_wide_mesh():
    result = pk.bicgstab(swirling(250, 1), random(62_500), rtol=1e-8, M="auto")
    assert result.converged
    assert result.iterations <= 20


@pytest.mark.parametrize("block_size", [1, 2])
def test_each_allocation_may_fail(block_size):
    A, b = swirling(16, 3), random(256)
    with on_threads(2):
        walk(lambda: pk.AMG(A, block_size=block_size) @ b)
