"""Multigrid: its coarse matrices, and how few iterations it takes."""

import numpy as np
import pytest
import scipy.sparse as sp
from support.checks import assert_solved, error, iterations, residual, tight
from support.galerkin import assert_galerkin
from support.models import P, diagonal, random, typed, whole
from support.pdes import (
    anisotropic,
    elasticity,
    elasticity_nodes,
    floating,
    jumping,
    neighbours,
    poisson,
    with_fixed,
)

import pykernels as pk


def test_coarse_matrices_are_galerkin(dtype, threads):
    assert_galerkin(typed(jumping(24, 3, 5, 100), dtype))


def test_coarse_matrices_with_modes_are_galerkin(threads):
    assert_galerkin(elasticity(10), pk.rigid_body_modes(elasticity_nodes(10)))


def test_solves_through_several_levels(backend, dtype):
    A, x = typed(P(16) + diagonal(np.full(256, 0.5)), dtype), random(256, dtype)
    M = pk.AMG(pk.Matrix(A, backend))
    assert "levels of 256, " in str(M)
    result = pk.cg(A, A @ x, rtol=tight(dtype), M=M)
    assert_solved(result, x)
    assert (result.preconditioner, result.backend) == ("amg", backend)
    assert result.iterations <= 15


def test_poisson_hardly_depends_on_the_size():
    coarse, fine = iterations(poisson(32, 3)), iterations(poisson(64, 3))
    assert fine <= min(25, 1.3 * coarse)


@pytest.mark.parametrize(
    ("m", "weights"), [(150, (1, 1e3)), (150, (1e3, 1)), (30, (1, 1e3, 1)), (30, (1e3, 1, 1e3))]
)
def test_anisotropy(m, weights):
    assert iterations(anisotropic(m, weights)) <= 40


@pytest.mark.parametrize(("m", "dimension", "patch"), [(150, 2, 19), (32, 3, 8), (32, 3, 3)])
def test_jumps(m, dimension, patch):
    assert iterations(jumping(m, dimension, patch, 1e6)) <= 40


def test_graph():
    assert iterations(neighbours(20_000)) <= 30


def test_elasticity():
    A = elasticity(14)
    M = pk.AMG(A, near_nullspace=pk.rigid_body_modes(elasticity_nodes(14)))
    assert "block size 3" in str(M)
    assert iterations(A, M) <= min(35, 0.8 * iterations(A, pk.AMG(A, block_size=3)))


def test_modes_may_be_far_from_the_origin_repeated_or_zero():
    A, nodes = elasticity(8), elasticity_nodes(8)
    modes = pk.rigid_body_modes(nodes)
    expected = iterations(A, pk.AMG(A, near_nullspace=modes))
    for others in (pk.rigid_body_modes(nodes + 1e4), np.c_[modes, modes[:, 3], 0 * modes[:, 0]]):
        assert iterations(A, pk.AMG(A, near_nullspace=others)) <= expected + 2


def test_near_nullspace_undoes_a_scaling():
    scales = 10 ** (0.3 * random(3600))
    A = diagonal(scales) @ P(60) @ diagonal(scales)
    assert iterations(A, pk.AMG(A, near_nullspace=1 / scales)) <= iterations(P(60)) + 3


def test_complex_near_nullspace():
    A, turns = typed(P(60), complex), 1j ** np.arange(3600)
    assert iterations(A, pk.AMG(A, near_nullspace=turns)) <= iterations(P(60)) + 2


def test_identity_rows_cost_nothing():
    edge = np.pad(np.zeros((98, 98), bool), 1, constant_values=True).ravel()
    assert iterations(with_fixed(1e-3 * P(100), edge)) <= iterations(P(98)) + 3


@pytest.mark.parametrize("m", [60, 220], ids=["float64 cycle", "float32 cycle"])
def test_singular_and_disconnected(m):
    assert iterations(sp.block_diag([floating(m), floating(30), floating(2)], "csr")) <= 20


def test_float32_cycle_reaches_double_precision_at_any_scale():
    A, b = 1e-100 * poisson(32, 3), random(32**3)
    M = pk.AMG(A)
    assert "cycle in float32" in str(M)
    result = pk.cg(A, 1e-60 * b, rtol=1e-13, M=M)
    assert residual(A, 1e60 * result.x, b) <= 1.01e-13
    assert result.iterations <= 25


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_float32_cycle_takes_any_vector_of_doubles(scale):
    M, b = pk.AMG(poisson(32, 3)), random(32**3)
    expected, scaled = M @ b, scale * b
    columns = M @ np.c_[b, scaled]
    assert error(columns[:, 0], expected) < 1e-5
    guess = pk.cg(poisson(32, 3), scaled, "Mb", M=M, maxiter=0).x
    vector = (M @ pk.Vector(scaled)).to_numpy()
    for found in (M @ scaled, pk.spmv(M, scaled), vector, columns[:, 1], guess):
        assert error(found / scale, expected) < 1e-5


@pytest.mark.parametrize("power", [-135, 125])
def test_float32_cycle_takes_the_ends_of_its_own_range(backend, power):
    A, b = P(15).astype("float32"), abs(whole(225, "float32"))
    M, scaled = pk.AMG(pk.Matrix(A, backend)), pk.AMG(pk.Matrix(A * 2.0 ** (power // 2), backend))
    found = pk.spmv(scaled, scaled.vector(np.ldexp(b, power))).to_numpy()
    assert error(np.ldexp(found, power // 2 - power), M @ b) < 1e-5


@pytest.mark.parametrize("dimension", [2, 3])
def test_rigid_body_modes_stretch_nothing(dimension):
    points = random((7, dimension))
    modes = pk.rigid_body_modes(points)
    assert modes.shape[1] == np.linalg.matrix_rank(modes) == {2: 3, 3: 6}[dimension]
    moves = modes.reshape(7, dimension, -1)
    stretches = np.einsum("ijd,ijdm->ijm", points[:, None] - points, moves[:, None] - moves)
    assert np.abs(stretches).max() < 1e-13


@pytest.mark.parametrize(
    "bad", [np.ones(6), np.ones((3, 9)), np.ones((4, 2), complex), [[0, np.nan]], "xyz"]
)
def test_bad_coordinates(bad):
    with pytest.raises((ValueError, TypeError), match="coordinates"):
        pk.rigid_body_modes(bad)


@pytest.mark.parametrize("sizes", [[4], [1, 2, 7, 30]])
def test_small_separate_pieces_are_inverted(sizes, threads):
    rng = np.random.default_rng(0)
    roots = [rng.standard_normal((size, size)) for size in sizes * (20_000 // sum(sizes))]
    A = sp.csr_array(sp.block_diag([B @ B.T + 1e-4 * np.eye(len(B)) for B in roots]))
    order = rng.permutation(A.shape[0])
    result = pk.cg(A[order][:, order], rng.random(A.shape[0]), rtol=1e-8, M="amg")
    assert result.converged
    assert result.iterations <= 4
